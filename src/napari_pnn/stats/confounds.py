"""Whether something that is not biology is confounded with group, judged by animal."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from napari_pnn.stats import ALPHA
from napari_pnn.stats.groups import animal_means, compare_means, group_names, named
from napari_pnn.stats.labellings import labellings, p_value
from napari_pnn.stats.measures import ANIMAL

_LABELLINGS = 2000
_LOPSIDED = 0.6
"""The share of a group that would have to change category for the two groups to match."""


@dataclass(frozen=True)
class Imbalance:
    groups: tuple[str, str]
    means: tuple[float, float] | None = None


def measure_imbalances(items: pd.DataFrame, column: str, tolerance: float) -> list[Imbalance]:
    """Pairs of groups whose means differ by more than that share, and not by chance.

    A test misses much with few animals, so it also counts that the groups do not overlap.
    """
    means = animal_means(items, [column]).dropna()
    found = []
    for first, second in combinations(group_names(means), 2):
        a, b = (means.loc[means["group"] == name, column].to_numpy() for name in (first, second))
        if abs(a.mean() - b.mean()) > tolerance * max(abs(a.mean()), abs(b.mean())):
            test, are_apart = compare_means(a, b), a.max() < b.min() or b.max() < a.min()
            if are_apart or test.p < ALPHA or test.p_permutation < ALPHA:
                found.append(Imbalance((first, second), (a.mean(), b.mean())))
    return found


def category_imbalances(items: pd.DataFrame, column: str) -> list[Imbalance]:
    """Pairs of groups whose animals are spread unevenly over categories, such as batches."""
    items = named(items)
    items = items[items[column].fillna("") != ""]
    shares = pd.crosstab([items[name] for name in ANIMAL], items[column], normalize="index")
    found = []
    for first, second in combinations(group_names(items), 2):
        a, b = (shares.loc[name].to_numpy() for name in (first, second))
        pooled = np.vstack([a, b])
        if (pooled > 0).sum(axis=0).max() == 1:
            continue  # Each animal is its own batch, which the test by animal allows for.
        shuffles = labellings(np.arange(len(pooled)) >= len(a), _LABELLINGS)
        distances = np.abs((shuffles / len(b) - ~shuffles / len(a)) @ pooled).sum(axis=1) / 2
        if distances[0] >= _LOPSIDED or p_value(distances) < ALPHA:
            found.append(Imbalance((first, second)))
    return found
