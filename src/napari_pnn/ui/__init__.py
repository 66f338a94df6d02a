"""The docks, the layer adapter and the job runner: the only place with Qt or napari."""
