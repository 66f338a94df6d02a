"""Correcting automatic counts by a random sample that a person has counted.

The tissue is cut into units, such as stretches of dendrite, and each has a random rank. Units
are checked in that order within each stratum, usually an animal, so checking can stop at any
time. All arrays have a row for each unit; `stratum` numbers the strata from 0.

The estimate is the combined regression estimator of survey sampling: one slope on the automatic
count for the study, and for each stratum its own correction in proportion to size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

FEWEST_UNITS = 3
"""In a stratum's sample, unless it has no more."""
_WEIGHT_OF_SLOPE_1 = 4.0  # as a sum of squares: until there are data, a proposal counts as one
_BORROWED_DF = 4
_UNSEEN_ERRORS = 1.0  # as a sum of squares: a sample without an error does not prove there is none


@dataclass(frozen=True)
class Estimates:
    counts: np.ndarray
    """For each unit: counted if it is in the sample, and else predicted. Other arrays have a row
    for each stratum. All are NaN where the sample is too small."""
    total: np.ndarray
    margin: np.ndarray
    """Half the width of the total's 95% interval."""
    more_to_halve: np.ndarray
    """How many more units would halve that."""


def in_sample(stratum: np.ndarray, rank: np.ndarray, is_checked: np.ndarray) -> np.ndarray:
    """The units that rank before their stratum's first unchecked one.

    Only these are a random sample: a person may have chosen the others.
    """
    first_unchecked = np.full(stratum.max(initial=0) + 1, np.inf)
    np.minimum.at(first_unchecked, stratum[~is_checked], rank[~is_checked])
    return rank < first_unchecked[stratum]


def checking_order(stratum: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Each stratum by rank, and all mixed so that the same share of each is done at any time."""
    by_rank = np.lexsort((rank, stratum))
    place = np.empty(len(rank))
    place[by_rank] = np.arange(len(rank)) - np.searchsorted(stratum[by_rank], stratum[by_rank])
    share = np.where(place < FEWEST_UNITS, 0, place / np.bincount(stratum)[stratum])
    return np.lexsort((rank, share))


def estimate(
    stratum: np.ndarray, size: np.ndarray, automatic: np.ndarray, counted: np.ndarray
) -> Estimates:
    """`counted` is NaN outside the sample. `automatic` must not have been fitted to it."""
    sampled = ~np.isnan(counted)
    x, y = automatic * sampled, np.nan_to_num(counted)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(stratum, values)

    n, units, whole = sums(sampled), np.bincount(stratum), sums(size)
    seen = np.where(n > 0, sums(size * sampled), np.nan)

    def about_own_density(values: np.ndarray) -> np.ndarray:
        return np.where(sampled, values - size * (sums(values) / seen)[stratum], 0)

    dx, dy = about_own_density(x), about_own_density(y)
    spread = dx @ dx + _WEIGHT_OF_SLOPE_1
    slope = max((dx @ dy + _WEIGHT_OF_SLOPE_1) / spread, 0)
    correction = sums(y - slope * x) / seen
    counts = np.where(sampled, y, slope * automatic + correction[stratum] * size)

    with np.errstate(divide="ignore", invalid="ignore"):
        df = np.maximum(n - 1.0, 0)
        df -= np.nan_to_num(df / df.sum()) * (dx @ dx) / spread  # each pays its share of the slope
        # Residual variance for each unit of size. A few units say little, so strata borrow a
        # little from each other.
        squares, extent = sums((dy - slope * dx) ** 2), np.nan_to_num(seen * df / n)
        own, pooled = (squares + _UNSEEN_ERRORS) / extent, squares.sum() / extent.sum()
        borrowed = np.minimum(df.sum() - df, _BORROWED_DF)
        variance = (df * own + borrowed * pooled) / (df + borrowed)
        unseen = np.maximum(whole / seen - 1, 0)
        extrapolated = sums(automatic) - whole / seen * sums(x)
        leverage = whole * unseen + extrapolated**2 * seen / n / spread
        margin = stdtrit(df + borrowed, 0.975) * np.sqrt(variance * leverage)
    margin[n == units] = 0
    more = np.ceil(units / (1 + unseen / 4) - n - 1e-9).clip(0)

    known = np.where(n >= np.minimum(units, FEWEST_UNITS), 1, np.nan)
    return Estimates(counts * known[stratum], sums(counts) * known, margin * known, more * known)
