name: napari-pnn
display_name: napari-pnn
categories: [Annotation, Measurement]
contributions:
  commands:
    - id: napari-pnn.study
      title: Study
      python_name: napari_pnn.ui.study.dock:StudyDock
    - id: napari-pnn.spines
      title: Spines
      python_name: napari_pnn.ui.spines.dock:SpinesDock
    - id: napari-pnn.nets
      title: Perineuronal nets
      python_name: napari_pnn.ui.nets.dock:NetsDock
    - id: napari-pnn.rating
      title: Blind rating
      python_name: napari_pnn.ui.rating.dock:RatingDock
    - id: napari-pnn.simulated_nets
      title: Simulated nets
      python_name: napari_pnn.ui.contributions.samples:simulated_nets
    - id: napari-pnn.simulated_dendrites
      title: Simulated dendrites
      python_name: napari_pnn.ui.contributions.samples:simulated_dendrites
    - id: napari-pnn.read
      title: Open a microscope image or a study
      python_name: napari_pnn.ui.contributions.readers:get_reader
    - id: napari-pnn.write_points
      title: Save points
      python_name: napari_pnn.ui.contributions.writers:write_points
  readers:
    - command: napari-pnn.read
      accepts_directories: true
      filename_patterns:
        ["*.oib", "*.oif", "*.oir", "*.lif", "*.lof", "*.xlef", "*.czi", "*.lsm", "*.zvi", "*.nd2",
         "*.ims", "*.zarr", "*.stk", "*.vsi", "*.ndpi", "*.svs", "*.qptiff", "*.tif", "*.tiff",
         "*.btf", "*.tf2", "*.tf8", "*study.sqlite"]
  writers:
    - command: napari-pnn.write_points
      display_name: Points
      # With a second type, napari prefers its own writer for a name that has no ending.
      layer_types: [points, "shapes?"]
      filename_extensions: [.xlsx, .zip, .geojson]
  widgets:
    - {command: napari-pnn.study, display_name: Study, tabify: true}
    - {command: napari-pnn.spines, display_name: Spines, tabify: true}
    - {command: napari-pnn.nets, display_name: Perineuronal nets, tabify: true}
    - {command: napari-pnn.rating, display_name: Blind rating, tabify: true}
  sample_data:
    - {command: napari-pnn.simulated_nets, key: net_field, display_name: Simulated nets}
    - {command: napari-pnn.simulated_dendrites, key: dendrites, display_name: Simulated dendrites}
