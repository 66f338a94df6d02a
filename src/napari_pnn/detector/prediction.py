"""From a stack to one scored point for each target."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.spatial import KDTree

from napari_pnn.detector.detections import Detections, ShaftMap
from napari_pnn.detector.first_look import with_focus
from napari_pnn.detector.model import Model
from napari_pnn.detector.networks import FIRST_CENTRE, Network, Output
from napari_pnn.detector.ridges import rise_at
from napari_pnn.detector.slabs import Grid, Stack, read_slabs, resize, with_neighbours, working_grid
from napari_pnn.detector.tiling import SlabOutput, TiledNetwork, pick_device
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent

LOWEST_SCORE = 0.01
"""Below this lies the whole background, so nothing lower is ever returned."""
_EDGE_PIXELS = 10  # of the working grid. Further in, the edge makes no difference.
_LARGE_PIXELS = 1_000_000  # of the working grid. A smaller stack is quick without a first look.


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
        raise InputError(f"the confidence threshold must be from 0 to 1, not {min_score:g}")
    grid = working_grid(stack.shape, pixel_um, z_um, model.card.pixel_um)
    network = model.network
    radius = network.merge_um / network.pixel_um
    found, shafts = [np.empty((0, 5 + network.width + 2))], []
    outputs = _outputs(model, stack, grid, max(min_score, LOWEST_SCORE), device, progress)
    for slab, output in enumerate(outputs):
        found.append(_points_in(output, slab, network, radius))
        if network.sees_shafts:
            shafts.append(output.maps[Output.SHAFT :].astype(np.float16))
    depth = network.merge_depth_um / network.pixel_um * model.card.pixel_um / grid.slab_um
    points = np.concatenate(found)
    points = points[_strongest(points, radius * network.merge_widening, max(depth, 1.0))]
    zyx = np.clip(grid.to_stack(points[:, :3]), 0, np.subtract(stack.shape, 1))
    zyx[:, 0] = zyx[:, 0].round()
    return Detections(
        zyx,
        scores=points[:, 3],
        over_shaft=points[:, 4] > 0.5,
        features=points[:, 5:].astype(np.float16),
        shafts=_shaft_map(shafts, grid, pixel_um, network.stride) if shafts else None,
    )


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
    for slab, output in enumerate(_outputs(model, stack, grid, 1.0, device, progress)):
        cells = output.maps[Output.SCORE]
        working = resize(cells, tuple(stride * side for side in cells.shape))
        plane = resize(working[:rows, :columns], stack.shape[1:])
        scores[slab * pooled : (slab + 1) * pooled] = plane
    return scores


def _outputs(
    model: Model, stack: Stack, grid: Grid, min_score: float, device: str | None, progress: Progress
) -> Iterator[SlabOutput]:
    network = TiledNetwork(model.network, pick_device(device))
    slabs = with_neighbours(read_slabs(stack, grid))
    skips = model.network.first_look is not None and np.prod(grid.shape) > _LARGE_PIXELS
    items = with_focus(slabs) if skips else ((each, None) for each in slabs)
    for done, (item, in_focus) in enumerate(items):
        progress(done / grid.shape[0], "Detecting")
        yield network(item, min_score, in_focus)


def _points_in(output: SlabOutput, slab: int, network: Network, radius: float) -> np.ndarray:
    """Each cell that is sure enough votes for a place. The votes that stand, as rows of z, y, x,
    score, the share for lying over the shaft, and the features."""
    said = output.maps[:, *output.cells.T].astype(float)
    yx = output.cells * network.stride + FIRST_CENTRE + said[[Output.DY, Output.DX]].T
    over_shaft = said[Output.OVER_SHAFT] if network.sees_shafts else np.zeros(len(yx))
    votes = np.column_stack([slab + said[Output.DZ], yx, said[Output.SCORE], over_shaft])
    standing = _strongest(votes, radius, depth=np.inf)
    yx = yx[standing]
    to_edge = np.minimum(yx, np.subtract(output.normalised.shape, 1) - yx).min(axis=1)
    return np.column_stack(
        [
            votes[standing],
            output.features[standing],
            np.clip(to_edge / _EDGE_PIXELS, 0, 1),
            rise_at(output.normalised, torch.from_numpy(yx)).numpy(),
        ]
    )


def _strongest(votes: np.ndarray, radius: float, depth: float) -> np.ndarray:
    """Which (z, y, x, score) votes have no stronger one within `radius` in the plane and `depth`
    across planes; the best first.

    A beaten vote still beats weaker ones, so a target that shows in a long run of planes gives
    one point. No vote's fate depends on a weaker one.
    """
    order = np.argsort(-votes[:, 3], kind="stable")
    places = votes[order, :3]
    # The search finds a box around each vote, which is then cut down to a cylinder.
    tree = KDTree(places / (depth, radius, radius))
    stronger, weaker = tree.query_pairs(1, p=np.inf, output_type="ndarray").T
    close = np.hypot(*(places[stronger, 1:] - places[weaker, 1:]).T) <= radius
    return np.delete(order, weaker[close])


def _shaft_map(slabs: list[np.ndarray], grid: Grid, pixel_um: float, stride: int) -> ShaftMap:
    scores, log_radii = np.stack(slabs, axis=1)
    stack_voxel_um = np.array([grid.slab_um / grid.step[0], pixel_um, pixel_um])
    working_voxel_um = stack_voxel_um * grid.step
    return ShaftMap(
        scores,
        radii_um=np.exp(log_radii) * np.float16(working_voxel_um[2]),
        voxel_um=working_voxel_um * (1, stride, stride),
        origin_um=grid.to_stack(np.array([0, FIRST_CENTRE, FIRST_CENTRE])) * stack_voxel_um,
    )
