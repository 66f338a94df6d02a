"""Importing labels and exporting results, from whichever dock offers it."""
