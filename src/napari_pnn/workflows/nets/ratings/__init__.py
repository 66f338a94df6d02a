"""Rounds of blind rating, and their results."""
