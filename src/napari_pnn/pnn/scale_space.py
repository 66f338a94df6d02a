"""An image at ever greater blurs, in octaves that each halve its size, sampled as VLFeat does."""

import functools
import math
from collections.abc import Iterator

import cv2
import numba
import numpy as np

_LEVELS_PER_DOUBLING = 3
_FIRST_SIGMA = 1.6
_STORED_LEVELS = 5
_DOUBLED_IMAGE_SIGMA = 1.0

compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
"""Compiled functions keep to plain loops: array expressions take far longer to compile."""


def octaves(image: np.ndarray) -> Iterator[np.ndarray]:
    """The first five levels of each octave, starting at twice the image's size.

    The sixth, which is the fifth blurred by `kernel_to(5)`, is left to whoever needs part of it.
    """
    height, width = image.shape
    if min(height, width) < 2:
        return
    levels = np.empty((_STORED_LEVELS, 2 * height, 2 * width), np.float32)
    _double(np.array(image, np.float32, order="C"), out=levels[1])
    _blur(levels[1], kernel_to(0), out=levels[0])
    for _ in range(max(1, int(math.log2(min(height, width))) - 2)):
        for level in range(1, _STORED_LEVELS):
            _blur(levels[level - 1], kernel_to(level), out=levels[level])
        yield levels
        halved = levels[_LEVELS_PER_DOUBLING, :-1:2, :-1:2]
        levels = np.empty((_STORED_LEVELS, *halved.shape), np.float32)
        levels[0] = halved


def level_sigma(level: np.ndarray | float) -> np.ndarray | float:
    """The blur of a level, which may be fractional, in its octave's pixels."""
    return _FIRST_SIGMA * 2 ** (level / _LEVELS_PER_DOUBLING)


@functools.cache
def kernel_to(level: int) -> np.ndarray:
    """The Gaussian that makes a level from the one before, or level 0 from the doubled image."""
    before = level_sigma(level - 1) if level else _DOUBLED_IMAGE_SIGMA
    sigma = math.sqrt(level_sigma(level) ** 2 - before**2)
    return cv2.getGaussianKernel(2 * math.ceil(4 * sigma) + 1, sigma, cv2.CV_32F).ravel()


@compiled
def _double(image: np.ndarray, out: np.ndarray) -> None:
    """Interpolate linearly, with the image's own samples on the even positions."""
    height, width = image.shape
    half = np.float32(0.5)
    for y in range(2 * height):
        upper, lower, row = image[y // 2], image[min((y + 1) // 2, height - 1)], out[y]
        for x in range(width):
            row[2 * x] = half * (upper[x] + lower[x])
        for x in range(width - 1):
            row[2 * x + 1] = half * (row[2 * x] + row[2 * x + 2])
        row[-1] = row[-2]


def _blur(source: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
    """As `cv2.sepFilter2D` with a repeated border, in two thirds of its time."""
    radius = len(kernel) // 2
    line = np.empty(source.shape[1] + 2 * radius, np.float32)
    # A tuple's length is known when compiling, so the taps unroll and whole rows vectorise.
    _blur_rows(source, tuple(kernel[radius:]), line, out)


@compiled
def _blur_rows(
    source: np.ndarray, weights: tuple[np.float32, ...], line: np.ndarray, out: np.ndarray
) -> None:
    """Blur each row downwards into `line`, then across. `weights` run from the centre outwards."""
    height, width = source.shape
    radius = len(weights) - 1
    for y in range(height):
        for x in range(width):
            total = weights[0] * source[y, x]
            for tap in range(1, radius + 1):
                above, below = max(y - tap, 0), min(y + tap, height - 1)
                total += weights[tap] * (source[above, x] + source[below, x])
            line[radius + x] = total
        for tap in range(radius):
            line[tap] = line[radius]
            line[radius + width + tap] = line[radius + width - 1]
        for x in range(width):
            total = weights[0] * line[radius + x]
            for tap in range(1, radius + 1):
                total += weights[tap] * (line[radius + x - tap] + line[radius + x + tap])
            out[y, x] = total
