"""Dendrites and their spines: arrays in, frozen dataclasses out."""
