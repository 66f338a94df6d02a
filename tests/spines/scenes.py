"""Stacks whose truth can be worked out by hand."""

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff

VOXEL = np.array([0.5, 0.1, 0.1])
SHAPE = (9, 200, 300)
UPPER, LOWER = [(4, 50, 20), (4, 50, 280)], [(4, 150, 50), (4, 150, 250)]
"""The ends of two straight stretches, 26 and 20 µm long."""


def draw(rows=(50, 150), heads=(), blur_um=0.15):
    """Level shafts 1 µm thick, and balls given as y, x, diameter in µm and brightness."""
    z, y, x = ((np.arange(n) * um) for n, um in zip(SHAPE, VOXEL, strict=True))
    light = np.zeros(SHAPE[1:])
    for row in rows:
        light += np.sqrt(np.clip(0.25 - (y[:, None] - row * 0.1) ** 2, 0, None)) / 0.5
    for row, column, diameter, brightness in heads:
        apart = (y[:, None] - row * 0.1) ** 2 + (x - column * 0.1) ** 2
        light += brightness * np.sqrt(np.clip(1 - 4 * apart / diameter**2, 0, None))
    return gaussian_filter(light, blur_um / 0.1) * np.exp(-((z - 2) ** 2))[:, None, None]


def recorded(light, seed=0):
    return np.random.default_rng(seed).normal(200 + 1000 * light, 5).clip(0, 4095).astype(np.uint16)


HEADS = [(35, x, 0.8, 1) for x in (60, 120, 180, 240)] + [(165, x, 0.8, 1) for x in (100, 200)]
SPINES = [(4, y, x) for y, x, _, _ in HEADS]


def two_dendrite_study(folder, names=("control/m1/a.tif", "treated/m2/b.tif"), z_um=0.5):
    for seed, name in enumerate(names):
        write_tiff(folder / "images" / name, recorded(draw(heads=HEADS), seed), 0.1, z_um)
    new_study(folder / "study", folder / "images", "spines")
    return Study(folder / "study")
