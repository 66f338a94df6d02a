"""Count dendritic spines and compare perineuronal nets in napari."""
