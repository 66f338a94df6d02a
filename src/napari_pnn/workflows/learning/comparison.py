"""A fair test of a taught model: which images to hold back, and what they say."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from napari_pnn.detector.scoring import Figures, figures, pooled
from napari_pnn.workflows.learning.matching import ENOUGH_LABELS, Marks, pair
from napari_pnn.workflows.learning.reviewed_images import Lesson, Target
from napari_pnn.workflows.spines.days.sites import site_of

_HELD_BACK_SHARE = 0.25
_LEAST_TAUGHT_SHARE = 1 / 3
_CHANCE = 0.1


@dataclass(frozen=True)
class Split:
    taught: list[Lesson]
    held_back: list[Lesson]
    """Empty where there are too few complete labels to test on."""
    is_by_animal: bool = False


@dataclass(frozen=True)
class Comparison:
    """Both models where the held-back labels are complete, each at its own threshold."""

    old: Figures
    new: Figures
    images: int
    labels: int
    is_by_animal: bool
    mended: int
    """Misses and false alarms that only the old model has."""
    introduced: int

    @property
    def is_better(self) -> bool:
        """A higher F1, and more errors mended than tossing a coin for each would explain."""
        by_chance = bdtr(self.introduced, self.mended + self.introduced, 0.5)
        return bool(self.new.f1 > self.old.f1 and by_chance <= _CHANCE)


def split(lessons: Sequence[Lesson], seen: Collection[str]) -> Split:
    """Hold back whole animals if possible, or else whole places; never what a model has `seen`."""
    if all(lesson.image.animal for lesson in lessons):
        held = _hold_back(lessons, seen, lambda lesson: (lesson.image.group, lesson.image.animal))
        if held:
            return Split([each for each in lessons if each not in held], held, is_by_animal=True)
    held = _hold_back(lessons, seen, _place)
    return Split([each for each in lessons if each not in held], held)


def compare(
    pairs: Sequence[tuple[Marks, Marks]],
    thresholds: tuple[float, float],
    target: Target,
    is_by_animal: bool,
) -> Comparison:
    """`pairs` holds the old and the new model's marks on each held-back image."""
    old, new = (
        pooled([marks.where_complete for marks in side]) for side in zip(*pairs, strict=True)
    )
    mended, introduced = np.sum([_unshared_errors(each, thresholds, target) for each in pairs], 0)
    return Comparison(
        figures(old, thresholds[0]),
        figures(new, thresholds[1]),
        images=len(pairs),
        labels=new.labels,
        is_by_animal=is_by_animal,
        mended=int(mended),
        introduced=int(introduced),
    )


def _place(lesson: Lesson) -> Hashable:
    """The same spines on another day, or at another time, would only test a model's memory."""
    return site_of(lesson.image) or (lesson.image.fingerprint, lesson.image.series)


def _hold_back(
    lessons: Sequence[Lesson], seen: Collection[str], unit_of: Callable[[Lesson], Hashable]
) -> list[Lesson]:
    units = defaultdict(list)
    for lesson in lessons:
        units[unit_of(lesson)].append(lesson)
    usable = [
        unit
        for unit in units.values()
        if _complete_labels(unit) and not any(lesson.key in seen for lesson in unit)
    ]
    total = _accepted(lessons)
    # Small units go first, which tests on many and leaves the most to learn from.
    # If they do not add up to enough, larger ones still may.
    usable.sort(key=_accepted)
    for first in range(len(usable)):
        held: list[Lesson] = []
        for unit in usable[first:]:
            is_enough = _complete_labels(held) >= max(ENOUGH_LABELS, _HELD_BACK_SHARE * total)
            if is_enough or total - _accepted(held + unit) < _LEAST_TAUGHT_SHARE * total:
                break
            held += unit
        if _complete_labels(held) >= ENOUGH_LABELS:
            return held
    return []


def _accepted(lessons: Sequence[Lesson]) -> int:
    return sum(len(lesson.accepted) for lesson in lessons)


def _complete_labels(lessons: Sequence[Lesson]) -> int:
    return sum(lesson.complete_labels for lesson in lessons)


def _unshared_errors(
    both: tuple[Marks, Marks], thresholds: tuple[float, float], target: Target
) -> tuple[int, int]:
    """How many errors only the first model makes, and how many only the second."""
    lesson = both[0].lesson
    counts = lesson.is_complete_at(lesson.accepted)
    missed, alarms = [], []
    for marks, threshold in zip(both, thresholds, strict=True):
        missed.append(counts & ~marks.is_found(threshold))
        wrong = marks.false_alarms(threshold)
        alarms.append(wrong[lesson.is_complete_at(wrong)])
    twins = pair(alarms[0], np.zeros(len(alarms[0])), alarms[1], lesson.image, target)
    shared = (missed[0] & missed[1]).sum() + (twins >= 0).sum()
    return missed[0].sum() + len(alarms[0]) - shared, missed[1].sum() + len(alarms[1]) - shared
