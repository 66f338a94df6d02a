"""How well raters agree on an ordered scale.

Krippendorff, K. (2011). Computing Krippendorff's alpha-reliability.
"""

import numpy as np

_RESAMPLES = 1000


def ordinal_alpha(counts: np.ndarray) -> float:
    """Krippendorff's α, from how often each item (row) was given each level (column).

    1 is full agreement and 0 is chance. Items rated once say nothing and are left out. It is NaN
    where no item was rated twice, or where all ratings are the same.
    """
    return _alpha(_coincidences(counts).sum(axis=0))


def ordinal_alpha_interval(counts: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of α, from resampling the items."""
    items = _coincidences(counts)
    if np.isnan(_alpha(items.sum(axis=0))):
        return np.nan, np.nan
    rng = np.random.default_rng(seed)
    alphas = [_alpha(rng.choice(items, len(items)).sum(axis=0)) for _ in range(_RESAMPLES)]
    low, high = np.nanpercentile(alphas, [2.5, 97.5])
    return float(low), float(high)


def _coincidences(counts: np.ndarray) -> np.ndarray:
    """For each item with a pair of ratings, how often each level is paired with each other."""
    counts = counts[counts.sum(axis=1) > 1]
    pairs = counts[:, :, None] * (counts[:, None, :] - np.eye(counts.shape[1]))
    return pairs / (counts.sum(axis=1) - 1)[:, None, None]


def _alpha(coincidences: np.ndarray) -> float:
    totals = coincidences.sum(axis=0)
    mid_ranks = totals.cumsum() - totals / 2
    distances = np.subtract.outer(mid_ranks, mid_ranks) ** 2
    by_chance = totals @ distances @ totals
    if by_chance == 0:
        return np.nan
    return float(1 - (totals.sum() - 1) * (coincidences * distances).sum() / by_chance)
