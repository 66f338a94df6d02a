"""The Spines dock: dendrites, days, shapes and results."""
