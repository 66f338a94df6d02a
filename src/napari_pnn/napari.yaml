name: napari-pnn
display_name: napari-pnn
categories: [Annotation, Measurement]
contributions:
  commands:
    - id: napari-pnn.study
      title: Study
      python_name: napari_pnn.ui.docks.study:StudyDock
    - id: napari-pnn.spines
      title: Spines
      python_name: napari_pnn.ui.docks.spines:SpinesDock
    - id: napari-pnn.nets
      title: PNN patterns
      python_name: napari_pnn.ui.docks.nets:NetsDock
    - id: napari-pnn.rating
      title: Blind rating
      python_name: napari_pnn.ui.docks.rating:RatingDock
    - id: napari-pnn.simulated_nets
      title: Simulated nets
      python_name: napari_pnn.ui.samples:simulated_nets
    - id: napari-pnn.simulated_dendrites
      title: Simulated dendrites
      python_name: napari_pnn.ui.samples:simulated_dendrites
  widgets:
    - {command: napari-pnn.study, display_name: Study, tabify: true}
    - {command: napari-pnn.spines, display_name: Spines, tabify: true}
    - {command: napari-pnn.nets, display_name: PNN patterns, tabify: true}
    - {command: napari-pnn.rating, display_name: Blind rating, tabify: true}
  sample_data:
    - {command: napari-pnn.simulated_nets, key: net_field, display_name: Simulated nets}
    - {command: napari-pnn.simulated_dendrites, key: dendrites, display_name: Simulated dendrites}
