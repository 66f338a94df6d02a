"""The choices for classifying animals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from napari_pnn.errors import InputError

HEADLINE_SIZE = 3
"""The number of patterns whose accuracy is the study's. It is fixed, so that nobody picks it."""
MOST_PATTERNS, MOST_REPEATS = 500, 100


@dataclass(frozen=True)
class ClassifierSettings:
    """The paper's own way is `bag_of_counts=True, balanced_classes=False`, without the test."""

    vocabulary_sizes: Sequence[int] = (2, 3, 4, 5)
    further_sizes: Sequence[int] = (2, 3, 4, 5, 10, 20, 50, 100)  # for groups beyond the pair
    classifier_repeats: int = 10
    bag_of_counts: bool = False
    balanced_classes: bool = True
    permutation_test: bool = True

    def __post_init__(self) -> None:
        for name in ("vocabulary_sizes", "further_sizes"):
            object.__setattr__(self, name, checked_sizes(getattr(self, name)))
        if not 1 <= self.classifier_repeats <= MOST_REPEATS:
            raise InputError(f"The number of repeats must be from 1 to {MOST_REPEATS}.")


def checked_sizes(sizes: Iterable[int]) -> tuple[int, ...]:
    """In order, and always with the headline's among them."""
    ordered = tuple(sorted({*sizes, HEADLINE_SIZE}))
    if ordered[0] < 2 or ordered[-1] > MOST_PATTERNS:
        raise InputError(f"Numbers of patterns must be from 2 to {MOST_PATTERNS}.")
    return ordered
