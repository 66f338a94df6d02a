"""From a stack to one scored point for each target."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.detector.model import Model
from napari_pnn.detector.networks import FIRST_CENTRE
from napari_pnn.detector.slabs import Grid, Stack, read_slabs, resize, with_neighbours, working_grid
from napari_pnn.detector.tiling import TiledNetwork, pick_device
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent

LOWEST_SCORE = 0.01
"""Below this lies the whole background, so nothing lower is ever returned."""
_MERGE_DEPTH_PIXELS = 10  # of the working grid: 2 µm for spines


@dataclass(frozen=True)
class Detections:
    """Best score first."""

    zyx: np.ndarray
    """(n, 3) 0-based pixel centres, inside the image; z is a whole plane number."""
    scores: np.ndarray


def detect(
    model: Model,
    stack: Stack,
    pixel_um: float,
    z_um: float | None = None,
    *,
    min_score: float | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Detections:
    """Find what scores at least `min_score`, by default the model's threshold.

    A lower `min_score` only adds points: those above it neither move nor change their score.
    """
    min_score = model.card.threshold if min_score is None else min_score
    if not 0 <= min_score <= 1:
        raise InputError(f"the lowest score must be from 0 to 1, not {min_score:g}")
    grid = working_grid(stack.shape, pixel_um, z_um, model.card.pixel_um)
    radius = model.network.merge_um / model.network.pixel_um
    found = [np.empty((0, 4))]
    for slab, output in enumerate(_outputs(model, stack, grid, device, progress)):
        votes = _votes(output, slab, model.network.stride, max(min_score, LOWEST_SCORE))
        found.append(_strongest(votes, radius, depth=np.inf))
    depth = max(_MERGE_DEPTH_PIXELS * model.card.pixel_um / grid.slab_um, 1.0)
    points = _strongest(np.concatenate(found), radius, depth)
    zyx = np.clip(grid.to_stack(points[:, :3]), 0, np.subtract(stack.shape, 1))
    zyx[:, 0] = zyx[:, 0].round()
    return Detections(zyx, points[:, 3])


def score_map(
    model: Model,
    stack: Stack,
    pixel_um: float,
    z_um: float | None = None,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """The score at every pixel, in float32 and of the stack's shape."""
    grid = working_grid(stack.shape, pixel_um, z_um, model.card.pixel_um)
    (pooled, *_), (_, rows, columns), stride = grid.step, grid.shape, model.network.stride
    scores = np.zeros(stack.shape, np.float32)
    for slab, output in enumerate(_outputs(model, stack, grid, device, progress)):
        working = resize(output[0], tuple(stride * side for side in output.shape[1:]))
        plane = resize(working[:rows, :columns], stack.shape[1:])
        scores[slab * pooled : (slab + 1) * pooled] = plane
    return scores


def _outputs(
    model: Model, stack: Stack, grid: Grid, device: str | None, progress: Progress
) -> Iterator[np.ndarray]:
    network = TiledNetwork(model.network, pick_device(device))
    for done, slabs in enumerate(with_neighbours(read_slabs(stack, grid))):
        progress(done / grid.shape[0], "Detecting")
        yield network(slabs)


def _votes(output: np.ndarray, slab: int, stride: int, min_score: float) -> np.ndarray:
    """Where each cell that is sure enough puts its target, as rows of (z, y, x, score)."""
    rows, columns = np.nonzero(output[0] >= np.float64(min_score))
    score, dz, dy, dx = output[:, rows, columns].astype(float)
    y, x = rows * stride + FIRST_CENTRE + dy, columns * stride + FIRST_CENTRE + dx
    return np.column_stack([slab + dz, y, x, score])


def _strongest(votes: np.ndarray, radius: float, depth: float) -> np.ndarray:
    """The votes with no stronger one within `radius` in the plane and `depth` across planes.

    A beaten vote still beats weaker ones, so a target that shows in a long run of planes gives
    one point. No vote's fate depends on a weaker one.
    """
    votes = votes[np.argsort(-votes[:, 3], kind="stable")]
    # The search finds a box around each vote, which is then cut down to a cylinder.
    tree = KDTree(votes[:, :3] / (depth, radius, radius))
    stronger, weaker = tree.query_pairs(1, p=np.inf, output_type="ndarray").T
    close = np.hypot(*(votes[stronger, 1:3] - votes[weaker, 1:3]).T) <= radius
    return np.delete(votes, weaker[close], axis=0)
