"""Telling dark dendrites on a light ground, as in a Golgi stain, from fluorescent ones."""

import cv2
import numpy as np

from napari_pnn.detector.slabs import Stack, finite, resize

_PLANES = 3
_PIXEL_UM = 0.4
_MOST_PIXELS = 512
_FEWEST_PIXELS = 12
_GROUND_PIXELS = 25
_CLEARLY = 2.0


def is_dark_on_light(stack: Stack, pixel_um: float) -> bool:
    """Whether what stands out from the local median is mostly darker than it."""
    planes, height, width = stack.shape
    shrink = max(_PIXEL_UM / pixel_um, max(height, width) / _MOST_PIXELS, 1)
    shape = tuple(max(1, round(side / shrink)) for side in (height, width))
    if min(shape) < _FEWEST_PIXELS:  # chance would decide
        return False
    chosen = np.unique(np.linspace(0, planes, _PLANES + 2)[1:-1].astype(int)).tolist()
    small = np.array([resize(finite(np.asarray(stack[z])).astype("f4"), shape) for z in chosen])
    low, high = np.percentile(small, [0.05, 99.95])
    grey = (255 * (small.clip(low, high) - low) / (high - low or 1)).astype(np.uint8)
    padded = np.pad(grey, [(0, 0), *[(_GROUND_PIXELS,) * 2] * 2], "symmetric")
    inner = slice(_GROUND_PIXELS, -_GROUND_PIXELS)
    ground = [cv2.medianBlur(plane, _GROUND_PIXELS)[inner, inner] for plane in padded]
    cubes = (grey - np.array(ground, float)) ** 3
    return bool(-cubes[cubes < 0].sum() > _CLEARLY * cubes[cubes > 0].sum() + 1)
