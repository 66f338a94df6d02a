"""The small U-Net that outlines the spine at the centre of a crop.

It runs on NumPy, so that the window can outline a spine at once and without importing torch.
Training runs the same `forward` with torch's layers.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file
from scipy.special import expit

SHIPPED_OUTLINER = Path(__file__).parent / "weights"
CROP = 64
PIXEL_UM = 0.08
MAPS = 4
"""Spine, shaft, where the two join, and the logarithm of the PSF's sigma."""
USUAL_BLUR_UM = 0.15


class Layer(NamedTuple):
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1


_WIDTHS = (16, 32, 48, 64)
LAYERS = {"down0": Layer(4, 16, 4, 2), "maps": Layer(16, 4 * MAPS, 1)}
for level, width in enumerate(_WIDTHS):
    LAYERS[f"encode{level}"] = Layer(width, width)
    if level:
        finer = _WIDTHS[level - 1]
        LAYERS[f"down{level}"] = Layer(finer, width, stride=2)
        LAYERS[f"up{level}"] = Layer(width, finer, 1)
        LAYERS[f"decode{level}"] = Layer(finer, finer)

_FROM_CENTRE = np.hypot(*(np.indices((CROP, CROP), np.float32) - (CROP - 1) / 2))
_NEARNESS = 3 * np.exp(-_FROM_CENTRE / 6) - _FROM_CENTRE / CROP
_CENTRE = np.s_[CROP // 2 - 4 : CROP // 2 + 4, CROP // 2 - 4 : CROP // 2 + 4]


class Maps(NamedTuple):
    """Probabilities at each pixel of one crop."""

    spine: np.ndarray
    shaft: np.ndarray
    base: np.ndarray
    """Sums to 1."""
    psf_sigma_um: float
    """The sigma of the PSF, if the crop's pixels are `PIXEL_UM` wide."""


def forward(values: Any, layer: Callable[[str, Any], Any], enlarge: Callable[[Any], Any]) -> Any:
    """The wiring. The result has half the crop's size, with four pixels of each map in each."""
    skips = []
    for level in range(len(_WIDTHS)):
        values = layer(f"down{level}", values)
        values = values + layer(f"encode{level}", values)
        skips.append(values)
    for level in range(len(_WIDTHS) - 1, 0, -1):
        values = enlarge(layer(f"up{level}", values)) + skips[level - 1]
        values = layer(f"decode{level}", values)
    return layer("maps", values)


def network_input(crop: np.ndarray) -> np.ndarray:
    """From (y, x, 2): the head's plane, and the projection of the planes around it.

    The plane is shown twice, against the brightest place and against the spine, which may be dim.
    """
    smooth = cv2.blur(crop, (5, 5))
    sample = smooth[::3, ::3].reshape(-1, 2)
    dark, top = np.sort(sample, axis=0)[[len(sample) // 6, -1]]
    span = np.maximum(top - dark, np.float32(1e-12))
    plane, projection = ((crop[..., n] - dark[n]) / span[n] for n in range(2))
    own = max(float((smooth[_CENTRE][..., 0].max() - dark[0]) / span[0]), 0.03)
    against_spine = 3 * plane / (np.abs(plane) + own)
    return cv2.merge([2 * plane, against_spine, 2 * projection, _NEARNESS]).clip(-4, 4)


def predict(crops: np.ndarray, weights: Path = SHIPPED_OUTLINER) -> list[Maps]:
    inputs = np.array([network_input(crop) for crop in crops])
    answers = []
    for spine, shaft, base, blur in _logits(inputs, weights):
        base = np.exp(base - base.max())
        psf_sigma_um = USUAL_BLUR_UM * float(np.exp(blur.mean()))
        answers.append(Maps(expit(spine), expit(shaft), base / base.sum(), psf_sigma_um))
    return answers


@cache
def _load(folder: Path) -> dict[str, np.ndarray]:
    return load_file(folder / "weights.safetensors")


def _logits(inputs: np.ndarray, weights: Path) -> np.ndarray:
    """From (crop, y, x, channel) to (crop, map, y, x)."""
    tensors = _load(weights)

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        channels, outputs, kernel, stride = LAYERS[name]
        if kernel > 1:
            count, size = values.shape[:2]
            padded = np.zeros((count, size + 2, size + 2, channels), np.float32)
            padded[:, 1:-1, 1:-1] = values
            windows = sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
            values = windows.transpose(0, 1, 2, 4, 5, 3)
        flat = values.reshape(-1, kernel**2 * channels) @ tensors[f"{name}.weight"]
        flat += tensors[f"{name}.bias"]
        if name != "maps":
            np.maximum(flat, 0, out=flat)
        return flat.reshape(*values.shape[:3], outputs)

    packed = forward(inputs, layer, lambda values: values.repeat(2, 1).repeat(2, 2))
    packed = packed.reshape(len(inputs), CROP // 2, CROP // 2, MAPS, 2, 2)
    return packed.transpose(0, 3, 1, 4, 2, 5).reshape(len(inputs), MAPS, CROP, CROP)
