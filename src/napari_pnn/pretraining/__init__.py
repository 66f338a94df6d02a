"""All that only rebuilds the shipped weights."""
