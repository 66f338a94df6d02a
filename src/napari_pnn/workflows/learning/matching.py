"""Marking a model's detections right, wrong or unknown against what people decided."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_pnn.detector.scoring import Outcomes, best_threshold, match, pooled
from napari_pnn.detector.slabs import plane_spacing
from napari_pnn.study.records import Image
from napari_pnn.workflows.learning.reviewed_images import Lesson, Target
from napari_pnn.workflows.points.detection import LOWEST_SCORE

if TYPE_CHECKING:
    from napari_pnn.detector.model import Model

ENOUGH_LABELS = 20
"""Fewer points than this, where labels are complete, say too little about a model."""
_FLOOR = 0.02  # Where the precision-recall curve ends.
_ENOUGH_REJECTED = 5
_RECALL_WITHOUT_COUNTER_EXAMPLES = 0.85


@dataclass(frozen=True, eq=False)
class Marks:
    """One model on one image. The arrays have a row for each detection, whatever its score."""

    lesson: Lesson
    zyx: np.ndarray
    scores: np.ndarray
    label: np.ndarray
    """The row of the accepted point that it found, or -1."""
    errors_um: np.ndarray
    in_complete_part: np.ndarray
    """A hit is where its label is, so that no pair is split by the edge of a region."""
    was_rejected: np.ndarray

    @property
    def where_complete(self) -> Outcomes:
        """Hits elsewhere are left out as well: counting them would flatter precision."""
        return self._outcomes(self.in_complete_part, self.lesson.complete_labels)

    @property
    def where_decided(self) -> Outcomes:
        """Good for recall and position error, but not for precision."""
        known = self.in_complete_part | self.was_rejected | (self.label >= 0)
        return self._outcomes(known, len(self.lesson.accepted))

    def is_found(self, threshold: float) -> np.ndarray:
        """For each accepted point."""
        return np.isin(np.arange(len(self.lesson.accepted)), self.label[self.scores >= threshold])

    def misses(self, threshold: float) -> np.ndarray:
        return self.lesson.accepted[~self.is_found(threshold)]

    def false_alarms(self, threshold: float) -> np.ndarray:
        is_wrong = (self.label < 0) & (self.in_complete_part | self.was_rejected)
        return self.zyx[is_wrong & (self.scores >= threshold)]

    def _outcomes(self, chosen: np.ndarray, labels: int) -> Outcomes:
        return Outcomes(self.scores[chosen], self.errors_um[chosen], labels)


def mark_model(
    model: Model, lesson: Lesson, stack: np.ndarray, target: Target, device: str | None = None
) -> Marks:
    from napari_pnn.detector.prediction import detect

    image = lesson.image
    found = detect(model, stack, image.pixel_um, image.z_um, min_score=_FLOOR, device=device)
    return mark(found.zyx, found.scores, lesson, target)


def mark(zyx: np.ndarray, scores: np.ndarray, lesson: Lesson, target: Target) -> Marks:
    def spare_ones_on(points: np.ndarray) -> np.ndarray:
        on = np.zeros(len(zyx), bool)
        on[~hit] = pair(zyx[~hit], scores[~hit], points, lesson.image, target) >= 0
        return on

    label = pair(zyx, scores, lesson.accepted, lesson.image, target)
    hit = label >= 0
    places = zyx.astype(float)
    places[hit] = lesson.accepted[label[hit]]
    errors_um = np.where(hit, np.hypot(*(zyx - places)[:, 1:].T) * lesson.image.pixel_um, np.nan)
    counts = lesson.is_complete_at(places) & ~spare_ones_on(lesson.excluded)
    return Marks(lesson, zyx, scores, label, errors_um, counts, spare_ones_on(lesson.rejected))


def pair(
    zyx: np.ndarray, scores: np.ndarray, others: np.ndarray, image: Image, target: Target
) -> np.ndarray:
    """For each point, the row of `others` that is the same target, or -1."""
    z_um = plane_spacing(image.pixel_um, image.z_um)
    voxel = np.array([z_um, image.pixel_um, image.pixel_um])
    reach_z = max(target.radius_z_um, z_um) + 1e-6  # The next plane is always in reach.
    return match(zyx * voxel, scores, others * voxel, target.radius_um, reach_z)


def tuned_threshold(marks: Sequence[Marks]) -> float:
    """The threshold with the best F1, on the most trustworthy labels that there are enough of."""
    complete = pooled([each.where_complete for each in marks])
    decided = pooled([each.where_decided for each in marks])
    hits = decided.scores[~np.isnan(decided.errors_um)]
    if complete.labels >= min(ENOUGH_LABELS, decided.labels):
        threshold = best_threshold(complete)
    elif sum(len(each.lesson.rejected) for each in marks) >= _ENOUGH_REJECTED or not len(hits):
        threshold = best_threshold(decided)
    else:
        # With nothing known to be wrong, F1 would only ever ask for a lower threshold.
        threshold = np.floor(100 * np.quantile(hits, 1 - _RECALL_WITHOUT_COUNTER_EXAMPLES)) / 100
    return float(np.clip(threshold, LOWEST_SCORE, 0.98))
