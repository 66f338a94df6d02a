"""Branch order and distance from the soma, for dendrites that were traced one stretch at a time."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_pnn.spines.centrelines import WEIGHTS_APART, Centreline

SOMA_REACH_UM = 15.0
"""A dendrite that begins this near the soma's centre, and on no other dendrite, is of order 1."""
JOIN_UM = 3.0
"""A dendrite that begins this near another one grows from it."""


@dataclass(frozen=True)
class Branch:
    order: int
    """1 from the soma to the first fork, and one more after each fork. At the stretch's middle."""
    distance_um: np.ndarray
    """From the soma's centre along the dendrites, for each point of the centreline."""


@dataclass(frozen=True, order=True)
class _Start:
    """Where a dendrite begins: on the soma, or on a point of its parent."""

    gap_um: float
    line: int
    point: int
    parent: int = -1
    parent_point: int = 0


def branches(lines: Sequence[Centreline], somata_um: np.ndarray) -> list[Branch | None]:
    """For each centreline. None where the tracing does not lead from it to a soma."""
    starts = _grow_trees(lines, somata_um)
    distances: dict[int, np.ndarray] = {}
    orders: dict[int, np.ndarray] = {}
    for start in starts:  # parents come before their children
        line = lines[start.line]
        along = np.abs(line.along_um - line.along_um[start.point])
        distance, order = start.gap_um, 1
        if start.parent >= 0:
            distance += distances[start.parent][start.parent_point]
            order = orders[start.parent][start.parent_point]
        distances[start.line] = distance + along
        forks = _forks(along, [one.parent_point for one in starts if one.parent == start.line])
        orders[start.line] = order + np.searchsorted(forks, along + JOIN_UM, "right")
    return [
        Branch(int(np.median(orders[n][line.is_own | ~line.is_own.any()])), distances[n])
        if n in orders
        else None
        for n, line in enumerate(lines)
    ]


def _forks(along: np.ndarray, children_at: list[int]) -> list[float]:
    """How far along a dendrite it forks. A single child at its end only continues it."""
    places = sorted(along[children_at])
    at_end = [place for place in places if place > along.max() - JOIN_UM]
    if len(at_end) == 1:
        places.pop()
    return [place for n, place in enumerate(places) if not n or place - places[n - 1] > JOIN_UM]


def _grow_trees(lines: Sequence[Centreline], somata_um: np.ndarray) -> list[_Start]:
    """Always the narrowest gap next, so that a branch near the soma still finds its parent."""
    ends = {
        n: np.flatnonzero(line.is_own)[[0, -1]] for n, line in enumerate(lines) if line.is_own.any()
    }
    waiting = [
        _Start(gap, n, int(end))
        for n in ends
        for end in ends[n]
        for soma in somata_um
        if (gap := float(np.linalg.norm(lines[n].points[end] - soma))) <= SOMA_REACH_UM
    ]
    heapq.heapify(waiting)
    starts = []
    while waiting:
        start = heapq.heappop(waiting)
        if ends.pop(start.line, None) is None:
            continue
        starts.append(start)
        parent = lines[start.line].points
        for n in ends:
            for end in ends[n]:
                gaps = np.linalg.norm((parent - lines[n].points[end]) * WEIGHTS_APART, axis=1)
                if gaps.min() <= JOIN_UM:
                    joint = _Start(float(gaps.min()), n, int(end), start.line, int(gaps.argmin()))
                    heapq.heappush(waiting, joint)
    return starts
