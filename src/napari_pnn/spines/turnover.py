"""What became of each spine between two days, and the rates that follow."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from napari_pnn.spines.tracking import Pair


class Fate(StrEnum):
    STABLE = "stable"
    GAINED = "gained"
    LOST = "lost"
    # These enter no rate, whether or not the spine was found on the other day. Counting only the
    # ones that were found would make spines seem more stable than they are.
    OUT_OF_VIEW = "out of view"
    NOT_REVIEWED = "not reviewed"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class Visibility:
    """For each spine of one day, whether its fate on another day can be known."""

    is_counted: np.ndarray
    in_view: np.ndarray
    """Whether the other day's image holds the place."""
    is_reviewed: np.ndarray
    """Whether a person has marked the place complete on both days."""

    def fate(self, row: int, if_known: Fate) -> Fate:
        if not self.is_counted[row]:
            return Fate.EXCLUDED
        if not self.in_view[row]:
            return Fate.OUT_OF_VIEW
        return if_known if self.is_reviewed[row] else Fate.NOT_REVIEWED


@dataclass(frozen=True)
class Interval:
    """From one day to the next. Two linked spines have the same fate."""

    links: list[Pair]
    earlier: list[Fate]
    later: list[Fate]

    @classmethod
    def of(cls, links: list[Pair], earlier: Visibility, later: Visibility) -> Self:
        before = [earlier.fate(row, Fate.LOST) for row in range(len(earlier.in_view))]
        after = [later.fate(row, Fate.GAINED) for row in range(len(later.in_view))]
        for row, partner in links:
            fate = earlier.fate(row, Fate.STABLE) if later.is_counted[partner] else Fate.EXCLUDED
            before[row] = after[partner] = fate
        return cls(links, before, after)

    @property
    def unlinked_earlier(self) -> list[int]:
        return sorted(set(range(len(self.earlier))) - {row for row, _ in self.links})

    @property
    def unlinked_later(self) -> list[int]:
        return sorted(set(range(len(self.later))) - {row for _, row in self.links})

    def tally(self) -> Counter[Fate]:
        """Each spine once."""
        return Counter([*self.earlier, *(self.later[row] for row in self.unlinked_later)])


def rates(stable: int, gained: int, lost: int) -> dict[str, float]:
    """Gains and losses as shares of the earlier day's spines, and both over both days' spines."""
    return {
        "gained_share": _share(gained, stable + lost),
        "lost_share": _share(lost, stable + lost),
        "turnover": _share(gained + lost, 2 * stable + gained + lost),
    }


def at_risk_and_lost(intervals: Sequence[Interval], rows: Sequence[int]) -> list[tuple[int, int]]:
    """In each interval, for these spines of the first day. One whose fate is unknown drops out."""
    counts = []
    for interval in intervals:
        fates = Counter(interval.earlier[row] for row in rows)
        counts.append((fates[Fate.STABLE] + fates[Fate.LOST], fates[Fate.LOST]))
        partner = dict(interval.links)
        rows = [partner[row] for row in rows if interval.earlier[row] is Fate.STABLE]
    return counts


def kaplan_meier(counts: Sequence[tuple[int, int]]) -> list[float]:
    """The share that survives each interval, from the numbers at risk and lost in each."""
    survival, curve = 1.0, []
    for at_risk, lost in counts:
        survival = survival and survival * _share(at_risk - lost, at_risk)
        curve.append(survival)
    return curve


def _share(some: int, total: int) -> float:
    return some / total if total else math.nan
