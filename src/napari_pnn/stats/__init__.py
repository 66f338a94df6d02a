"""Statistics in which the animal is the unit, and agreement between raters."""

ALPHA = 0.05
