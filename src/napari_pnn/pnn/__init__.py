"""Perineuronal nets: from a marked net to its keypoints, its descriptor and its pattern."""
