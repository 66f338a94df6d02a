"""The ways in which animals could have been assigned to two groups, for permutation tests."""

from itertools import combinations, islice
from math import comb

import numpy as np


def count_labellings(first: int, second: int) -> int:
    """Groups of equal size can swap names, which is no new labelling."""
    return comb(first + second, first) // (2 if first == second else 1)


def labellings(is_second: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """Boolean rows like `is_second`, which is row 0: all there are, or else `most` at random."""
    animals, second = len(is_second), int(is_second.sum())
    if (count := count_labellings(animals - second, second)) > most:
        drawn = np.random.default_rng(seed).permuted(np.tile(is_second, (most - 1, 1)), axis=1)
        return np.vstack([is_second, drawn])
    # Members of the first animal's group are listed first, so the first combination is the true
    # one, and the first half, which keeps that animal in place, has no two mirror images.
    order = np.argsort(is_second != is_second[0], kind="stable")
    size = int(np.sum(is_second == is_second[0]))
    members = np.array(list(islice(combinations(order.tolist(), size), count)))
    rows = np.full((count, animals), not is_second[0])
    np.put_along_axis(rows, members, is_second[0], axis=1)
    return rows


def sign_flips(animals: int, most: int, seed: int = 0) -> np.ndarray:
    """Rows of 1 and -1, for paired values. Row 0 is all 1, and no row mirrors another."""
    if 2 ** (animals - 1) > most:
        drawn = np.random.default_rng(seed).choice([1, -1], (most - 1, animals))
        return np.vstack([np.ones(animals, int), drawn])
    return 1 - 2 * (np.arange(2 ** (animals - 1))[:, None] >> np.arange(animals) & 1)


def p_value(statistics: np.ndarray) -> float:
    """The share of labellings that score at least as high as the true one, which comes first."""
    return float(np.mean(statistics >= statistics[0] - 1e-9 * np.abs(statistics).max()))
