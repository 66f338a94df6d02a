"""SIFT keypoints (Lowe, 2004), with the conventions of VLFeat, which the method was built on.

`cv2.SIFT` samples and thresholds in other ways, and so finds other points.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.pnn.crops import MOST_PIXELS
from napari_pnn.pnn.extrema import find_extrema

_LEVELS_PER_DOUBLING = 3
_SIGMAS = tuple(1.6 * 2 ** (level / _LEVELS_PER_DOUBLING) for level in range(6))
"""The blur of each level of an octave, in that octave's pixels."""
_DOUBLED_IMAGE_SIGMA = 1.0


def find_keypoints(image: np.ndarray, peak: float = 2.0, edge: float = 10.0) -> np.ndarray:
    """One row of y, x, sigma, in pixels, for each keypoint of a plane on the 0-255 scale.

    `peak` is the least contrast of a keypoint in grey values. `edge` is the largest ratio of its
    two curvatures, which rejects points along a ridge. Threads can call this side by side.
    """
    _check(image, peak, edge)
    found = [np.empty((0, 3))]
    for octave, levels in enumerate(_octaves(image)):
        top_kernel = _kernel(_SIGMAS[-2], _SIGMAS[-1])
        extrema = find_extrema(levels, top_kernel, float(peak), float(edge))
        extrema[:, 2] = _SIGMAS[0] * 2 ** (extrema[:, 2] / _LEVELS_PER_DOUBLING)
        found.append(extrema * 2.0 ** (octave - 1))
    # Two candidates can be refined to the very same point.
    return np.unique(np.concatenate(found), axis=0)


def _check(image: np.ndarray, peak: float, edge: float) -> None:
    if image.ndim != 2:
        raise InputError(f"Keypoints are found in one plane, not in shape {image.shape}.")
    if image.size > MOST_PIXELS:
        raise InputError(
            f"An image of {image.shape[0]} × {image.shape[1]} pixels is too large to search for "
            f"keypoints; the limit is {MOST_PIXELS / 1e6:g} million pixels. Crop it first."
        )
    if not np.isfinite(image).all():
        raise InputError("The image holds values that are not finite numbers.")
    if not 0 <= peak < math.inf:
        raise InputError(f"The peak threshold must be 0 or more, not {peak:g}.")
    if not 1 <= edge < math.inf:
        raise InputError(f"The edge threshold must be 1 or more, not {edge:g}.")


def _octaves(image: np.ndarray) -> Iterator[np.ndarray]:
    """Each octave's levels but the last, from twice the image's size down."""
    if min(image.shape) < 2:
        return
    levels = np.empty((len(_SIGMAS) - 1, 2 * image.shape[0], 2 * image.shape[1]), np.float32)
    _blur(_double(image.astype(np.float32)), _DOUBLED_IMAGE_SIGMA, _SIGMAS[0], out=levels[0])
    for _ in range(max(1, int(math.log2(min(image.shape))) - 2)):
        for level in range(1, len(levels)):
            _blur(levels[level - 1], _SIGMAS[level - 1], _SIGMAS[level], out=levels[level])
        yield levels
        halved = levels[_LEVELS_PER_DOUBLING, :-1:2, :-1:2]
        levels = np.empty((len(levels), *halved.shape), np.float32)
        levels[0] = halved


def _double(image: np.ndarray) -> np.ndarray:
    """Interpolate to twice the size, with the image's own samples on the even positions."""
    doubled = np.empty((2 * image.shape[0], 2 * image.shape[1]), np.float32)
    rows = doubled[::2]
    rows[:, ::2] = image
    rows[:, 1:-1:2] = (image[:, :-1] + image[:, 1:]) / 2
    rows[:, -1] = image[:, -1]
    doubled[1:-1:2] = (rows[:-1] + rows[1:]) / 2
    doubled[-1] = rows[-1]
    return doubled


def _blur(source: np.ndarray, sigma_from: float, sigma_to: float, out: np.ndarray) -> None:
    kernel = _kernel(sigma_from, sigma_to)
    cv2.sepFilter2D(source, -1, kernel, kernel, dst=out, borderType=cv2.BORDER_REPLICATE)


def _kernel(sigma_from: float, sigma_to: float) -> np.ndarray:
    """The Gaussian that takes an image from one blur to a greater one."""
    sigma = math.sqrt(sigma_to**2 - sigma_from**2)
    return cv2.getGaussianKernel(2 * math.ceil(4 * sigma) + 1, sigma, cv2.CV_32F).ravel()
