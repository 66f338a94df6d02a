"""What each cell of a network's output should say, and the cost of saying otherwise."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops, Kind
from napari_pnn.detector.dice import Dice
from napari_pnn.detector.networks import FIRST_CENTRE

# In working pixels. The wanted score falls from 1 to 0 between the first two.
_CENTRE, _EDGE, _SURROUNDINGS = 1.75, 3.25, 4.0
# In slabs. Between the two, a target may or may not be reported.
_IN_FOCUS, _OUT_OF_SIGHT = 0.7, 1.8
_HARD_NEGATIVE_WEIGHT = 3.0
_OFFSET_WEIGHT = 0.5


@dataclass(frozen=True)
class Targets:
    """All are (batch, channels, rows, columns)."""

    scores: Tensor
    score_weights: Tensor
    is_ceiling: Tensor
    """True where the score may as well be lower."""
    offsets: Tensor
    offset_weights: Tensor


def targets_for(crops: Crops, stride: int, unknown_weight: float) -> Targets:
    """Each cell answers for the nearest label, or is background, or is unknown."""
    batch, side = len(crops.slabs), crops.slabs.shape[-1] // stride
    steps = torch.arange(side, device=crops.slabs.device) * stride + FIRST_CENTRE
    z, y, x = crops.points.unbind(-1)
    # Labels that are in focus and positive come first where two compete for a cell.
    handicap = 9 * (z.abs() > _IN_FOCUS) + 4 * (crops.kinds != Kind.POSITIVE)
    handicap = handicap + 1e6 * (z.abs() > _OUT_OF_SIGHT)
    by_row = (y[:, None] - steps[:, None]) ** 2 + handicap[:, None]
    by_column = (x[:, None] - steps[:, None]) ** 2
    nearest = (by_row[:, :, None] + by_column[:, None]).argmin(-1).flatten(1)

    def of_nearest(values: Tensor) -> Tensor:
        return values.gather(1, nearest).view(batch, 1, side, side)

    dz, dy, dx = of_nearest(z), of_nearest(y) - steps[:, None], of_nearest(x) - steps
    kind, distance = of_nearest(crops.kinds), torch.hypot(dy, dx)
    distance = distance.masked_fill(dz.abs() > _OUT_OF_SIGHT, torch.inf)
    positive, in_focus = kind == Kind.POSITIVE, dz.abs() <= _IN_FOCUS
    on_label, around = distance < _EDGE, distance < _SURROUNDINGS

    inside = crops.inside[..., ::stride, ::stride]
    known = crops.background[..., ::stride, ::stride] | (positive & around)
    weights = torch.where(known, 1.0, unknown_weight)
    weights = weights.masked_fill(on_label & (kind == Kind.NEGATIVE), _HARD_NEGATIVE_WEIGHT)
    weights = weights.masked_fill(on_label & (kind == Kind.DOUBTFUL), 0)
    is_ceiling = on_label & positive & ~in_focus
    profile = ((_EDGE - distance) / (_EDGE - _CENTRE)).clamp(0, 1).masked_fill(is_ceiling, 1)
    points_at = (kind != Kind.NEGATIVE) & around & inside
    has_depth = ~(crops.missing[:, :1] & crops.missing[:, 2:])
    return Targets(
        scores=profile * positive * of_nearest(crops.shares),
        score_weights=weights * inside,
        is_ceiling=is_ceiling,
        offsets=torch.cat([dz * has_depth, dy, dx], 1) * points_at,
        offset_weights=points_at * (1.2 - distance / _SURROUNDINGS).clamp(0, 1),
    )


def loss(output: Tensor, targets: Targets, dice: Dice, background_ratio: float | None) -> Tensor:
    """With a `background_ratio`, only that many background cells for each positive one count."""
    weights = targets.score_weights
    positives = (targets.scores * weights * ~targets.is_ceiling).sum() + 1
    weights = weights * ~(targets.is_ceiling & (output[:, :1].sigmoid() <= targets.scores))
    if background_ratio is not None:
        empty = targets.scores == 0
        share = background_ratio * positives / ((empty * weights).sum() + 1)
        weights = weights * (~empty | (dice.uniform(0, 1, side=output.shape[-1]) < share))
    scores = functional.binary_cross_entropy_with_logits(
        output[:, :1], targets.scores, weights, reduction="sum"
    )
    offsets = functional.smooth_l1_loss(output[:, 1:4], targets.offsets, reduction="none", beta=0.5)
    offset_weights = targets.offset_weights
    offset_cost = (offsets * offset_weights).sum() / (offset_weights.sum() + 1)
    return scores / positives + _OFFSET_WEIGHT * offset_cost
