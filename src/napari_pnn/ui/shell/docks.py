"""The names of the four docks, as in napari.yaml."""

STUDY, SPINES, NETS, RATING = "Study", "Spines", "Perineuronal nets", "Blind rating"
