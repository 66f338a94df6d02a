"""Questions, and windows beside the viewer. None of them blocks."""
