"""What each cell of a network's output should say, and the cost of saying otherwise."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops, Kind
from napari_pnn.detector.networks import FIRST_CENTRE, Output
from napari_pnn.detector.randomness import RandomGenerator

# In working pixels. The wanted score falls from 1 to 0 between the first two.
_CENTRE, _EDGE, _SURROUNDINGS = 1.75, 3.25, 4.0
# In slabs. Between the two, a target may or may not be reported.
_IN_FOCUS, _OUT_OF_SIGHT = 0.7, 1.8
_HARD_NEGATIVE_WEIGHT = 3.0
_OFFSET_WEIGHT, _OVER_SHAFT_WEIGHT, _SHAFT_WEIGHT, _RADIUS_WEIGHT = 0.5, 0.6, 0.4, 0.2
_BARE_SHAFT_WEIGHT = 0.3
_WORTH_SEEING = 0.15
_OVERLOOKING_WEIGHT = 4.0


@dataclass(frozen=True)
class Targets:
    """All are (batch, channels, rows, columns)."""

    scores: Tensor
    score_weights: Tensor
    is_ceiling: Tensor
    """True where the score may as well be lower."""
    offsets: Tensor
    offset_weights: Tensor
    over_shaft: Tensor
    on_positive: Tensor
    emphasis: Tensor | float


def targets_for(crops: Crops, stride: int) -> Targets:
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
    weights = crops.background[..., ::stride, ::stride].masked_fill(positive & around, 1)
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
        over_shaft=of_nearest(crops.over_shaft),
        on_positive=on_label & positive,
        emphasis=crops.emphasis,
    )


def loss(
    output: Tensor, targets: Targets, rng: RandomGenerator, background_ratio: float | None
) -> Tensor:
    """With a `background_ratio`, only that many background cells for each positive one count."""
    weights = targets.score_weights
    positives = (targets.scores * weights * ~targets.is_ceiling).sum() + 1
    weights = weights * ~(targets.is_ceiling & (output[:, :1].sigmoid() <= targets.scores))
    if background_ratio is not None:
        empty = targets.scores == 0
        share = background_ratio * positives / ((empty * weights).sum() + 1)
        weights = weights * (~empty | (rng.uniform(0, 1, side=output.shape[-1]) < share))
    logits, wanted = output[:, :1], targets.scores
    missing = (targets.emphasis - 1) * wanted * ~targets.is_ceiling
    scores = _surprise(logits, (wanted + missing) / (1 + missing), weights * (1 + missing))
    offsets = output[:, Output.DZ : Output.DX + 1]
    offsets = functional.smooth_l1_loss(offsets, targets.offsets, reduction="none", beta=0.5)
    offset_weights = targets.offset_weights
    offset_cost = (offsets * offset_weights).sum() / (offset_weights.sum() + 1)
    return scores / positives + _OFFSET_WEIGHT * offset_cost


def shaft_loss(output: Tensor, targets: Targets, crops: Crops) -> Tensor:
    """The cost of the outputs that only a network that sees shafts has."""
    stride = crops.slabs.shape[-1] // output.shape[-1]
    over_shaft, shaft, log_radius = output[:, Output.OVER_SHAFT :].split(1, dim=1)
    wanted = functional.avg_pool2d(crops.shaft, stride)
    known = (crops.shaft_known & crops.inside)[..., ::stride, ::stride]
    radius = crops.radius[..., ::stride, ::stride]
    on_line = wanted * known
    # Whatever is proposed on a bare stretch of shaft lies over it.
    over_weights = torch.where(targets.on_positive, targets.scores, _BARE_SHAFT_WEIGHT * on_line**2)
    over_wanted = targets.over_shaft.masked_fill(~targets.on_positive, 1)
    radius_error = (log_radius - radius.clamp(min=0.1).log()).abs() * on_line * (radius > 0)
    on_shafts = _SHAFT_WEIGHT * _surprise(shaft, wanted, known.float())
    on_shafts = on_shafts + _RADIUS_WEIGHT * radius_error.sum()
    on_spines = _OVER_SHAFT_WEIGHT * _surprise(over_shaft, over_wanted, over_weights)
    return on_shafts / (on_line.sum() + 10) + on_spines / (over_weights.sum() + 1)


def drift_loss(output: Tensor, before: Tensor) -> Tensor:
    """The cost of saying anything new about shafts, for training on points alone."""
    matters = before[:, [Output.SCORE, Output.SHAFT]].sigmoid().amax(1, keepdim=True) + 0.01
    change = (output - before)[:, Output.OVER_SHAFT :] ** 2
    return (change * matters).sum() / matters.sum()


def first_look_loss(first_look: Tensor, output: Tensor) -> Tensor:
    """The first look should see wherever the network itself finds a target or a shaft."""
    found = output.detach()[:, [Output.SCORE, Output.SHAFT]].sigmoid().amax(1, keepdim=True)
    cells = output.shape[-1] // first_look.shape[-1]
    wanted = (functional.max_pool2d(found, cells) > _WORTH_SEEING).float()
    return _surprise(first_look, wanted, 1 + (_OVERLOOKING_WEIGHT - 1) * wanted) / wanted.numel()


def _surprise(logits: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")
