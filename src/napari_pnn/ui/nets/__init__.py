"""The dock for perineuronal nets: regions, patterns and results."""
