"""An image at ever greater blurs, in octaves that each halve its size, sampled as VLFeat does."""

import functools
import math
from collections.abc import Iterator

import cv2
import numba
import numpy as np
from scipy.ndimage import convolve1d

_LEVELS_PER_DOUBLING = 3
_FIRST_SIGMA = 1.6
_STORED_LEVELS = 5
_DOUBLED_IMAGE_SIGMA = 1.0
_NEGLIGIBLE_WEIGHT = 1e-6
_SHORT_LINE = 48  # The middle of one is out of reach of its ends.
_CACHE_LINE = 64

Weights = tuple[np.float32, ...]
"""Of a symmetric filter, from its centre outwards.

A tuple's length is known when compiling, so the taps unroll and whole rows vectorise.
"""

compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
"""Compiled functions keep to plain loops: array expressions take far longer to compile."""


def octaves(image: np.ndarray) -> Iterator[np.ndarray]:
    """The first five levels of each octave, starting at twice the image's size.

    The sixth, which is the fifth blurred by `kernel_to(5)`, is left to whoever needs part of it.
    """
    height, width = image.shape
    if min(height, width) < 2:
        return
    yield (levels := _first_octave(image))
    line = _empty(width + 2 * len(kernel_to(_STORED_LEVELS)))
    for _ in range(int(math.log2(min(height, width))) - 3):
        halved = levels[_LEVELS_PER_DOUBLING, :-1:2, :-1:2]
        levels = _empty(_STORED_LEVELS, *halved.shape)
        levels[0] = halved
        for level in range(1, _STORED_LEVELS):
            _blur(levels[level - 1], kernel_to(level), line, levels[level])
        yield levels


def level_sigma(level: float) -> float:
    """The blur of a level, which may be fractional, in its octave's pixels."""
    return _FIRST_SIGMA * 2 ** (level / _LEVELS_PER_DOUBLING)


@functools.cache
def kernel_to(level: int) -> Weights:
    """The Gaussian that makes a level from the one before, or level 0 from the doubled image."""
    before = level_sigma(level - 1) if level else _DOUBLED_IMAGE_SIGMA
    sigma = math.sqrt(level_sigma(level) ** 2 - before**2)
    radius = math.ceil(4 * sigma)
    return tuple(cv2.getGaussianKernel(2 * radius + 1, sigma, cv2.CV_32F).ravel()[radius:])


def _empty(*shape: int) -> np.ndarray:
    """It starts on a cache line, so that no vector of a row straddles two."""
    spare = np.empty(math.prod(shape) + _CACHE_LINE // 4, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE // 4 :][: math.prod(shape)].reshape(shape)


def _first_octave(image: np.ndarray) -> np.ndarray:
    """Each level straight from the image, which has a quarter of the samples of the level before.

    Doubling and blurring are linear and act on each axis alone, so they make one filter an axis.
    """
    height, width = image.shape
    source = np.array(image, np.float32, order="C")
    levels, wide = _empty(_STORED_LEVELS, 2 * height, 2 * width), _empty(height, 2 * width)
    for level, out in enumerate(levels):
        _enlarge_across(source, *_inner_weights(level), wide)
        _enlarge_ends(source.T, level, wide.T)
        _enlarge_down(wide, *_inner_weights(level), out)
        _enlarge_ends(wide, level, out)
    return levels


@functools.cache
def _enlarging_matrix(level: int, length: int) -> np.ndarray:
    """(2 × length, length): doubling a line, and all blurs up to a level, with repeated ends.

    It is doubled by linear interpolation, with its own samples on the even positions.
    """
    samples = np.repeat(np.eye(length), 2, axis=0)
    matrix = (samples + np.vstack([samples[1:], samples[-1:]])) / 2
    for step in range(level + 1):
        kernel = kernel_to(step)
        matrix = convolve1d(matrix, kernel[:0:-1] + kernel, axis=0, mode="nearest")
    return matrix.astype(np.float32)


@functools.cache
def _inner_weights(level: int) -> tuple[Weights, Weights]:
    """For even and for odd positions away from the ends."""
    middle = _SHORT_LINE // 2
    even, odd = _enlarging_matrix(level, _SHORT_LINE)[2 * middle : 2 * middle + 2, middle:]
    radius = np.count_nonzero(odd[1:] > _NEGLIGIBLE_WEIGHT)
    even, odd = even[: radius + 1], odd[1 : radius + 1]
    return tuple(even / (2 * even.sum() - even[0])), tuple(odd / (2 * odd.sum()))


def _enlarge_ends(source: np.ndarray, level: int, out: np.ndarray) -> None:
    """The first and last rows, which each blur in turn has repeated, and so no filter gives."""
    matrix = _enlarging_matrix(level, min(len(source), _SHORT_LINE))
    if len(source) <= _SHORT_LINE:
        out[:] = matrix @ source
        return
    first = 2 * len(_inner_weights(level)[1])
    last = first + 2 * (len(source) % 2)  # Rows are enlarged in pairs, which may leave one over.
    reach = last + 3  # Further weights are lost in rounding.
    out[:first] = matrix[:first, :reach] @ source[:reach]
    out[-last:] = matrix[-last:, -reach:] @ source[-reach:]


@compiled
def _enlarge_across(source: np.ndarray, even: Weights, odd: Weights, out: np.ndarray) -> None:
    height, width = source.shape
    radius = len(odd)
    for y in range(height):
        for start in range(width - 2 * radius):
            x = start + radius
            on, between = even[0] * source[y, x], np.float32(0)
            for tap in range(1, radius + 1):
                on += even[tap] * (source[y, x - tap] + source[y, x + tap])
                between += odd[tap - 1] * (source[y, x - tap + 1] + source[y, x + tap])
            out[y, 2 * x], out[y, 2 * x + 1] = on, between


@compiled
def _enlarge_down(source: np.ndarray, even: Weights, odd: Weights, out: np.ndarray) -> None:
    height, width = source.shape
    radius = len(odd)
    for y in range(radius, height - radius - 1, 2):  # Two rows share most of what they read.
        for x in range(width):
            upper, lower = _down(source, even, odd, y, x), _down(source, even, odd, y + 1, x)
            out[2 * y, x], out[2 * y + 1, x] = upper
            out[2 * y + 2, x], out[2 * y + 3, x] = lower


@numba.njit(inline="always")
def _down(
    source: np.ndarray, even: Weights, odd: Weights, y: int, x: int
) -> tuple[np.float32, np.float32]:
    on, between = even[0] * source[y, x], np.float32(0)
    for tap in range(1, len(odd) + 1):
        on += even[tap] * (source[y - tap, x] + source[y + tap, x])
        between += odd[tap - 1] * (source[y - tap + 1, x] + source[y + tap, x])
    return on, between


@compiled
def _blur(source: np.ndarray, weights: Weights, line: np.ndarray, out: np.ndarray) -> None:
    """As `cv2.sepFilter2D` with a repeated border, in two thirds of its time.

    Each row is blurred downwards into `line`, then across.
    """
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
