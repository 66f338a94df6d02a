"""Telling a colour image from one channel that was saved as RGB."""

from collections.abc import Callable, Iterable

import numpy as np

_RGB = {0: "red", 1: "green", 2: "blue"}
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
        return dict(_RGB)
    lit = tuple(position for position in _RGB if spreads[position] <= max(peaks[position], 0))
    return {brightest: _TINTS[lit]}


def colours_of(plane: Callable[..., np.ndarray]) -> Callable[[int, int, int], dict[int, str]]:
    return lambda time, z, channel: colour_channels(plane(time, z, channel))


def common_colours(of_planes: Iterable[dict[int, str]]) -> dict[int, str]:
    """What the planes of a stack agree on. Grey or black ones go along with any tint."""
    common = {0: ""}
    for colours in of_planes:
        if any(colours.values()):
            if len(colours) > 1 or (any(common.values()) and colours != common):
                return dict(_RGB)
            common = colours
    return common


def _spread(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference, without the wrap-around of unsigned integers."""
    return float((np.maximum(first, second) - np.minimum(first, second)).max())
