"""Compare detections with labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree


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
