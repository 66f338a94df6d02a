"""A dendrite's centreline: its length, and where along it each spine sits. All in µm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

STEP_UM = 0.1
NO_DENDRITE = -1
# Depth is known far less well than place in the plane, so it is smoothed more and counts less.
_SMOOTHING_UM = (1.5, 0.5, 0.5)
_WEIGHTS_ALONG = np.array([0.25, 1, 1])
WEIGHTS_APART = np.array([0.6, 1, 1])
_SHARED_UM = 0.8
_FLATTENED = np.array([0.22, 1, 1])  # so that 6 µm in depth is still shared
_LONGEST_CROSSING_UM = 4.0


def distances_along(path: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])


def resample(path: np.ndarray, step: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Evenly spaced points from the path's first to its last."""
    along = distances_along(path * weights)
    even = np.linspace(0, along[-1], max(2, round(along[-1] / step) + 1))
    return np.column_stack([np.interp(even, along, axis) for axis in path.T])


def steady(path: np.ndarray) -> np.ndarray:
    """The path without the jitter between planes and pixels that would add to its length."""
    even = resample(path, STEP_UM, _WEIGHTS_ALONG)
    margin = round(4 * max(_SMOOTHING_UM) / STEP_UM)
    # Mirrored through its ends, the path keeps them, and its direction there.
    padded = np.pad(even, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    axes = [
        ndimage.gaussian_filter1d(axis, sigma / STEP_UM)
        for axis, sigma in zip(padded.T, _SMOOTHING_UM, strict=True)
    ]
    return resample(np.column_stack(axes)[margin:-margin], STEP_UM)


def directions(path: np.ndarray) -> np.ndarray:
    """Unit vectors in the plane, as z, y, x, along the path."""
    _, down, right = np.gradient(path, axis=0).T
    heading = np.arctan2(down, right)
    return np.column_stack([np.zeros(len(path)), np.sin(heading), np.cos(heading)])


def runs_of(mask: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def is_near(path: np.ndarray, others: Sequence[np.ndarray], within_um: float) -> np.ndarray:
    """For each point of the path, whether any of the other paths comes that close."""
    low, high = path.min(axis=0) - 2 * within_um, path.max(axis=0) + 2 * within_um
    points = np.vstack([np.empty((0, 3)), *others])
    tree = KDTree(points[((points > low) & (points < high)).all(axis=1)] * WEIGHTS_APART)
    return np.isfinite(tree.query(path * WEIGHTS_APART, distance_upper_bound=within_um)[0])


class Centreline:
    """From any path, be it traced here or drawn elsewhere with a node on every plane.

    A stretch that one of the `earlier` ones runs along too, as when two branches are traced from
    their common trunk, is not its own. It is in neither its length nor its count.
    Nor is one that runs a few µm above or below a `surer` one: that is the same shaft, blurred.
    """

    def __init__(
        self,
        path_um: np.ndarray,
        earlier: Sequence["Centreline"] = (),
        surer: Sequence["Centreline"] = (),
    ) -> None:
        self.points = steady(path_um)
        self.along_um = distances_along(self.points)
        self.directions = directions(self.points)
        self.is_own = np.ones(len(self.points), bool)
        is_shared = is_near(self.points, [line.points for line in earlier], _SHARED_UM)
        flat = [line.points * _FLATTENED for line in surer]
        for run in runs_of(is_shared | is_near(self.points * _FLATTENED, flat, _SHARED_UM)):
            self.is_own[run] = np.ptp(self.along_um[run]) < _LONGEST_CROSSING_UM
        self.length_um = float(np.diff(self.along_um)[self.is_own[1:]].sum())


@dataclass(frozen=True)
class Assignment:
    """For each point. Where it has `NO_DENDRITE`, the other values mean nothing."""

    dendrite: np.ndarray
    foot: np.ndarray
    """The index of the centreline's point that it sits beside."""


def assign(points_um: np.ndarray, centrelines: Sequence[Centreline], reach_um: float) -> Assignment:
    """Give each point to the nearest dendrite within reach.

    A point beyond a dendrite's end is not its own: it would add to the count but not the length.
    """
    count = len(points_um)
    dendrite, foot = np.full(count, NO_DENDRITE), np.zeros(count, int)
    best = np.full(count, np.inf)
    for number, line in enumerate(centrelines):
        apart, nearest = KDTree(line.points * WEIGHTS_APART).query(
            points_um * WEIGHTS_APART, distance_upper_bound=reach_um
        )
        nearer = np.flatnonzero(apart < best)
        at = nearest[nearer]
        ahead = ((points_um[nearer] - line.points[at]) * line.directions[at]).sum(axis=1)
        beyond = ((at == 0) & (ahead < -STEP_UM)) | (
            (at == len(line.points) - 1) & (ahead > STEP_UM)
        )
        won = nearer[~beyond & line.is_own[at]]
        dendrite[won], foot[won], best[won] = number, nearest[won], apart[won]
    return Assignment(dendrite, foot)
