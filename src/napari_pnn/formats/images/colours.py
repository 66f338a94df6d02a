"""Telling a colour image from one channel that was saved as RGB."""

from collections.abc import Callable, Iterable

import numpy as np

GREY = -1
"""In place of a colour: the mean of all three."""

_RGB = {0: "red", 1: "green", 2: "blue"}
_BRIGHTFIELD = _RGB | {GREY: "grey"}
_TINTS = {
    (0,): "red",
    (1,): "green",
    (2,): "blue",
    (0, 1): "yellow",
    (0, 2): "magenta",
    (1, 2): "cyan",
    (0, 1, 2): "",  # Unnamed, like the channel of any other grey image.
}


def colour_channels(rgb: np.ndarray, noise: float = 0) -> dict[int, str]:
    """The components worth offering, by position along the last axis, which may end in alpha.

    Grey, or one tint on black, is one channel. Differences up to `noise` do not count.
    """
    components = [rgb[..., position] for position in _RGB]
    peaks = [float(component.max()) for component in components]
    brightest = peaks.index(max(peaks))
    spreads = [_spread(component, components[brightest]) for component in components]
    # In a tint, each component is either black or a copy of the brightest.
    if any(min(peak, spread) > noise for peak, spread in zip(peaks, spreads, strict=True)):
        return _BRIGHTFIELD if _has_light_ground(rgb[..., :3]) else _RGB
    lit = tuple(position for position in _RGB if spreads[position] <= max(peaks[position], 0))
    return {brightest: _TINTS[lit]}


def colours_of(plane: Callable[..., np.ndarray]) -> Callable[[int, int, int], dict[int, str]]:
    return lambda time, z, channel: colour_channels(plane(time, z, channel))


def common_colours(of_planes: Iterable[dict[int, str]]) -> dict[int, str]:
    """What the planes of a stack agree on. Grey or black ones go along with any tint."""
    common = {0: ""}
    for colours in of_planes:
        if any(colours.values()):
            if colours == _RGB or (any(common.values()) and colours != common):
                return _RGB
            common = colours
    return common


def one_colour(pixels: np.ndarray, colour: int) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    if colour != GREY:
        return pixels[..., colour]
    mean = (pixels[..., 0].astype(np.float32) + pixels[..., 1] + pixels[..., 2]) / 3
    return mean if pixels.dtype.kind == "f" else np.rint(mean)


def _has_light_ground(rgb: np.ndarray) -> bool:
    """In fluorescence most pixels are dark. In transmitted light they are near white."""
    stride = max(1, max(rgb.shape) // 512)
    sample = rgb[::stride, ::stride].reshape(-1, 3)
    ground, brightest = np.median(sample, axis=0), np.percentile(sample.mean(axis=1), 99.99)
    return bool(ground.mean() > max(80, 0.6 * brightest) and ground.min() > 0.3 * ground.max())


def _spread(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference, without the wrap-around of unsigned integers."""
    return float((np.maximum(first, second) - np.minimum(first, second)).max())
