"""SIFT keypoints (Lowe, 2004), with the conventions of VLFeat, which the method was built on.

`cv2.SIFT` samples and thresholds in other ways, and so finds other points.
"""

import math

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.pnn.crops import MOST_PIXELS
from napari_pnn.pnn.extrema import find_extrema
from napari_pnn.pnn.scale_space import kernel_to, level_sigma, octaves

_LARGEST = 1e37  # Sums of larger values are infinite in single precision.


def find_keypoints(image: np.ndarray, peak: float = 2.0, edge: float = 10.0) -> np.ndarray:
    """One row of y, x, sigma, in pixels, for each keypoint of a plane on the 0-255 scale.

    `peak` is the least contrast of a keypoint in grey values. `edge` is the largest ratio of its
    two curvatures, which rejects points along a ridge. Threads can call this side by side.
    """
    _check(image, peak, edge)
    found = set()  # Two candidates can be refined to the very same point.
    for octave, levels in enumerate(octaves(image)):
        extrema = find_extrema(levels, kernel_to(len(levels)), float(peak), float(edge))
        step = 2.0 ** (octave - 1)
        found |= {(step * y, step * x, step * level_sigma(level)) for y, x, level in extrema}
    return np.array(sorted(found)).reshape(-1, 3)


def _check(image: np.ndarray, peak: float, edge: float) -> None:
    if image.ndim != 2:
        raise InputError(f"Keypoints are found in one plane, not in shape {image.shape}.")
    if image.size > MOST_PIXELS:
        raise InputError(
            f"An image of {image.shape[0]} × {image.shape[1]} pixels is too large to search for "
            f"keypoints; the limit is {MOST_PIXELS / 1e6:g} million pixels. Crop it first."
        )
    if not -_LARGEST < float(image.min(initial=0)) <= float(image.max(initial=0)) < _LARGEST:
        raise InputError("The image holds values that are not finite numbers.")
    if not 0 <= peak < math.inf:
        raise InputError(f"The peak threshold must be 0 or more, not {peak:g}.")
    if not 1 <= edge < math.inf:
        raise InputError(f"The edge threshold must be 1 or more, not {edge:g}.")
