"""Where dendrites cross or branch, a path may take the wrong way on. This puts that right."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.spines.centrelines import STEP_UM, WEIGHTS_APART, resample, runs_of

_ARM = round(2.5 / STEP_UM)
_STRAIGHT = np.cos(np.radians(40))
_WIDEST_GAP_UM = 6.0


def straighten(paths: Sequence[np.ndarray]) -> list[np.ndarray]:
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
