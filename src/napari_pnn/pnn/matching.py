"""Bring nets to one brightness and one level of noise, so that only their structure differs.

Gain and noise both change a net's keypoints. Gain can be divided out. Noise cannot be taken away,
so each net is given what it lacks of the noise of the study's noisiest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

_SMOOTHING_UM = 0.4
_BRIGHT_SHARE = 0.05
_NOISIEST = 0.95  # a quantile, so that one failed image does not drown all others
_CONTRAST_GAIN = 1.5  # More keypoints describe a mesh better.
_LOUDEST_NOISE = 4.0  # in peak thresholds: beyond it, noise makes keypoints of its own
# Blind to slopes and straight edges, and scaled to pass white noise unchanged (Immerkær, 1996).
_NOISE_FILTER = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6


class Exposure(NamedTuple):
    """How a net was imaged. All but `contrast` are in units of the contrast."""

    contrast: float
    """How far its brightest parts rise above the background, on the 0–255 scale."""
    dark_noise: float
    bright_noise: float
    """Shot noise grows with the light, so the background and the net each have their own."""
    headroom: float
    """How far above the background the detector saturates."""


def measure_exposure(pixels: np.ndarray, pixel_um: float) -> Exposure:
    return _analysed(pixels, pixel_um)[0]


def common_exposure(exposures: Sequence[Exposure], peak: float) -> Exposure:
    """A contrast above the usual one, with the noise and the saturation of the worst nets."""
    contrast, dark, bright, headroom = np.transpose(exposures)
    dark, bright = np.quantile(dark, _NOISIEST), np.quantile(bright, _NOISIEST)
    usual = min(
        _CONTRAST_GAIN * np.median(contrast), _LOUDEST_NOISE * peak / max(dark, bright, 1e-9)
    )
    values = usual, dark, bright, np.quantile(headroom, 1 - _NOISIEST)
    # Rounded, so that one more net seldom means that all are searched again.
    return Exposure(*(float(f"{value:.2g}") for value in values))


def match_exposure(pixels: np.ndarray, pixel_um: float, target: Exposure, seed: int) -> np.ndarray:
    """The net as it would be with the target's exposure, on a background of 0."""
    own, relative, light = _analysed(pixels, pixel_um)
    dark = target.dark_noise**2 - own.dark_noise**2
    bright = target.bright_noise**2 - own.bright_noise**2
    lacking = np.sqrt(np.maximum(dark + (bright - dark) * light, 0))
    noise = np.random.default_rng(seed).standard_normal(pixels.shape, np.float32)
    matched = np.minimum(relative + lacking * noise, target.headroom) * target.contrast
    return matched.astype(np.float32)


def _analysed(pixels: np.ndarray, pixel_um: float) -> tuple[Exposure, np.ndarray, np.ndarray]:
    """The exposure, and the pixels in units of the contrast: as they are, and smoothed."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), _SMOOTHING_UM / pixel_um)
    background, edge = np.quantile(smooth[::2, ::2], [0.5, 1 - _BRIGHT_SHARE]).tolist()
    is_dark, is_bright = smooth <= background, smooth >= edge
    contrast = max(float(smooth[is_bright].mean()) - background, 1e-3)
    relative, light = (pixels - background) / contrast, (smooth - background) / contrast
    squares = cv2.filter2D(relative, -1, _NOISE_FILTER) ** 2
    in_dark, in_bright = float(squares[is_dark].mean()), float(squares[is_bright].mean())
    # The dark half lies a little below the background, so the line is followed up to that.
    below = -float(light[is_dark].mean())
    at_background = in_dark + (in_bright - in_dark) * below / (1 + below)
    exposure = Exposure(contrast, at_background**0.5, in_bright**0.5, (255 - background) / contrast)
    return exposure, relative, light
