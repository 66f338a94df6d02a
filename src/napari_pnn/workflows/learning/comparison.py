"""A fair test of a fine-tuned model: which images to hold back, and what they say."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from napari_pnn.detector.scoring import (
    Figures,
    Matching,
    Reach,
    best_threshold,
    figures,
    pair,
    pooled,
)
from napari_pnn.workflows.learning.reviewed_images import ENOUGH_LABELS, ReviewedImage

_HELD_BACK_SHARE = 0.25
_LEAST_TRAINING_SHARE = 1 / 3
_CHANCE = 0.1
_ENOUGH_REJECTED = 5
_RECALL_WITHOUT_COUNTER_EXAMPLES = 0.85
_THRESHOLDS = 0.05, 0.98


@dataclass(frozen=True)
class Split:
    training: list[ReviewedImage]
    held_back: list[ReviewedImage]
    is_by_animal: bool = False
    obstacle: str = ""
    """Why nothing is held back, if that is so."""


@dataclass(frozen=True)
class Comparison:
    """Both models where the held-back labels are complete, each at its own threshold."""

    old: Figures
    new: Figures
    images: int
    labels: int
    is_by_animal: bool
    corrected: int
    """Misses and false alarms that only the old model has."""
    introduced: int

    @property
    def is_better(self) -> bool:
        """A higher F1, and more errors corrected than chance would explain, by a sign test."""
        by_chance = bdtr(self.introduced, self.corrected + self.introduced, 0.5)
        return bool(self.new.f1 > self.old.f1 and by_chance <= _CHANCE)


def split(images: Sequence[ReviewedImage], seen: Collection[str]) -> Split:
    """Hold back whole animals if possible, or else whole places; never what a model has `seen`."""
    if all(each.image.animal for each in images):
        held = _hold_back(images, seen, lambda each: (each.image.group, each.image.animal))
        if held:
            return Split([each for each in images if each not in held], held, is_by_animal=True)
    held = _hold_back(images, seen, lambda each: each.place)
    obstacle = "" if held else _obstacle(images, seen)
    return Split([each for each in images if each not in held], held, obstacle=obstacle)


def compare(
    pairs: Sequence[tuple[Matching, Matching]],
    thresholds: tuple[float, float],
    reach: Reach,
    is_by_animal: bool,
) -> Comparison:
    """`pairs` holds the old and the new model's matching on each held-back image."""
    old, new = (pooled([each.where_complete for each in side]) for side in zip(*pairs, strict=True))
    corrected, introduced = np.sum([_unshared_errors(each, thresholds, reach) for each in pairs], 0)
    return Comparison(
        figures(old, thresholds[0]),
        figures(new, thresholds[1]),
        images=len(pairs),
        labels=new.labels,
        is_by_animal=is_by_animal,
        corrected=int(corrected),
        introduced=int(introduced),
    )


def tuned_threshold(matchings: Sequence[Matching]) -> float:
    """The threshold with the best F1, on the most trustworthy labels that there are enough of."""
    complete = pooled([each.where_complete for each in matchings])
    known = pooled([each.where_known for each in matchings])
    hits = known.scores[~np.isnan(known.errors_um)]
    if complete.labels >= min(ENOUGH_LABELS, known.labels):
        threshold = best_threshold(complete)
    elif sum(len(each.labels.rejected) for each in matchings) >= _ENOUGH_REJECTED or not len(hits):
        threshold = best_threshold(known)
    else:
        # With nothing known to be wrong, F1 would only ever ask for a lower threshold.
        threshold = np.floor(100 * np.quantile(hits, 1 - _RECALL_WITHOUT_COUNTER_EXAMPLES)) / 100
    return float(np.clip(threshold, *_THRESHOLDS))


def _hold_back(
    images: Sequence[ReviewedImage],
    seen: Collection[str],
    unit_of: Callable[[ReviewedImage], Hashable],
) -> list[ReviewedImage]:
    units = defaultdict(list)
    for each in images:
        units[unit_of(each)].append(each)
    usable = [
        unit
        for unit in units.values()
        if _complete_labels(unit) and not any(each.key in seen for each in unit)
    ]
    total = _accepted(images)
    # Small units go first, which tests on many and leaves the most to learn from.
    # If they do not add up to enough, larger ones still may.
    usable.sort(key=_accepted)
    for first in range(len(usable)):
        held: list[ReviewedImage] = []
        for unit in usable[first:]:
            is_enough = _complete_labels(held) >= max(ENOUGH_LABELS, _HELD_BACK_SHARE * total)
            if is_enough or total - _accepted(held + unit) < _LEAST_TRAINING_SHARE * total:
                break
            held += unit
        if _complete_labels(held) >= ENOUGH_LABELS:
            return held
    return []


def _obstacle(images: Sequence[ReviewedImage], seen: Collection[str]) -> str:
    complete = _complete_labels(images)
    if not any(each.has_complete_part for each in images):
        return (
            "No image, dendrite or region is marked complete, so false positives cannot be counted."
        )
    if complete < ENOUGH_LABELS:
        return f"A test needs {ENOUGH_LABELS} points in complete parts, and there are {complete}."
    if len({each.place for each in images}) == 1:
        return "All labels are of one place. Review an image of another."
    known_places = {each.place for each in images if each.key in seen}
    if _complete_labels([e for e in images if e.place not in known_places]) < ENOUGH_LABELS:
        return "The model has been trained on nearly all complete parts. Complete a new image."
    return "Holding out the complete parts would leave too little to train on. Review more images."


def _accepted(images: Sequence[ReviewedImage]) -> int:
    return sum(each.accepted for each in images)


def _complete_labels(images: Sequence[ReviewedImage]) -> int:
    return sum(each.complete_labels for each in images)


def _unshared_errors(
    both: tuple[Matching, Matching], thresholds: tuple[float, float], reach: Reach
) -> tuple[int, int]:
    """How many errors only the first model makes, and how many only the second."""
    labels = both[0].labels
    counts = labels.is_complete_at(labels.accepted)
    missed, alarms = [], []
    for matching, threshold in zip(both, thresholds, strict=True):
        missed.append(counts & ~matching.is_found(threshold))
        wrong = matching.false_alarms(threshold)
        alarms.append(wrong[labels.is_complete_at(wrong)])
    twins = pair(alarms[0], np.zeros(len(alarms[0])), alarms[1], labels.voxel_um, reach)
    shared = (missed[0] & missed[1]).sum() + (twins >= 0).sum()
    return missed[0].sum() + len(alarms[0]) - shared, missed[1].sum() + len(alarms[1]) - shared
