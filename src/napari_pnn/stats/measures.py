"""What an analysis measured, in the one shape that tests, figures and exports all read."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

ANIMAL = ["group", "animal"]
"""An animal is known by its name within its group."""


class Basis(StrEnum):
    """What a number rests on, best first."""

    REVIEWED = "full review"
    SPOT_CHECKS = "spot checks"
    AUTOMATIC = "automatic counts"


@dataclass(frozen=True)
class Measure:
    """One quantity on one basis. The same `name` on several bases is one hypothesis."""

    name: str  # in tables, with its unit: "density_per_um"
    label: str  # on an axis: "Spine density (per µm)"
    basis: Basis
    item: str  # what a row is: "dendrite", "spine", "image"
    items: pd.DataFrame
    """A row an item, with `group`, `animal`, and every column that could be a factor."""
    value: str  # the column; rows where it is missing are left out
    weight: str | None = None
    """A density's length or area, which makes an animal's value all its counts over all of that."""
    strata: tuple[str, ...] = ()
    """Columns whose values are never pooled, such as the region, unless they are a factor."""
    family: str = ""
    """Measures that answer one question, such as "Spine types", are corrected together."""
    is_primary: bool = False  # it opens the report
    is_share: bool = False  # items are 0 or 1, so only animals are drawn; a family's add up to 1
    shows_distribution: bool = False  # it is also drawn as a cumulative distribution

    @property
    def measured(self) -> pd.DataFrame:
        return self.items[np.isfinite(self.items[self.value].astype(float))]

    def means(self, keys: Sequence[str]) -> pd.DataFrame:
        """By these columns: the `value`, the number of `items` and their total `weight`."""
        rows = self.measured
        weights = rows[self.weight].astype(float) if self.weight else pd.Series(1.0, rows.index)
        parts = {"value": rows[self.value].astype(float) * weights, "items": 1, "weight": weights}
        by = [rows[key] for key in keys]
        sums = pd.DataFrame(parts).groupby(by, dropna=False, sort=False).sum()
        return sums.assign(value=sums["value"] / sums["weight"]).dropna()


@dataclass(frozen=True)
class Profile:
    """A measure along an axis, such as survival over days or density by depth."""

    measure: Measure
    along: str  # a column of its items
    label: str  # of that axis
    is_stepped: bool = False
