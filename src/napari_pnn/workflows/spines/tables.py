"""The tables of spines, dendrites, images and animals.

Reviewed and automatic numbers have columns of their own. One that nobody made is missing, not zero.
Densities, mean sizes and shares are all means of `SpineTables.measures`, which the tests and the
exports read too. So each number has one rule, and a new measure is added in one place.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from napari_pnn.spines.centrelines import NO_DENDRITE, Assignment
from napari_pnn.spines.morphology.types import TYPES
from napari_pnn.stats.groups import ANIMAL, named
from napari_pnn.stats.measures import Basis, Measure
from napari_pnn.study.records import Image, Origin, Point, Status
from napari_pnn.workflows.common.columns import LAB_SUFFIX, POSITION_COLUMNS, position_columns
from napari_pnn.workflows.spines.layout import SHORTEST_UM, Census, Layout
from napari_pnn.workflows.spines.measuring import (
    CHANNEL_COLUMNS,
    MANUAL,
    MEAN_BRIGHTNESS,
    OUTLINE_COLUMNS,
    POSITIVE,
    Site,
    SpineShapes,
)


class Size(NamedTuple):
    """A column of the spine table that is averaged, and followed over days."""

    column: str
    mean: str
    """Its mean's column in the other tables, after `reviewed_` or `automatic_`."""
    label: str


SIZES = (
    Size("head_diameter_um", "head_um", "Head diameter (µm)"),
    Size("spine_length_um", "spine_length_um", "Spine length (µm)"),
    Size("neck_length_um", "neck_length_um", "Neck length (µm)"),
    Size("neck_width_um", "neck_width_um", "Neck width (µm)"),
    Size("volume_um3", "volume_um3", "Spine volume (µm³)"),
    Size(
        "integrated_to_shaft", "integrated_to_shaft", "Integrated brightness over the shaft (µm²)"
    ),
    Size("shaft_diameter_um", "shaft_diameter_um", "Shaft diameter (µm)"),
)
SOURCES = {"reviewed": Basis.REVIEWED, "automatic": Basis.AUTOMATIC}
SET_APART = "on no dendrite"
BRANCH_ORDER = "branch_order"

Row = dict[str, Any]
_WHO = ("image", "animal", "group")
_DENDRITE = ["image", "dendrite"]
_MEASURES = ("dendrite", "position_um", *(size.column for size in SIZES), "shaft_distance_um")
_POINT = ("reviewed", "counted", "dendrite_complete", "excluded", "id", "origin", "status", "score")
_COUNTS = ("reviewed_count", "automatic_count", "accepted", "rejected", "undecided")
_DENSITIES = ("length_um", "reviewed_per_um", "automatic_per_um", "reviewed_share")
_FROM_SOMA = (BRANCH_ORDER, "soma_distance_um")
_SHAPE = ("type", "type_source", "automatic_type", "shape_corrected", "flags", "in_averages")
_OTHERS = (*_SHAPE, "complete", "tracing", "set_apart")
_OURS = {
    *_WHO,
    *_MEASURES,
    *_POINT,
    *_DENSITIES,
    *_COUNTS,
    *POSITION_COLUMNS,
    *_FROM_SOMA,
    *_OTHERS,
}
_OURS |= {"images", "dendrites", "spines_per_um"}
_FAMILIES = ("reviewed_", "automatic_", *CHANNEL_COLUMNS)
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
    outlines: pd.DataFrame
    """Of the `spines` that have one, by their `id`."""

    @classmethod
    def of(cls, censuses: Sequence[Census], shapes: SpineShapes) -> Self:
        spines, automatic, dendrites, images, outlines = [], [], [], [], []
        for census in censuses:
            image = census.layout.image
            who = _who(image)
            own, found = _spine_rows(census, shapes)
            outlines += [who | row for row in shapes.outline_rows(image, census.spines)]
            spines += [who | row for row in own]
            automatic += [who | row for row in found]
            dendrites += [who | row for row in dendrite_rows(census)]
            apart = sum(row["dendrite"] is None for row in own)
            images.append(who | {"complete": bool(image.complete), "set_apart": apart})

        of_images = _own_names(images)
        own_names = list(dict.fromkeys([*of_images, *_own_names(dendrites)]))
        from_soma = _FROM_SOMA if any(census.layout.somata for census in censuses) else ()
        names = {name for row in (*spines, *automatic) for name in row}.difference(own_names)
        channels = sorted(name for name in names if name.startswith(CHANNEL_COLUMNS))
        first = (*_WHO, *_MEASURES, *channels, *from_soma, *_SHAPE)
        of_dendrites = (*_WHO, "dendrite", *_DENSITIES, *_COUNTS, "complete", "tracing", *from_soma)
        tables = cls(
            _table(spines, (*first, *_POINT, *POSITION_COLUMNS[1:]), own_names),
            _table(automatic, (*first, "reviewed", "counted", *POSITION_COLUMNS[1:]), own_names),
            _table(dendrites, of_dendrites, own_names),
            _table(images, (*_WHO, "complete", "set_apart"), of_images),
            pd.DataFrame(),
            _table(outlines, (*_WHO, "id", *OUTLINE_COLUMNS), of_images),
        )
        new = {name: one for name, one in tables.measures.items() if name not in tables.dendrites}
        return replace(
            tables,
            dendrites=tables.dendrites.assign(**_means(tables.dendrites, new, _DENDRITE)),
            images=tables._pooled(tables.images, ["image"]),
            animals=tables.animals_by(),
        )

    def counted(self, source: str) -> pd.DataFrame:
        """The "reviewed" or "automatic" spines that lie on a dendrite and count."""
        spines = self.spines if source == "reviewed" else self.automatic_spines
        return spines[spines["counted"].astype(bool) & spines["dendrite"].notna()]

    @property
    def measures(self) -> dict[str, Measure]:
        """By the column that holds its means in the tables of dendrites, images and animals."""
        return {
            f"{source}_{column}": measure
            for source in SOURCES
            for column, measure in self._measures_of(source)
        }

    def animals_by(self, *columns: str) -> pd.DataFrame:
        """A row for each animal and each value of these columns of its images or dendrites.

        The lab's other columns are filled where all of the row's dendrites and images agree.
        """
        keys = list(dict.fromkeys([*ANIMAL, *columns]))
        own = [c for c in self.dendrites.columns if column_for(c) == c or c.endswith(LAB_SUFFIX)]
        kept = list(dict.fromkeys([*keys, *own]))
        untraced = self.images[~self.images["image"].isin(self.dendrites["image"])]
        parts = pd.concat([self.dendrites, untraced.reindex(columns=["image", *kept])])
        parts = parts[["image", *kept]].astype(self.dendrites.dtypes[kept].to_dict())
        parts = parts.fillna({name: "" for name in kept if name not in _OURS})
        order = pd.Index(self.images["image"]).get_indexer(parts["image"]).argsort(kind="stable")
        animals = named(parts.iloc[order]).groupby(keys, sort=False, dropna=False)
        table = animals.first().where(animals.nunique(dropna=False) == 1).drop(columns="image")
        return self._pooled(table.assign(images=animals["image"].nunique()).reset_index(), keys)

    def _pooled(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """The table with the sums and means over each row's dendrites."""
        dendrites = self.dendrites
        lengths = {
            f"{s}_length_um": dendrites["length_um"].where(dendrites[f"{s}_count"].notna())
            for s in SOURCES
        }
        parts = dendrites.assign(**lengths).groupby(keys, dropna=False)

        def total(column: str) -> pd.Series:
            return _aligned(table, parts[column].sum(min_count=1))

        columns = {"dendrites": _aligned(table, parts.size()).fillna(0).astype(int)}
        columns["length_um"] = total("length_um")
        columns["reviewed_share"] = (total("reviewed_length_um") / columns["length_um"]).fillna(0)
        columns |= _means(table, self.measures, keys)
        for source in SOURCES:
            of_dendrites = parts[f"{source}_per_um"].mean()
            columns[f"{source}_dendrite_mean_per_um"] = _aligned(table, of_dendrites)
        columns |= {name: total(name) for name in lengths}
        columns |= {name: total(name).astype("Int64") for name in _COUNTS}
        return table.assign(**columns)

    def _measures_of(self, source: str) -> Iterator[tuple[str, Measure]]:
        basis, spines = SOURCES[source], self.counted(source)
        density = density_measure(self.dendrites, source)
        yield "per_um", density
        sized = averaged(spines)
        for column, mean, label in SIZES:
            size = Measure(column, label, basis, "spine", sized, column, family="Spine size")
            yield mean, replace(size, is_primary=mean == SIZES[0].mean, shows_distribution=True)
        for column in spines.columns[spines.columns.str.startswith(POSITIVE)]:
            name, channel = f"{column.removeprefix('is_')}_share", column.removeprefix(POSITIVE)
            label = f"Share of spines positive for {channel}"
            share = Measure(name, label, basis, "spine", spines, column, is_share=True)
            yield name, replace(share, family=f"Positive for {channel}")
        for column in spines.columns[spines.columns.str.startswith(MEAN_BRIGHTNESS)]:
            label = f"Mean brightness of {column.removeprefix(MEAN_BRIGHTNESS)} in spines"
            yield column, Measure(column, label, basis, "spine", sized, column, family="Channels")
        yield from self._type_measures(source, density)

    def _type_measures(self, source: str, density: Measure) -> Iterator[tuple[str, Measure]]:
        """Shares are of the spines that have a type, and so add up to 1."""
        typed, dendrites = self.counted(source).query("type != ''"), self.dendrites
        lengths = dendrites["length_um"].where(dendrites[density.value].notna())
        for name in dict.fromkeys([*TYPES, *sorted(typed["type"].unique())]):
            column, label = f"{name}_share", f"Share of {name} spines"
            items = typed.assign(**{f"{source}_{column}": typed["type"] == name})
            share = Measure(column, label, density.basis, "spine", items, f"{source}_{column}")
            yield column, replace(share, family="Spine types", is_share=True)
            counts = _aligned(dendrites, items.groupby(_DENDRITE)[share.value].sum()).fillna(0)
            column, label = f"{name}_per_um", f"Density of {name} spines (per µm)"
            items = dendrites.assign(**{f"{source}_{column}": counts / lengths})
            own = replace(
                density, name=column, label=label, items=items, value=f"{source}_{column}"
            )
            yield column, replace(own, family="Density by type", is_primary=False)


def density_measure(dendrites: pd.DataFrame, source: str) -> Measure:
    return Measure(
        "density_per_um",
        "Spine density (per µm)",
        SOURCES[source],
        "dendrite",
        dendrites,
        f"{source}_per_um",
        weight="length_um",  # so that a density is all spines over all length
        is_primary=True,
    )


def dendrite_table(censuses: Sequence[Census]) -> pd.DataFrame:
    """That of `SpineTables` without the sizes, which take pixels."""
    rows = [_who(one.layout.image) | row for one in censuses for row in dendrite_rows(one)]
    columns = (*_WHO, "dendrite", *_DENSITIES, *_FROM_SOMA)
    return _table(rows, columns, _own_names(rows))


def spine_measures(tables: SpineTables) -> list[Measure]:
    """Those of which anything was measured, but for types that no spine has."""
    return [
        measure
        for measure in tables.measures.values()
        if len(rows := measure.measured) and (measure.is_primary or rows[measure.value].any())
    ]


def column_for(own: str) -> str:
    """One of the lab's own columns has the same name in every table, and never one of ours."""
    return own + LAB_SUFFIX if own in _OURS or own.startswith(_FAMILIES) else own


def averaged(spines: pd.DataFrame) -> pd.DataFrame:
    """The spines whose size goes into means and tests."""
    return spines[spines["in_averages"].astype(bool)]


def dendrite_rows(census: Census) -> Iterator[Row]:
    """In the order of the layout's dendrites. These numbers need no pixels."""
    layout = census.layout
    points = [p for p in census.points if p.status != Status.ACCEPTED or p.is_counted]
    numbers = layout.assign_points(points).dendrite.tolist()
    tally = Counter(zip(numbers, (point.status for point in points), strict=True))
    automatic = Counter(layout.assign(census.automatic or []).dendrite.tolist())
    for n, (dendrite, line) in enumerate(zip(layout.dendrites, layout.centrelines, strict=True)):
        is_complete, is_proposed = layout.is_complete(dendrite), dendrite.status == Status.PROPOSED
        row: Row = _dendrite_columns(layout, n, len(line.points) // 2) | {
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


def _spine_rows(census: Census, shapes: SpineShapes) -> tuple[list[Row], list[Row]]:
    """Of the accepted and undecided points, and of what the model found."""
    layout, points, found = census.layout, census.spines, census.automatic or []
    sites = [shapes.sites[point.id] for point in points]
    own = _placed(layout, sites, layout.assign_points(points), shapes)
    sites = [Site(layout.image.id, position) for position in found]
    automatic = _placed(layout, sites, layout.assign(found), shapes)
    return (
        [_with_point(row, point) for row, point in zip(own, points, strict=True)],
        [row | {"reviewed": False, "counted": True} for row in automatic],
    )


def _placed(
    layout: Layout, sites: Sequence[Site], where: Assignment, shapes: SpineShapes
) -> Iterator[Row]:
    for site, number, foot in zip(sites, where.dendrite, where.foot, strict=True):
        row = shapes.row_at(site) | position_columns(layout.image, site.position)
        if number == NO_DENDRITE:
            row |= {"dendrite": None, "in_averages": False, "flags": [SET_APART, *row["flags"]]}
        else:
            line, shape = layout.centrelines[number], shapes.shapes.get(site)
            row |= _dendrite_columns(layout, number, foot) | {
                "position_um": line.along_um[foot],
                "dendrite_complete": layout.is_complete(layout.dendrites[number]),
            }
            if shape and shape.has_head:
                head = shape.outline.axis[shape.outline.head]
                row["shaft_distance_um"] = np.linalg.norm(line.points - head, axis=1).min()
        yield row | {"flags": "; ".join(row["flags"])}


def _with_point(row: Row, point: Point) -> Row:
    fields = {
        name: getattr(point, name) for name in ("id", "origin", "status", "score", "excluded")
    }
    return (
        row
        | fields
        | {
            "reviewed": point.status == Status.ACCEPTED,
            "counted": point.is_counted,
            "type": point.tag or row["type"],
            "type_source": MANUAL if point.tag else row["type_source"],
            "in_averages": row["in_averages"] and not point.excluded,
        }
    )


def _dendrite_columns(layout: Layout, number: int, foot: int) -> Row:
    """What a dendrite hands on to its spines. Its labels overrule its image's columns."""
    dendrite, branch = layout.dendrites[number], layout.branches[number]
    row: Row = {"dendrite": dendrite.number, **_own_columns(dendrite.labels)}
    if branch:
        row |= {BRANCH_ORDER: branch.order, "soma_distance_um": branch.distance_um[foot]}
    return row


def _who(image: Image) -> Row:
    who = {"image": image.name, "animal": image.animal, "group": image.group}
    return who | _own_columns(image.extras)


def _own_columns(values: Mapping[str, str]) -> dict[str, str]:
    return {column_for(name): value for name, value in values.items()}


def _own_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row if name not in _OURS))


def _table(rows: Sequence[Row], columns: Sequence[str], own_names: Sequence[str]) -> pd.DataFrame:
    """Even an empty table has the lab's own columns, so that all can be grouped alike."""
    whole = {name: "Int64" for name in columns if name in ("dendrite", BRANCH_ORDER, *_COUNTS)}
    real = {name: float for name in columns if name.endswith(("_um", "_um3", "_share"))}
    real |= {name: float for name in columns if name in (size.column for size in SIZES)}
    whole |= {name: "boolean" for name in columns if name.startswith(POSITIVE)}
    table = pd.DataFrame(rows, columns=list(dict.fromkeys([*columns, *own_names])))
    own = dict.fromkeys(own_names, object)
    return table.astype(whole | real | own).fillna(dict.fromkeys(own_names, ""))


def _means(
    table: pd.DataFrame, measures: Mapping[str, Measure], keys: list[str]
) -> dict[str, pd.Series]:
    return {name: _aligned(table, one.means(keys)["value"]) for name, one in measures.items()}


def _aligned(table: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Values that are indexed by some of the table's columns, in the order of its rows."""
    keys = list(values.index.names)
    found = table[keys].merge(values.reset_index(name=0), how="left", on=keys)
    return found.iloc[:, -1].astype(float)  # named by a number, unlike any of the lab's columns
