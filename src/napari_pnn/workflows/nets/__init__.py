"""Describing nets, and sorting them into patterns."""
