"""Cut random, turned and rescaled crops from labelled images, a whole batch at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from napari_pnn.detector.background import plain_background
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.randomness import RandomGenerator

_FAR_AWAY = 1e5  # Where the points that only fill up a table lie.
_MOST_POINTS_A_CROP = 128
_SHAFT_SPREAD = np.array([0.9, 1.5, 1.5])  # of the wanted score around a centreline, in voxels


class Kind(IntEnum):
    POSITIVE = 0
    NEGATIVE = 1
    DOUBTFUL = 2


@dataclass(frozen=True)
class Crops:
    slabs: Tensor
    """(batch, 3, side, side), with the background near 0 and bright things near 1."""
    missing: Tensor
    """(batch, 3, 1, 1): true for a neighbour that the stack does not have."""
    inside: Tensor
    """(batch, 1, side, side): false beyond the image's edge, where it is mirrored."""
    background: Tensor
    """(batch, 1, side, side): how surely whatever is unlabelled is background, from 0 to 1."""
    shaft: Tensor
    """(batch, 1, side, side): 1 on a shaft's centreline, and falling to 0 beside it."""
    shaft_known: Tensor
    radius: Tensor
    """(batch, 1, side, side): that shaft's radius in pixels; 0 where it is unknown."""
    points: Tensor
    """(batch, n, 3): slabs from the middle one, then row and column in the crop."""
    kinds: Tensor
    shares: Tensor
    """(batch, n): the share of people who would mark each point. 1 where a person did."""
    over_shaft: Tensor
    """(batch, n): how surely each point cannot be told from its shaft."""
    images: Tensor
    """(batch,): the number of the image that each crop is from."""
    emphasis: Tensor | float = 1.0
    """(batch, 1, 1, 1): the cost of missing a target, against that of a false alarm."""


class CropSource:
    """Holds all images in one flat array on the device, so that a batch is a few look-ups."""

    def __init__(
        self, images: Sequence[LabelledImage], working_um: float, device: torch.device
    ) -> None:
        pixels, maps, points, shapes = [], [], [], []
        for original in images:
            image = original.at_working_scale(working_um)
            stack, known = np.asarray(image.stack), image.complete_mask()
            if not known.all():
                known = known | np.stack([plain_background(slab) for slab in stack])
            dark, bright = np.percentile(stack[:, ::2, ::2], [5, 99.9])
            scaled = (torch.from_numpy(stack).to(device) - dark) / (bright - dark or 1.0)
            pixels.append(scaled.clamp(-100, 100).half().flatten())
            background = np.where(known, 1, image.unknown_weight)
            each_pixel = np.stack([background, *_shaft_maps(image)], -1, dtype=np.float16)
            maps.append(torch.from_numpy(each_pixel).to(device).flatten(0, 2))
            # One filler keeps the table from being empty.
            groups = (image.positives, image.negatives, image.doubtful, np.full((1, 3), _FAR_AWAY))
            kinds = np.repeat([*Kind, Kind.DOUBTFUL], [len(group) for group in groups])
            points.append(torch.tensor(np.column_stack([np.concatenate(groups), kinds])).float())
            shapes.append(stack.shape)
        self._pixels, self._maps = torch.cat(pixels), torch.cat(maps)
        self._points = pad_sequence(points, batch_first=True, padding_value=_FAR_AWAY).to(device)
        self._shapes = torch.tensor(shapes, device=device)
        sizes = self._shapes.prod(1)
        self._starts = sizes.cumsum(0) - sizes
        self._decided = (self._points[..., 3] < Kind.DOUBTFUL).sum(1)
        weights = torch.tensor([float(image.weight) for image in images], device=device)
        self._cumulative_weights = weights.cumsum(0) / weights.sum()

    def draw(self, rng: RandomGenerator, side: int, zoom: float) -> Crops:
        """One crop for each item of the batch, enlarged or shrunk by up to `zoom`."""
        image = torch.searchsorted(self._cumulative_weights[:-1], rng.uniform(0, 1).flatten())
        shape, points = self._shapes[image], self._points[image]
        centre = self._centres(rng, image, side)
        to_image, to_crop = _turns(rng, zoom)
        z_sign = torch.where(rng.chance(0.5), 1, -1).view(-1, 1)

        steps = torch.arange(side, device=image.device) - (side - 1) / 2
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="ij"), -1)
        at = (grid[None, ..., None, :] * to_image[:, None, None]).sum(-1) + centre[
            :, None, None, 1:
        ]
        last = (shape[:, None, None, 1:] - 1).float()
        inside = ((at >= -0.5) & (at <= last + 0.5)).all(-1)
        at = last - (at.abs() % (2 * last).clamp(min=1) - last).abs().minimum(last)

        wanted = centre[:, :1].long() + z_sign * torch.arange(-1, 2, device=image.device)
        slab = wanted.clamp(min=0).minimum(shape[:, :1] - 1)
        starts = (self._starts[image, None] + slab * shape[:, 1:].prod(1, True))[..., None, None]
        width = shape[:, 2, None, None]

        def index(yx: Tensor) -> Tensor:
            return (yx[..., 0].long() * width + yx[..., 1].long())[:, None]

        low = at.floor()
        share, right = at - low, (low[..., 1] < last[..., 1])[:, None]
        top = starts + index(low)
        bottom = top + ((low[..., 0] < last[..., 0]) * width)[:, None]
        upper, lower = (
            self._pixels[row]
            .float()
            .lerp(self._pixels[row + right].float(), share[:, None, ..., 1])
            for row in (top, bottom)
        )

        away = points[..., :3] - centre[:, None]
        yx = (away[:, :, None, 1:] * to_crop[:, None]).sum(-1)
        remoteness = yx.abs().amax(-1) + 1000 * (away[..., 0].abs() > 2)
        nearest = remoteness.topk(min(_MOST_POINTS_A_CROP, yx.shape[1]), largest=False).indices
        placed = torch.cat([(away[..., 0] * z_sign)[..., None], yx + (side - 1) / 2], -1)
        maps = self._maps[(starts[:, 1:2] + index(at.round()))[:, 0]].permute(0, 3, 1, 2)
        background, shaft, shaft_known, radius = maps.float().contiguous().split(1, dim=1)
        return Crops(
            slabs=upper.lerp(lower, share[:, None, ..., 0]),
            missing=(slab != wanted)[..., None, None],
            inside=inside[:, None],
            background=background,
            shaft=shaft,
            shaft_known=shaft_known > 0,
            radius=radius * to_crop.det().abs().sqrt().view(-1, 1, 1, 1),
            points=placed.take_along_dim(nearest[..., None], 1),
            kinds=points[..., 3].take_along_dim(nearest, 1),
            shares=torch.ones(nearest.shape, device=image.device),
            over_shaft=torch.zeros(nearest.shape, device=image.device),
            images=image,
        )

    def _centres(self, rng: RandomGenerator, image: Tensor, side: int) -> Tensor:
        """Most crops hold a label; the others lie anywhere. z is a whole slab."""
        last, decided = self._shapes[image] - 1, self._decided[image]
        label = self._points[image, (rng.uniform(0, 1).flatten() * decided).long(), :3]
        jitter = rng.uniform(-1, 1, 3).flatten(1)
        near = label + torch.cat([jitter[:, :1], 0.4 * side * jitter[:, 1:]], 1)
        anywhere = rng.uniform(0, 1, 3).flatten(1) * (last + 1) - 0.5
        centre = torch.where(rng.chance(0.7).view(-1, 1) & (decided[:, None] > 0), near, anywhere)
        # Keeping away from the edges wastes less of the crop.
        margin = (last / 2).clamp(max=side / 3)
        margin[:, 0] = 0
        centre = centre.clamp(margin, last - margin)
        centre[:, 0].round_()
        return centre


def _shaft_maps(image: LabelledImage) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The wanted shaft score at each voxel, whether that is known, and the radius in pixels."""
    shape = image.stack.shape
    scores, radii = np.zeros(shape), np.zeros(shape)
    if image.shafts is not None:
        around = np.mgrid[-2:3, -4:5, -4:5].reshape(3, -1).T
        voxels = np.rint(image.shafts[:, None, :3]).astype(int) + around
        point, near = np.nonzero(((voxels >= 0) & (voxels < shape)).all(-1))
        voxels, points = voxels[point, near], image.shafts[point]
        closeness = np.exp(-(((voxels - points[:, :3]) / _SHAFT_SPREAD) ** 2).sum(1) / 2)
        np.maximum.at(scores, tuple(voxels.T), closeness)
        nearest = closeness == scores[*voxels.T]
        radii[*voxels[nearest].T] = np.nan_to_num(points[nearest, 3]) / image.pixel_um
    return scores, np.broadcast_to(image.shafts_complete, shape), radii


def _turns(rng: RandomGenerator, zoom: float) -> tuple[Tensor, Tensor]:
    """Random (batch, 2, 2) maps that turn, mirror and stretch, and their inverses."""
    angle = rng.uniform(0, 2 * math.pi).flatten()
    mirror = torch.where(rng.chance(0.5), 1, -1).flatten()
    cos, sin = angle.cos(), angle.sin()
    turn = torch.stack([cos, -sin * mirror, sin, cos * mirror], 1).view(-1, 2, 2)
    stretch = (rng.factor(1 / zoom, zoom) * rng.factor(zoom**-0.3, zoom**0.3, 2)).view(-1, 2, 1)
    return stretch * turn, (turn / stretch).transpose(1, 2)
