"""How far a point rises above the ridge that it sits on. Sizes are in working pixels."""

import math
from functools import reduce

import torch
from torch import Tensor

RIDGE_REACH = 7
"""`ridge` and `smooth` together look this far."""
_LINES = 6
_ALONG_A_LINE = (2.0, 3.5, 5.0, 6.4)


def smooth(planes: Tensor) -> Tensor:
    """A 3 × 3 binomial blur. The result is a pixel smaller on each side."""
    planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
    return (planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16


def ridge(planes: Tensor) -> Tensor:
    """The highest level that is kept both ways along some line through each pixel.

    A shaft keeps its brightness along itself, and a free head keeps it in no direction. The
    result is `RIDGE_REACH - 1` pixels smaller on each side.
    """
    reach = RIDGE_REACH - 1
    height, width = (side - 2 * reach for side in planes.shape[-2:])

    def shifted(angle: float, length: float) -> Tensor:
        top, left = (reach + round(length * turn(angle)) for turn in (math.sin, math.cos))
        return planes[..., top : top + height, left : left + width]

    def kept(angle: float) -> Tensor:
        both_ways = (shifted(angle, way * length) for length in _ALONG_A_LINE for way in (1, -1))
        return reduce(torch.minimum, both_ways)

    return reduce(torch.maximum, (kept(math.pi * line / _LINES) for line in range(_LINES)))


def rise_at(plane: Tensor, yx: Tensor) -> Tensor:
    """The greatest rise above the ridge within a pixel of each of the (n, 2) points."""
    steps = torch.arange(-RIDGE_REACH - 1, RIDGE_REACH + 2)
    rows, columns = (
        (at.round().long() + steps[:, None]).clamp(0, side - 1)
        for at, side in zip(yx.T, plane.shape, strict=True)
    )
    # With the points next to each other in memory, each step runs over them all at once.
    patches = smooth(plane[rows[:, None], columns[None]].permute(2, 0, 1))
    middle = slice(RIDGE_REACH - 1, RIDGE_REACH + 2)
    return (patches[:, middle, middle] - ridge(patches)).amax((1, 2))
