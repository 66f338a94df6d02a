"""The four docks. A dock shows one panel at a time, chosen by the state of the workspace."""

# As napari.yaml names them.
STUDY, SPINES, NETS, RATING = "Study", "Spines", "Perineuronal nets", "Blind rating"
