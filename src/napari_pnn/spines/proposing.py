"""Finding all the dendrites of a stack, each as one unbranched path.

What is bright and thin is cut out of the stack. In each piece, the path between its two
farthest ends comes first, and then ever shorter branches, until only spines are left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from napari_pnn.spines.centrelines import STEP_UM, WEIGHTS_APART, is_near, resample, runs_of
from napari_pnn.spines.junctions import straighten
from napari_pnn.spines.tracing import as_nodes, centred, cost_of
from napari_pnn.spines.volumes import Volume

SHORTEST_UM = 7.0
_MOST_VOXELS = 30_000_000
_WIDEST_UM = 5.0
_DIMMEST_VOXEL = 0.2
_DIMMEST_DENDRITE = 0.3
_TIMES_THE_NOISE = 5.0
_SAME_WITHIN_UM = 1.2


def propose(
    stack: np.ndarray, voxel_um: np.ndarray, known: Sequence[np.ndarray] = ()
) -> list[np.ndarray]:
    """Centrelines in pixels, longest first. Stretches that the `known` paths cover are left out."""
    volume = _thin_structures(Volume.of(stack, voxel_um, most_voxels=_MOST_VOXELS))
    pieces, _ = ndimage.label(volume.values > _lowest_signal(volume), np.ones((3, 3, 3)))
    found = [
        centred(volume, path)
        for voxels in ndimage.value_indices(pieces, ignore_value=0).values()
        for path in _paths_through(volume, np.column_stack(voxels))
    ]
    brightness = [np.median(volume.at(path)) for path in found]
    # Axons are far dimmer than dendrites.
    shafts = compress(found, np.array(brightness) >= _DIMMEST_DENDRITE * max(brightness, default=0))
    distinct: list[np.ndarray] = []
    for path in shafts:
        distinct += _apart_from(distinct, resample(path, STEP_UM))
    covered = [resample(path * voxel_um, STEP_UM) for path in known]
    new = [piece for path in straighten(distinct) for piece in _apart_from(covered, path)]
    long = [path for path in new if len(path) * STEP_UM >= SHORTEST_UM]
    return [as_nodes(path, stack.shape, voxel_um) for path in sorted(long, key=len, reverse=True)]


def _thin_structures(volume: Volume) -> Volume:
    """Without background and cell bodies, and scaled so that the brightest shaft is about 1."""
    side = 2 * max(1, round(_WIDEST_UM / 2 / volume.voxel_um[2])) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    thin = np.array([cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, disc) for plane in volume.values])
    thin -= np.median(thin)
    # The brightest 25 µm² in view: more than a speck, and less than any dendrite.
    brightest = np.sort(thin.max(axis=0), axis=None)[-round(25 / volume.voxel_um[2] ** 2) - 1 :]
    return replace(volume, values=thin / (np.median(brightest) or 1))


def _lowest_signal(volume: Volume) -> float:
    noise = 1.48 * np.median(np.abs(volume.values))
    return max(_DIMMEST_VOXEL, _TIMES_THE_NOISE * float(noise))


def _paths_through(volume: Volume, voxels: np.ndarray) -> Iterator[np.ndarray]:
    places = volume.place(voxels)
    if np.linalg.norm(np.ptp(places[:, 1:], axis=0)) < SHORTEST_UM:
        return
    pairs = KDTree(voxels).query_pairs(1, p=np.inf, output_type="ndarray").T
    steps = places[pairs[0]] - places[pairs[1]]
    brightness = volume.values[tuple(voxels.T)]
    costs = cost_of(brightness)[pairs].mean(axis=0) * np.linalg.norm(steps, axis=1)

    def search(graph: csr_array, starts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return dijkstra(graph, False, starts, min_only=True, return_predecessors=True)[:2]

    lengths = np.linalg.norm(steps * WEIGHTS_APART, axis=1)
    by_length, by_cost = (csr_array((w, pairs), (len(voxels),) * 2) for w in (lengths, costs))
    root = int(search(by_length, [int(brightness.argmax())])[0].argmax())
    _, towards_root = search(by_cost, [root])
    tree = {root}
    while (away := search(by_length, list(tree))[0]).max() >= SHORTEST_UM:
        branch = [int(away.argmax())]
        while branch[-1] not in tree:
            branch.append(int(towards_root[branch[-1]]))
        tree.update(branch)
        # The farthest voxel lies in the glow around an end, or on a spine beside it.
        solid = np.flatnonzero(brightness[branch] >= 0.7 * np.median(brightness[branch]))
        if solid[-1] > solid[0]:
            yield places[branch[solid[0] : solid[-1] + 1]]


def _apart_from(others: Sequence[np.ndarray], path: np.ndarray) -> list[np.ndarray]:
    return [path[run] for run in runs_of(~is_near(path, others, _SAME_WITHIN_UM))]
