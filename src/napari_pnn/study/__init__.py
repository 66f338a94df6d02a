"""The store: images, animals, points, their history, ratings and blinding."""
