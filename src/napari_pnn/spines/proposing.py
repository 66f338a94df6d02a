"""From the network's map of shafts to dendrites, each an unbranched path from fork to fork.

In each connected piece of the map, the path between its two farthest ends comes first, and then
ever shorter branches. Paths are then led straight through crossings, and cut at forks.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from napari_pnn.detector.detections import ShaftMap
from napari_pnn.spines.centrelines import STEP_UM, WEIGHTS_APART, is_near, resample, runs_of
from napari_pnn.spines.tracing import centred, cost_of
from napari_pnn.spines.volumes import Volume

SHORTEST_UM = 5.0
_LOWEST_SCORE = 0.26
"""Of any stretch of a dendrite."""
_TYPICAL_SCORE = 0.35
"""That half of its length must reach."""
_BESIDE_UM = 0.8
"""A path that runs this close to a shaft's surface is the same dendrite."""
_FLATTEN = np.array([0.35, 1, 1])
"""So is one that runs several µm above or below it: that is its blur."""
_ARM = round(2.5 / STEP_UM)
"""The points over which a path's heading is taken."""
_STRAIGHT = np.cos(np.radians(40))
_WIDEST_GAP_UM = 6.0
_TO_THE_EDGE_UM = 3.5
_FORK_UM = 2.5
_SHORTEST_BETWEEN_FORKS_UM = 3.0


def propose(shafts: ShaftMap, known: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
    """Centrelines in µm, longest first. Stretches that the `known` ones cover are left out."""
    scores, radii = (
        Volume(values.astype(np.float32), shafts.voxel_um, shafts.origin_um)
        for values in (shafts.scores, shafts.radii_um)
    )

    def apart_from(others: Sequence[np.ndarray], path: np.ndarray) -> list[np.ndarray]:
        within_um = _BESIDE_UM + float(np.median(radii.at(path)))
        is_same = is_near(path * _FLATTEN, [other * _FLATTEN for other in others], within_um)
        return [path[run] for run in runs_of(~is_same)]

    pieces, _ = ndimage.label(scores.values > _LOWEST_SCORE, np.ones((3, 3, 3)))
    found = [
        resample(centred(scores, path), STEP_UM)
        for voxels in ndimage.value_indices(pieces, ignore_value=0).values()
        for path in _paths_through(scores, np.column_stack(voxels))
    ]
    distinct: list[np.ndarray] = []
    for path in sorted(found, key=lambda path: -scores.at(path).sum()):
        distinct += apart_from(distinct, path)
    whole = [
        _out_to_the_edge(path, scores)
        for path in _straightened(distinct)
        if len(path) * STEP_UM >= SHORTEST_UM and np.median(scores.at(path)) >= _TYPICAL_SCORE
    ]
    covered = [resample(path, STEP_UM) for path in known]
    new = [
        piece
        for path in _cut_at_forks(whole)
        for piece in apart_from(covered, path)
        if len(piece) == len(path) or len(piece) * STEP_UM >= SHORTEST_UM
    ]
    return sorted(new, key=len, reverse=True)


def _paths_through(scores: Volume, voxels: np.ndarray) -> Iterator[np.ndarray]:
    places = scores.place(voxels)
    if np.linalg.norm(np.ptp(places[:, 1:], axis=0)) < SHORTEST_UM:
        return
    pairs = KDTree(voxels).query_pairs(1, p=np.inf, output_type="ndarray").T
    steps = places[pairs[0]] - places[pairs[1]]
    score = scores.values[tuple(voxels.T)]
    costs = cost_of(score)[pairs].mean(axis=0) * np.linalg.norm(steps, axis=1)

    def search(graph: csr_array, starts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return dijkstra(graph, False, starts, min_only=True, return_predecessors=True)[:2]

    lengths = np.linalg.norm(steps * WEIGHTS_APART, axis=1)
    by_length, by_cost = (csr_array((w, pairs), (len(voxels),) * 2) for w in (lengths, costs))
    root = int(search(by_length, [int(score.argmax())])[0].argmax())
    _, towards_root = search(by_cost, [root])
    tree = {root}
    while (away := search(by_length, list(tree))[0]).max() >= SHORTEST_UM:
        branch = [int(away.argmax())]
        while branch[-1] not in tree:
            branch.append(int(towards_root[branch[-1]]))
        tree.update(branch)
        # The farthest voxel lies in the fringe around an end.
        solid = np.flatnonzero(score[branch] >= 0.7 * np.median(score[branch]))
        if solid[-1] > solid[0]:
            yield places[branch[solid[0] : solid[-1] + 1]]


def _out_to_the_edge(path: np.ndarray, scores: Volume) -> np.ndarray:
    """The map fades towards the image's edge, where a dendrite that heads for it does not end."""
    low = scores.origin_um[1:] - scores.voxel_um[1:] / 2
    high = low + scores.voxel_um[1:] * scores.values.shape[1:]
    for _ in range(2):
        path = path[::-1]
        ahead = path[-1] + np.outer(
            np.arange(STEP_UM, _TO_THE_EDGE_UM, STEP_UM), [0, *_heading(path[-1] - path[-_ARM])]
        )
        is_inside = ((ahead[:, 1:] > low) & (ahead[:, 1:] < high)).all(axis=1)
        if not is_inside.all():
            path = np.vstack([path, ahead[is_inside]])
    return path


def _cut_at_forks(paths: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """A fork is where one path ends on another. The branch is led up to it."""
    trees = [KDTree(path * WEIGHTS_APART) for path in paths]
    forks: list[set[int]] = [set() for _ in paths]
    led_to: list[list[np.ndarray]] = [[np.empty((0, 3))] * 2 for _ in paths]
    tips = np.array([path[[0, -1]] for path in paths]).reshape(-1, 3) * WEIGHTS_APART
    for trunk, tree in enumerate(trees):
        apart, places = tree.query(tips, distance_upper_bound=_FORK_UM)
        for tip in np.flatnonzero(np.isfinite(apart)):
            branch, end = divmod(int(tip), 2)
            if branch != trunk and _ARM < places[tip] < tree.n - _ARM:
                forks[trunk].add(int(places[tip]))
                led_to[branch][end] = paths[trunk][places[tip]]
    least = _SHORTEST_BETWEEN_FORKS_UM / STEP_UM
    for path, own, (before, after) in zip(paths, forks, led_to, strict=True):
        start = 0
        for fork in sorted(own):
            if fork - start >= least and len(path) - fork >= least:
                yield resample(np.vstack([before, path[start : fork + 1]]), STEP_UM)
                start, before = fork, np.empty((0, 3))
        yield resample(np.vstack([before, path[start:], after]), STEP_UM)


def _straightened(paths: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Cut the paths (µm, a point every step) at sharp corners, and join ends that line up."""
    pieces = [piece for path in paths for piece in _cut_at_corners(path) if len(piece) > _ARM]
    # Piece n has the ends 2n, its first point, and 2n + 1.
    partner = _pair_ends([way for piece in pieces for way in (piece, piece[::-1])])
    joined, used = [], set()
    # Chains start from a free end; only a ring has none.
    for end in sorted(range(2 * len(pieces)), key=partner.__contains__):
        chain = []
        while end // 2 not in used:
            used.add(end // 2)
            chain.append(pieces[end // 2][:: -1 if end % 2 else 1])
            end = partner.get(end ^ 1, end)
        if chain:
            joined.append(resample(np.vstack(chain), STEP_UM))
    return joined


def _cut_at_corners(path: np.ndarray) -> list[np.ndarray]:
    arms = _heading(path[_ARM:] - path[:-_ARM])
    is_straight = np.ones(len(path), bool)
    is_straight[_ARM:-_ARM] = (arms[_ARM:] * arms[:-_ARM]).sum(axis=1) > _STRAIGHT
    return [path[run] for run in runs_of(is_straight)]


def _pair_ends(ways: Sequence[np.ndarray]) -> dict[int, int]:
    """`ways` are the pieces as seen from each end. The straightest continuations go first."""
    tips = np.array([way[0] for way in ways]).reshape(-1, 3)
    outward = _heading(tips - np.array([way[_ARM] for way in ways]).reshape(-1, 3))
    candidates = []
    for one, other in KDTree(tips * WEIGHTS_APART).query_pairs(_WIDEST_GAP_UM):
        # From an arm's length behind each tip, as the tips themselves may overlap.
        across = _heading(ways[other][_ARM] - ways[one][_ARM])
        fit = min(across @ outward[one], -across @ outward[other], -outward[one] @ outward[other])
        if fit > _STRAIGHT and (tips[other] - tips[one])[1:] @ across > 0:
            candidates.append((-fit, one, other))
    partner: dict[int, int] = {}
    for _, one, other in sorted(candidates):
        if one not in partner and other not in partner:
            partner |= {one: other, other: one}
    return partner


def _heading(vectors: np.ndarray) -> np.ndarray:
    level = vectors[..., 1:]
    return level / (np.linalg.norm(level, axis=-1, keepdims=True) + 1e-9)
