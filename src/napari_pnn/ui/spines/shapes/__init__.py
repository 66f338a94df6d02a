"""Seeing and correcting the outlines and types of spines."""
