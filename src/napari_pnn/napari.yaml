name: napari-pnn
display_name: PNNs and spines
