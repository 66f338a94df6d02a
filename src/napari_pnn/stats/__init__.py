"""Statistics in which the animal is the unit, and agreement between raters."""
