"""A study and its images, animals and groups."""
