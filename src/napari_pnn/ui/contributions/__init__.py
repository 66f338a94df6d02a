"""What napari.yaml offers besides the docks: readers, a writer and samples."""
