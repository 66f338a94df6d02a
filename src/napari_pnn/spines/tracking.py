"""Which of today's spines are yesterday's, and what follows from that."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

GATE_UM = 2.0
# Light is about three times as blurred along z, so a point's depth says that much less.
_WEIGHTS = np.array([1 / 3, 1, 1])

Pair = tuple[int, int]
"""A row of the earlier day's points, and one of the later day's."""


def link(
    earlier_um: np.ndarray,
    later_um: np.ndarray,
    gate_um: float = GATE_UM,
    *,
    joined: Sequence[Pair] = (),
    parted: Sequence[Pair] = (),
) -> list[Pair]:
    """Pair registered points one to one, so that their squared distances add up to the least.

    No pair is farther apart than the gate, except those that a person has `joined`.
    """
    gain = gate_um**2 - cdist(earlier_um * _WEIGHTS, later_um * _WEIGHTS, "sqeuclidean")
    for earlier, later in parted:
        gain[earlier, later] = 0
    for earlier, later in joined:
        gain[earlier, :] = gain[:, later] = 0
    rows, columns = linear_sum_assignment(np.maximum(gain, 0), maximize=True)
    kept = gain[rows, columns] > 0
    return sorted([*zip(rows[kept].tolist(), columns[kept].tolist(), strict=True), *joined])


def number_tracks(counts: Sequence[int], links: Sequence[Sequence[Pair]]) -> list[list[int]]:
    """For each day's points, a number from 1 that a spine keeps for as long as it is linked."""
    fresh = count(1)
    tracks: list[list[int]] = []
    for points, pairs in zip(counts, [[], *links], strict=True):
        inherited = {later: tracks[-1][earlier] for earlier, later in pairs}
        tracks.append([inherited.get(row) or next(fresh) for row in range(points)])
    return tracks
