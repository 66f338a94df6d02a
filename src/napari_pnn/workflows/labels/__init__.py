"""Importing other programs' labels into a study."""
