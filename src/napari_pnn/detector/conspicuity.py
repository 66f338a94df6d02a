"""How plainly a spine shows, and so how many people would mark it.

Labs agree on spines that stand clear of the shaft, and differ on faint ones and on those that lie
over it. A model that is taught every spine that exists marks far more than a person would.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops
from napari_pnn.detector.normalisation import highest_nearby

# In working pixels of 0.2 µm.
_LABEL_ERROR = 0.7
_ALONG_A_RAY = (2.0, 3.5, 5.0, 6.5)
_SHAFT_REACH = 13
_RAYS = 12

# The value of each measure at which half of all people mark a spine, and how well they agree.
_OF_SHAFT, _OF_HEAD, _OF_GRAIN = (0.19, 3), (0.5, 6), (5.0, 4)


def relabel(crops: Crops) -> Crops:
    """Where no person has seen a crop as it now looks, judge what they would have marked."""
    shares = share_who_mark(crops.slabs[:, 1:2], crops.points[..., 1:])
    return replace(crops, shares=torch.where(crops.as_labelled.view(-1, 1), crops.shares, shares))


def share_who_mark(planes: Tensor, yx: Tensor) -> Tensor:
    """From (batch, 1, height, width) planes and (batch, n, 2) heads to (batch, n) shares.

    What counts is how far a head rises above the ridge that it sits on: against the nearby shaft,
    against the head's whole brightness, and against the noise.
    """
    smooth = _smooth(planes)
    steps = torch.arange(-1, 2, device=yx.device) * _LABEL_ERROR
    head = _sample(smooth, yx, torch.cartesian_prod(steps, steps)).amax(-1)
    rise = (head - _ridge(smooth, yx)).clamp(min=1e-6)

    smoother, here = _smooth(smooth), yx.new_zeros(1, 2)
    maps = (
        highest_nearby(smoother, _SHAFT_REACH),
        -highest_nearby(-smoother, _SHAFT_REACH),
        functional.avg_pool2d((planes - smooth).abs(), 9, 1, 4),
    )
    shaft, dark, grain = (_sample(each, yx, here)[..., 0] for each in maps)
    return (
        _agreeing(rise, shaft - dark, *_OF_SHAFT)
        * _agreeing(rise, head - dark, *_OF_HEAD)
        * _agreeing(rise, grain, *_OF_GRAIN)
    )


def _ridge(planes: Tensor, yx: Tensor) -> Tensor:
    """The highest level that is kept both ways along some line through each point."""
    angles = torch.arange(_RAYS, device=yx.device) * (2 * math.pi / _RAYS)
    outward = torch.stack([angles.sin(), angles.cos()], -1)
    along = _sample(planes, yx, torch.cat([outward * length for length in _ALONG_A_RAY]))
    return along.unflatten(-1, (-1, _RAYS // 2)).amin(-2).amax(-1)


def _agreeing(rise: Tensor, against: Tensor, halfway: float, steepness: int) -> Tensor:
    return 1 / (1 + (halfway * against.clamp(min=1e-4) / rise) ** steepness)


def _smooth(planes: Tensor) -> Tensor:
    planes = functional.pad(planes, (1, 1, 1, 1), "replicate")
    return functional.avg_pool2d(functional.avg_pool2d(planes, 2, 1), 2, 1)


def _sample(planes: Tensor, yx: Tensor, offsets: Tensor) -> Tensor:
    """The (batch, n, offsets) values around each point."""
    (y, x), (height, width) = (yx[:, :, None] + offsets).unbind(-1), planes.shape[2:]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)[:, 0]
