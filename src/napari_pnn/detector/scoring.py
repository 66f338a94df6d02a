"""The one scorer: which detections found a label, and the figures that follow from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Reach:
    """How near to its label a detection must be. The next plane is always in reach."""

    radius_um: float
    depth_um: float


SPINE_REACH = Reach(0.8, 2.0)


@dataclass(frozen=True, eq=False)
class Labels:
    """What people decided on one image, as (n, 3) rows of z, y, x in pixels."""

    accepted: np.ndarray
    rejected: np.ndarray
    doubtful: np.ndarray
    """Neither right nor wrong to find."""
    voxel_um: np.ndarray
    is_complete_at: Callable[[np.ndarray], np.ndarray]
    """For such rows, whether every target there is labelled. Elsewhere, unlabelled is unknown."""


@dataclass(frozen=True)
class Outcomes:
    """What became of each detection, in one image or many."""

    scores: np.ndarray
    errors_um: np.ndarray
    """The distance in the plane to the label that it found; NaN for a false alarm."""
    labels: int


@dataclass(frozen=True)
class Figures:
    precision: float
    recall: float
    f1: float
    ap: float
    """Average precision, over every detection whatever the threshold."""
    error_um: float
    """The root mean square distance in the plane from hits to their labels; NaN without hits."""


@dataclass(frozen=True)
class Curve:
    """The figures at each distinct score, from the highest down."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


def match(
    found_um: np.ndarray,
    scores: np.ndarray,
    labels_um: np.ndarray,
    radius_um: float,
    radius_z_um: float,
) -> np.ndarray:
    """For each (z, y, x) detection, the number of the label that it takes, or -1.

    The best score chooses first, and takes the free label in reach that is nearest in the plane.
    """
    taken_by = np.full(len(found_um), -1)
    free = np.ones(len(labels_um), bool)
    within_reach = KDTree(labels_um[:, 1:]).query_ball_point(found_um[:, 1:], radius_um)
    for detection in np.argsort(-scores, kind="stable"):
        near = np.sort(np.array(within_reach[detection], int))
        away = labels_um[near] - found_um[detection]
        usable = free[near] & (np.abs(away[:, 0]) <= radius_z_um)
        if usable.any():
            label = near[usable][np.hypot(*away[usable, 1:].T).argmin()]
            taken_by[detection], free[label] = label, False
    return taken_by


def pair(
    zyx: np.ndarray, scores: np.ndarray, others: np.ndarray, voxel_um: np.ndarray, reach: Reach
) -> np.ndarray:
    """As `match`, for positions in pixels."""
    depth_um = max(reach.depth_um, voxel_um[0]) + 1e-6
    return match(zyx * voxel_um, scores, others * voxel_um, reach.radius_um, depth_um)


class Matching:
    """A model's detections on one image, whatever their scores: right, wrong or unknown."""

    def __init__(self, zyx: np.ndarray, scores: np.ndarray, labels: Labels, reach: Reach) -> None:
        self.zyx, self.scores, self.labels = zyx, scores, labels
        self._label = pair(zyx, scores, labels.accepted, labels.voxel_um, reach)
        self._is_hit = hit = self._label >= 0

        def is_spare_on(points: np.ndarray) -> np.ndarray:
            on = np.zeros(len(zyx), bool)
            on[~hit] = pair(zyx[~hit], scores[~hit], points, labels.voxel_um, reach) >= 0
            return on

        # A hit is where its label is, so that no pair is split by the edge of a region.
        places = zyx.astype(float)
        places[hit] = labels.accepted[self._label[hit]]
        apart_um = np.hypot(*((zyx - places) * labels.voxel_um)[:, 1:].T)
        self._errors_um = np.where(hit, apart_um, np.nan)
        self._in_complete_part = labels.is_complete_at(places) & ~is_spare_on(labels.doubtful)
        self._is_known = hit | self._in_complete_part | is_spare_on(labels.rejected)

    @property
    def where_complete(self) -> Outcomes:
        """Hits elsewhere are left out as well: counting them would flatter precision."""
        labels = self.labels.is_complete_at(self.labels.accepted).sum()
        return self._outcomes(self._in_complete_part, int(labels))

    @property
    def where_known(self) -> Outcomes:
        """Good for recall and position error, but for precision only if labels are complete."""
        return self._outcomes(self._is_known, len(self.labels.accepted))

    def is_found(self, threshold: float) -> np.ndarray:
        """For each accepted point."""
        return np.isin(np.arange(len(self.labels.accepted)), self._label[self.scores >= threshold])

    def misses(self, threshold: float) -> np.ndarray:
        return self.labels.accepted[~self.is_found(threshold)]

    def false_alarms(self, threshold: float) -> np.ndarray:
        return self.zyx[self._is_known & ~self._is_hit & (self.scores >= threshold)]

    def _outcomes(self, chosen: np.ndarray, labels: int) -> Outcomes:
        return Outcomes(self.scores[chosen], self._errors_um[chosen], labels)


def pooled(outcomes: Sequence[Outcomes]) -> Outcomes:
    return Outcomes(
        np.concatenate([[], *(each.scores for each in outcomes)]),
        np.concatenate([[], *(each.errors_um for each in outcomes)]),
        sum(each.labels for each in outcomes),
    )


def figures(outcomes: Outcomes, threshold: float) -> Figures:
    errors = outcomes.errors_um[outcomes.scores >= threshold]
    hits = errors[~np.isnan(errors)]
    curve = precision_recall(outcomes)
    return Figures(
        precision=len(hits) / max(len(errors), 1),
        recall=len(hits) / max(outcomes.labels, 1),
        f1=2 * len(hits) / max(len(errors) + outcomes.labels, 1),
        ap=float(curve.precision @ np.diff(curve.recall, prepend=0)),
        error_um=float(np.sqrt(np.mean(hits**2))) if len(hits) else np.nan,
    )


def precision_recall(outcomes: Outcomes) -> Curve:
    thresholds = np.unique(outcomes.scores)[::-1]
    kept, hits = _counts(outcomes, thresholds)
    return Curve(thresholds, hits / kept, hits / max(outcomes.labels, 1))


def best_threshold(*sets: Outcomes) -> float:
    """The threshold, in hundredths, with the best mean F1 over the sets; the middle one of ties."""
    thresholds = np.arange(2, 99) / 100
    total = np.zeros(len(thresholds))
    for outcomes in sets:
        kept, hits = _counts(outcomes, thresholds)
        total += 2 * hits / np.maximum(kept + outcomes.labels, 1)
    best = thresholds[total == total.max()]
    return float(best[len(best) // 2])


def _counts(outcomes: Outcomes, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many detections, and how many hits, reach each threshold."""

    def reaching(scores: np.ndarray) -> np.ndarray:
        return len(scores) - np.searchsorted(np.sort(scores), thresholds)

    return reaching(outcomes.scores), reaching(outcomes.scores[~np.isnan(outcomes.errors_um)])
