"""The Study dock: images, animals and groups."""
