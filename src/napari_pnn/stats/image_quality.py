"""Noise, resolution and saturation, estimated from a plane alone, to compare groups by."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_FINE_PX, _COARSE_PX = 1.5, 3.0
_BRIGHTEST_SHARE, _RIDGE_SHARE = 0.05, 0.01
_FWHM_PER_SIGMA = 2.355


@dataclass(frozen=True)
class Quality:
    noise: float  # the standard deviation of one pixel, on what is stained
    signal_to_noise: float
    resolution_px: float
    """The FWHM of the clearest thin structures: the PSF's, widened by their own size."""
    saturated_share: float


def quality_of(plane: np.ndarray) -> Quality:
    pixels = np.nan_to_num(np.asarray(plane, np.float32), posinf=0, neginf=0)
    smooth = ndimage.gaussian_filter(pixels, _COARSE_PX)
    is_stained = smooth >= np.quantile(smooth, 1 - _BRIGHTEST_SHARE)
    # The second difference along both axes is blind to slopes and to smooth ridges.
    grain = ndimage.correlate(pixels, np.outer([1, -2, 1], [1, -2, 1]) / 6)
    noise = float(np.abs(grain[is_stained]).mean() * np.sqrt(np.pi / 2))
    signal = float(smooth[is_stained].mean() - np.median(smooth))
    top = float(pixels.max())
    is_full_scale = top >= 255 and np.log2(top + 1).is_integer()
    saturated = float(np.mean(pixels == top)) if is_full_scale else 0.0
    return Quality(noise, signal / noise if noise else np.nan, _resolution(pixels), saturated)


def _resolution(pixels: np.ndarray) -> float:
    """A line of width s, smoothed by σ, has a curvature that goes as (s² + σ²) to the -3/2."""
    fine, coarse = (-ndimage.gaussian_laplace(pixels, size) for size in (_FINE_PX, _COARSE_PX))
    is_crest = np.zeros(pixels.shape, bool)
    for axis in (0, 1):
        is_crest |= coarse == ndimage.maximum_filter1d(coarse, 3, axis)
    is_crest &= coarse >= np.quantile(coarse, 1 - _RIDGE_SHARE)
    if not is_crest.any() or not fine[is_crest].mean() > coarse[is_crest].mean() > 0:
        return np.nan
    ratio = (fine[is_crest].mean() / coarse[is_crest].mean()) ** (2 / 3)
    variance = (_COARSE_PX**2 - ratio * _FINE_PX**2) / (ratio - 1)
    return float(_FWHM_PER_SIGMA * np.sqrt(max(variance, 0)))
