"""Comparing groups with the animal as the unit.

Items of one animal resemble each other, so a test on pooled items finds differences that are not
there. Everything here is computed from animal means. An animal is known by group and name.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy import stats

from napari_pnn.stats import ALPHA
from napari_pnn.stats.labellings import labellings, p_value, sign_flips
from napari_pnn.stats.measures import ANIMAL

MOST_LABELLINGS = 50_000
"""Permutation tests are exact up to here, which takes in 9 animals against 9."""
_NO_VARIATION = "no variation between animals, so no interval"


@dataclass(frozen=True)
class Comparison:
    """The second group against the first. What cannot be computed is NaN, and `note` says why."""

    animals_a: int
    animals_b: int
    mean_a: float = np.nan
    mean_b: float = np.nan
    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan
    p_permutation: float = np.nan
    smallest_p: float = np.nan
    note: str = ""


def named(items: pd.DataFrame) -> pd.DataFrame:
    """The rows that have both an animal and a group."""
    return items[(items[ANIMAL].fillna("") != "").all(axis=1)]


def group_names(items: pd.DataFrame) -> list[str]:
    return natsorted(named(items)["group"].unique())


def animal_means(items: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """A row an animal: group, animal, its number of `items` and the mean of each measure."""
    numbers = named(items).astype(dict.fromkeys(measures, float))
    animals = numbers.groupby(ANIMAL)
    means = animals[list(measures)].mean()
    means.insert(0, "items", animals.size())
    return means.loc[natsorted(means.index)].reset_index()


def compare_means(a: np.ndarray, b: np.ndarray, seed: int = 0) -> Comparison:
    """Welch's test with its 95% interval, and a two-sided permutation test of the difference."""
    a, b = a[np.isfinite(a)], b[np.isfinite(b)]
    means = [float(values.mean()) if len(values) else np.nan for values in (a, b)]
    difference = means[1] - means[0]
    known = (len(a), len(b), means[0], means[1], difference)
    if min(len(a), len(b)) < 2:
        return Comparison(*known, note="too few animals: a test needs at least 2 in each group")
    pooled = np.concatenate([a, b])
    shuffles = labellings(np.arange(len(pooled)) >= len(a), MOST_LABELLINGS, seed)
    # For a fixed total, the second group's centred sum is proportional to the difference.
    permutation = p_value(np.abs(shuffles @ (pooled - pooled.mean()))), 1 / len(shuffles)
    if max(np.ptp(a), np.ptp(b)) <= 1e-12 * np.abs(pooled).max():
        return Comparison(*known, np.nan, np.nan, np.nan, *permutation, _NO_VARIATION)
    squared_errors = np.array([values.var(ddof=1) / len(values) for values in (a, b)])
    freedom = squared_errors.sum() ** 2 / (squared_errors**2 @ (1 / (len(a) - 1), 1 / (len(b) - 1)))
    t = stats.t(freedom, scale=np.sqrt(squared_errors.sum()))
    low, high = difference + np.array(t.interval(1 - ALPHA))
    return Comparison(*known, low, high, 2 * t.sf(abs(difference)), *permutation)


def compare_pairs(a: np.ndarray, b: np.ndarray, seed: int = 0) -> Comparison:
    """The paired t-test, and a permutation test that swaps values within animals."""
    has_both = np.isfinite(a) & np.isfinite(b)
    a, b = a[has_both], b[has_both]
    means = [float(values.mean()) if len(values) else np.nan for values in (a, b)]
    known = (len(a), len(b), means[0], means[1], means[1] - means[0])
    if len(a) < 2:
        return Comparison(*known, note="too few animals: a test needs at least 2 with both levels")
    flips = sign_flips(len(a), MOST_LABELLINGS, seed)
    permutation = p_value(np.abs(flips @ (b - a))), 1 / len(flips)
    if np.ptp(b - a) <= 1e-12 * np.abs([a, b]).max():
        return Comparison(*known, np.nan, np.nan, np.nan, *permutation, _NO_VARIATION)
    test = stats.ttest_rel(b, a)
    low, high = test.confidence_interval(1 - ALPHA)
    return Comparison(*known, low, high, test.pvalue, *permutation)


def split(items: pd.DataFrame, by: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows for each value of a column, blank being one."""
    levels = items[by].fillna("").astype(str).replace("", "(blank)")
    return [(level, items[levels == level]) for level in natsorted(levels.unique())]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction, which holds however the tests depend on each other. NaN is no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
