"""Main effects and the interaction of one or two factors, between or within animals.

With equal numbers of animals this is the textbook ANOVA, with Greenhouse and Geisser's correction
for repeated measures. With unequal ones, a small and variable group would make that test too
ready, so each group keeps its own variance and the degrees of freedom are Box's (the ANOVA-type
statistic of Brunner, Dette and Munk 1997). Either way all cells weigh alike, as in type III sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg, stats

from napari_pnn.stats import ALPHA


@dataclass(frozen=True)
class Effect:
    """`difference` and its interval exist where each factor in the term has two levels."""

    f: float = np.nan
    df_effect: float = np.nan
    df_error: float = np.nan
    p: float = np.nan
    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


def is_balanced(groups: Sequence[np.ndarray]) -> bool:
    return len({len(group) for group in groups}) == 1


def effect(groups: Sequence[np.ndarray], levels: Sequence[int], term: Sequence[bool]) -> Effect:
    """One term of the ANOVA.

    `groups` has an array for each combination of the factors between animals, with a row an animal
    and a column for each combination of those within. `levels` and `term` give each factor's
    number of levels and whether it is in the term, those between animals first.
    """
    means = np.concatenate([group.mean(axis=0) for group in groups])
    errors = [np.atleast_2d(np.cov(group, rowvar=False)) / len(group) for group in groups]
    if is_balanced(groups):
        errors = [np.mean(errors, axis=0)] * len(groups)
    factors = list(zip(levels, term, strict=True))
    projection = reduce(
        np.kron, (np.eye(n) - 1 / n if tested else np.full((n, n), 1 / n) for n, tested in factors)
    )
    spread = projection @ linalg.block_diag(*errors)
    expected = np.trace(spread)
    if expected <= (1e-12 * np.abs(means).max()) ** 2:
        return Effect()
    own = projection[: len(errors[0]), : len(errors[0])]  # the same for every group
    uncertainty = sum(
        np.trace(own @ error @ own @ error) / (len(group) - 1)
        for group, error in zip(groups, errors, strict=True)
    )
    f = means @ projection @ means / expected
    freedom = expected**2 / np.trace(spread @ spread), expected**2 / uncertainty
    p = stats.f.sf(f, *freedom)
    if any(tested and n != 2 for n, tested in factors):
        return Effect(f, *freedom, p)
    contrast = reduce(
        np.kron, (np.array([-1, 1]) if tested else np.full(n, 1 / n) for n, tested in factors)
    )
    error = np.sqrt(expected * (contrast @ contrast))
    interval = stats.t.interval(1 - ALPHA, freedom[1], contrast @ means, error)
    return Effect(f, *freedom, p, contrast @ means, *interval)
