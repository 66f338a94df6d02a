"""The tables of spines, dendrites, images and animals.

Reviewed and automatic numbers have columns of their own. One that nobody made is missing, not zero.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_pnn.spines.centrelines import NO_DENDRITE
from napari_pnn.spines.measures import UNUSABLE_SIZE, Doubt
from napari_pnn.stats.groups import ANIMAL, named
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Origin, Point, Position, Status
from napari_pnn.workflows.common.columns import (
    LAB_SUFFIX,
    POSITION_COLUMNS,
    position_columns,
    table_of,
)
from napari_pnn.workflows.spines.layout import SHORTEST_UM
from napari_pnn.workflows.spines.measuring import SATURATED, Census

Row = dict[str, Any]
SOURCES = ("reviewed", "automatic")
SET_APART = "on no dendrite"
_WHO = ("image", "animal", "group")
_MEASURES = ("dendrite", "position_um", "head_diameter_um", "shaft_distance_um")
_POINT = ("reviewed", "dendrite_complete", "type", "excluded", "id", "origin", "status", "score")
_COUNTS = ("reviewed_count", "automatic_count", "accepted", "rejected", "undecided")
_DENSITIES = ("length_um", "reviewed_per_um", "automatic_per_um", "reviewed_share")
_SIZES = ("reviewed_head_um", "automatic_head_um")
_OTHERS = ("flags", "in_averages", "complete", "tracing", "set_apart", "images", "dendrites")
_FAMILIES = ("reviewed_", "automatic_", "head_to_shaft_", "head_brightness_")
_TRACING = {Origin.MANUAL: "manual", Origin.IMPORTED: "imported", Origin.MODEL: "checked"}


@dataclass(frozen=True)
class SpineTables:
    spines: pd.DataFrame
    """Accepted and undecided points."""
    automatic_spines: pd.DataFrame
    """What the model found, before any review."""
    dendrites: pd.DataFrame
    images: pd.DataFrame
    animals: pd.DataFrame

    @classmethod
    def of(
        cls, censuses: Sequence[Census], measured: Mapping[int, Arrays], by: str | None = None
    ) -> Self:
        """With `by`, one of the lab's own columns, an animal has a row for each of its values."""
        spines, automatic, dendrites, images = [], [], [], []
        blanks = {column_for(name): "" for c in censuses for name in c.layout.image.extras}
        for census in censuses:
            extras = {column_for(k): v for k, v in census.layout.image.extras.items()}
            image = replace(census.layout.image, extras=blanks | extras)
            at = dict(_place_rows(census, measured.get(image.id, {})))
            own = [at[point.position] | _point_row(point) for point in census.spines]
            found = [at[position] | {"reviewed": False} for position in census.automatic or ()]
            spines += [(image, row) for row in own]
            automatic += [(image, row) for row in found]
            dendrites += [(image, row) for row in dendrite_rows(census)]
            apart = sum(row["dendrite"] is None for row in own)
            images.append((image, {"complete": bool(image.complete), "set_apart": apart}))
        table = partial(_table, own_columns=list(blanks))
        channels = sorted({n for one in measured.values() for n in one if n.startswith("head_")})
        measures = (*_WHO, *dict.fromkeys([*_MEASURES, *channels]), "flags", "in_averages")
        spine_table = table(spines, (*measures, *_POINT, *POSITION_COLUMNS[1:]))
        automatic_table = table(automatic, (*measures, "reviewed", *POSITION_COLUMNS[1:]))
        heads = {
            "reviewed": averaged(spine_table[spine_table["reviewed"].astype(bool)]),
            "automatic": averaged(automatic_table),
        }
        columns = (*_WHO, "dendrite", *_DENSITIES, *_SIZES, *_COUNTS, "complete", "tracing")
        dendrite_table = table(dendrites, columns)
        dendrite_table = dendrite_table.assign(
            **_sizes(dendrite_table, heads, ["image", "dendrite"])
        )
        image_table = table(images, (*_WHO, "complete", "set_apart"))
        shared = image_table.drop(columns=["image", "complete", "set_apart"])
        return cls(
            spine_table,
            automatic_table,
            dendrite_table,
            _totals(image_table, dendrite_table, heads, ["image"]),
            _totals(_animals(shared, by), dendrite_table, heads, [*ANIMAL, *filter(None, [by])]),
        )


def column_for(own: str) -> str:
    """One of the lab's own columns has the same name in every table, and never one of ours."""
    ours = (*_MEASURES, *_POINT, *_DENSITIES, *_COUNTS, *POSITION_COLUMNS, *_OTHERS)
    is_taken = own in (*ours, "spines_per_um") or own.startswith(_FAMILIES)
    return own + LAB_SUFFIX if is_taken else own


def averaged(spines: pd.DataFrame) -> pd.DataFrame:
    """The spines whose size goes into means and tests."""
    return spines[spines["in_averages"].astype(bool)]


def dendrite_rows(census: Census) -> Iterator[Row]:
    """In the order of the layout's dendrites. These numbers need no pixels."""
    layout, points = census.layout, [point for point in census.points if not point.excluded]
    numbers = layout.assign([point.position for point in points]).dendrite.tolist()
    tally = Counter(zip(numbers, (point.status for point in points), strict=True))
    automatic = Counter(layout.assign(census.automatic or []).dendrite.tolist())
    for n, (dendrite, line) in enumerate(zip(layout.dendrites, layout.centrelines, strict=True)):
        is_complete, is_proposed = layout.is_complete(dendrite), dendrite.status == Status.PROPOSED
        row: Row = {
            "dendrite": dendrite.number,
            "length_um": line.length_um,
            "complete": is_complete,
            "reviewed_share": float(is_complete),
            "tracing": "automatic" if is_proposed else _TRACING[Origin(dendrite.origin)],
            "accepted": tally[n, Status.ACCEPTED],
            "rejected": tally[n, Status.REJECTED],
            "undecided": tally[n, Status.PROPOSED],
            "reviewed_count": tally[n, Status.ACCEPTED] if is_complete else None,
            "automatic_count": None if census.automatic is None else automatic[n],
        }
        for source in SOURCES:
            count = row[f"{source}_count"]
            is_known = count is not None and line.length_um >= SHORTEST_UM
            row[f"{source}_per_um"] = count / line.length_um if is_known else np.nan
        yield row


def _place_rows(census: Census, columns: Arrays) -> Iterator[tuple[Position, Row]]:
    layout, places = census.layout, census.places
    where = layout.assign(places)
    for n, (place, number, foot) in enumerate(zip(places, where.dendrite, where.foot, strict=True)):
        row = {name: column[n].item() for name, column in columns.items()}
        doubts = Doubt(row.pop("doubts", 0))
        clipped = [name for name in columns if name.startswith(SATURATED) and row.pop(name)]
        flags = (doubts & ~Doubt.SATURATED).words + sorted(clipped) if columns else ["not measured"]
        if number == NO_DENDRITE:
            row |= {"dendrite": None, "in_averages": False}
            flags.insert(0, SET_APART)
        else:
            row |= {
                "dendrite": layout.dendrites[number].number,
                "position_um": layout.centrelines[number].along_um[foot],
                "dendrite_complete": layout.is_complete(layout.dendrites[number]),
                "in_averages": bool(columns) and not doubts & UNUSABLE_SIZE,
            }
        yield place, row | position_columns(layout.image, place) | {"flags": "; ".join(flags)}


def _point_row(point: Point) -> Row:
    row = {name: getattr(point, name) for name in ("id", "origin", "status", "score", "excluded")}
    row |= {"reviewed": point.status == Status.ACCEPTED, "type": point.tag}
    return row | ({"in_averages": False} if point.excluded else {})


def _table(
    rows: Sequence[tuple[Image, Row]], columns: Sequence[str], own_columns: Sequence[str]
) -> pd.DataFrame:
    """Even an empty table has the lab's own columns, so that all can be grouped alike."""
    whole = {name: "Int64" for name in columns if name in ("dendrite", *_COUNTS)}
    real = {name: float for name in columns if name.endswith(("_um", "_share"))}
    return table_of(rows, columns).reindex(columns=[*columns, *own_columns]).astype(whole | real)


def _animals(images: pd.DataFrame, by: str | None) -> pd.DataFrame:
    """A row an animal, with each of the lab's own columns where its images agree on it."""
    animals = named(images).groupby([*ANIMAL, *filter(None, [by])], sort=False, dropna=False)
    table = animals.first().where(animals.nunique(dropna=False) == 1)
    return table.assign(images=animals.size()).reset_index()


def _sizes(
    table: pd.DataFrame, heads: Mapping[str, pd.DataFrame], keys: list[str]
) -> dict[str, pd.Series]:
    return {
        f"{source}_head_um": _aligned(
            table, spines.groupby(keys, dropna=False)["head_diameter_um"].mean()
        )
        for source, spines in heads.items()
    }


def _totals(
    table: pd.DataFrame, dendrites: pd.DataFrame, heads: Mapping[str, pd.DataFrame], keys: list[str]
) -> pd.DataFrame:
    """The table with the sums over each row's dendrites. Density is all spines over all length."""
    lengths = {
        f"{source}_length_um": dendrites["length_um"].where(dendrites[f"{source}_count"].notna())
        for source in SOURCES
    }
    parts = dendrites.assign(**lengths).groupby(keys, dropna=False)

    def total(column: str) -> pd.Series:
        return _aligned(table, parts[column].sum(min_count=1))

    columns = {"dendrites": _aligned(table, parts.size()).fillna(0).astype(int)}
    columns["length_um"] = total("length_um")
    for source in SOURCES:
        columns[f"{source}_per_um"] = total(f"{source}_count") / total(f"{source}_length_um")
    columns["reviewed_share"] = (total("reviewed_length_um") / columns["length_um"]).fillna(0)
    columns |= _sizes(table, heads, keys)
    for source in SOURCES:
        columns[f"{source}_dendrite_mean_per_um"] = _aligned(
            table, parts[f"{source}_per_um"].mean()
        )
    columns |= {name: total(name) for name in lengths}
    columns |= {name: total(name).astype("Int64") for name in _COUNTS}
    return table.assign(**columns)


def _aligned(table: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Values that are indexed by some of the table's columns, in the order of its rows."""
    keys = list(values.index.names)
    found = table[keys].merge(values.reset_index(name=0), how="left", on=keys)
    return found.iloc[:, -1].astype(float)  # named by a number, unlike any of the lab's columns
