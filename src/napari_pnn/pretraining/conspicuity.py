"""How plainly a spine shows: how many people would mark it, and whether it lies over the shaft.

Labs agree on spines that stand clear of the shaft, and differ on faint ones and on those that lie
over it. A model that is taught every spine that exists marks far more than a person would.
"""

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.normalisation import highest_nearby
from napari_pnn.detector.ridges import RIDGE_REACH, ridge, smooth
from napari_pnn.pretraining.augmentation import at_points

_NEARBY, _SHAFT_REACH = 13, 7  # in working pixels of 0.2 µm
_MEDIAN_TO_SIGMA = 1.85  # for what smoothing takes from white noise
_GAIN_FROM_DEPTH = 1.8
"""People mark fainter spines where the neighbouring planes bear them out."""
# Each is the ratio at which half of all people would say so, and how well they agree.
_BRIGHT_ENOUGH = 0.2, 3
_STANDS_OUT = 0.7, 8
_ON_THE_SHAFT = 0.42, 6


def judge(planes: Tensor, points: Tensor, has_depth: Tensor) -> tuple[Tensor, Tensor]:
    """From (batch, 1, side, side) planes and (batch, n, 3) heads to two (batch, n) shares: of
    people who would mark each, and of those who could not tell it from its shaft.

    What counts is how far a head rises above the ridge that it sits on: against the brightest
    thing nearby, and against its own brightness.
    """
    padded = smooth(functional.pad(planes, (RIDGE_REACH,) * 4, "replicate"))
    ridges = ridge(padded)
    smoothed = functional.pad(padded, (1 - RIDGE_REACH,) * 4)
    dark = -highest_nearby(-smoothed, _NEARBY)
    # A label may be a pixel off its head.
    rise = highest_nearby(smoothed - ridges, 1).clamp(min=1e-6)
    brightest = highest_nearby(smoothed, _NEARBY) - dark
    shaft = highest_nearby(ridges, _SHAFT_REACH) - dark
    rise, brightest, shaft, beneath = (
        at_points(each, points) for each in (rise, brightest, shaft, ridges - dark)
    )
    stands_out = _agreeing(rise, rise + beneath, *_STANDS_OUT)
    over_shaft = _agreeing(beneath, shaft, *_ON_THE_SHAFT) * (1 - stands_out)
    rise = rise * torch.where(has_depth, _GAIN_FROM_DEPTH, 1)
    return _agreeing(rise, brightest, *_BRIGHT_ENOUGH), over_shaft


def _agreeing(value: Tensor, against: Tensor, halfway: float, steepness: int) -> Tensor:
    ratio = value.clamp(min=1e-6) / against.clamp(min=1e-4)
    return torch.sigmoid(steepness * (ratio / halfway).log())


def grain(planes: Tensor) -> Tensor:
    """The noise of each (1, side, side) plane against its contrast, as (batch, 1, 1, 1)."""
    smoothed = smooth(planes).flatten(1)
    rough = (planes[..., 1:-1, 1:-1].flatten(1) - smoothed).abs()[:, ::5].median(1).values
    contrast = smoothed.amax(1) - smoothed.amin(1)
    return (_MEDIAN_TO_SIGMA * rough / contrast.clamp(min=1e-3)).view(-1, 1, 1, 1)
