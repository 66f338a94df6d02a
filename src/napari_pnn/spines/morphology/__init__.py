"""The shape of single spines: outlines, measures and types."""
