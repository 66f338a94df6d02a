"""What groups of nets are compared on: the tables' columns as measures, by batch if wanted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from natsort import natsorted

from napari_pnn.stats.measures import ANIMAL, Basis, Measure, Profile
from napari_pnn.study.records import Image, Role
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.common.columns import (
    column_of,
    extra_columns,
    with_columns,
)
from napari_pnn.workflows.common.outcome import some_of
from napari_pnn.workflows.nets import mesh
from napari_pnn.workflows.nets.patterns import Clustering

SUFFIXES = {Basis.REVIEWED: "reviewed", Basis.AUTOMATIC: "automatic"}
NORMALISED = "_normalised"
NOUNS = {Role.PRIMARY: "net", Role.CELL: "cell"}
# Name, label, the column of regions.csv less its basis, and that of its weight.
_PER_REGION = (
    ("density_per_mm2", "Nets per mm²", "per_mm2", None),
    ("cells_per_mm2", "Cells per mm²", "cells_per_mm2", None),
    ("cells_with_net_percent", "Cells with a net (%)", "cells_with_net_percent", "cells"),
    ("nets_with_cell_percent", "Nets with a cell (%)", "nets_with_cell_percent", "nets"),
    ("energy", "Net energy (per mm²)", "energy", None),
)
_PER_POINT = {
    Role.PRIMARY: {
        "wfa_intensity": "Net intensity above background (0–255)",
        "wfa_mean": "Net intensity (0–255)",
    },
    Role.CELL: {
        "cell_intensity": "Cell intensity (0–255)",
        "cell_intensity_with_net": "Cell intensity, with a net (0–255)",
        "cell_intensity_without_net": "Cell intensity, without a net (0–255)",
    },
}
OF_TISSUE = {"diffuse_wfa": "Diffuse WFA (0–255)", "stained_area_percent": "Stained area (%)"}
_PRIMARY = ("density_per_mm2", "cells_with_net_percent", "wfa_intensity")
_DEPEND_ON_STAINING = ("energy", "diffuse_wfa", *_PER_POINT[Role.PRIMARY], *_PER_POINT[Role.CELL])


def pattern_shares(nets: pd.DataFrame, clustering: Clustering | None) -> pd.DataFrame:
    """1 where a net has that pattern, else 0, so that an animal's mean is its share."""
    patterns = range(1, clustering.count + 1) if clustering else ()
    shares = {f"pattern_{n}_share": (nets["pattern"] == n).astype(float) for n in patterns}
    return pd.DataFrame(shares, index=nets.index)


def net_measures(
    points: dict[tuple[Role, Basis], pd.DataFrame],
    complete: Collection[str],
    regions: pd.DataFrame,
    clustering: Clustering | None,
) -> Iterator[Measure]:
    strata = ("region",) if len(regions) else ()

    def measure(name: str, *details: Any, **more: Any) -> Iterator[Measure]:
        made = replace(Measure(name, *details, **more), strata=strata, is_primary=name in _PRIMARY)
        return iter([made] if len(made.measured) else [])

    def in_each_region(table: pd.DataFrame) -> pd.DataFrame:
        if not strata:
            return table
        rows = table.assign(region=table["regions"]).explode("region").dropna(subset="region")
        return rows.drop(columns="regions").reset_index(drop=True)

    for basis, suffix in SUFFIXES.items():
        for name, label, column, count in _PER_REGION:
            weight = f"{count}_{suffix}" if count else "area_mm2"
            yield from measure(name, label, basis, "image", regions, f"{column}_{suffix}", weight)
        for role, labels in _PER_POINT.items():
            items = in_each_region(points[role, basis])
            if basis is Basis.REVIEWED:  # What nobody saw is in the automatic measures.
                items = items[~items["unreviewed"] | items["image"].isin(complete)]
            if role is Role.CELL and strata:
                has_net, value = items["has_net"], items["cell_intensity"]
                items = items.assign(
                    cell_intensity_with_net=value.where(has_net.fillna(False)),
                    cell_intensity_without_net=value.mask(has_net.fillna(True)),
                )
            for name in filter(items.__contains__, labels):
                yield from measure(name, labels[name], basis, NOUNS[role], items, name)
    for name, label in OF_TISSUE.items():
        yield from measure(name, label, Basis.AUTOMATIC, "image", regions, name, "area_mm2")

    nets = points[Role.PRIMARY, Basis.REVIEWED]
    shares = pattern_shares(nets, clustering)
    items = in_each_region(with_columns(nets, shares))
    basis = Basis.AUTOMATIC if nets["unreviewed"].any() else Basis.REVIEWED
    for name, label in mesh.LABELS.items():
        yield from measure(name, label, basis, "net", items, name, family="Mesh")
    yield from measure("keypoints", "Keypoints per net", basis, "net", items, "keypoints")
    for pattern, name in enumerate(shares.columns, start=1):
        details = f"Share of pattern {pattern}", basis, "net", items, name
        yield from measure(name, *details, family="Pattern shares", is_share=True)


def relative_to_controls(
    measures: Sequence[Measure], control: str | None, images: Sequence[Image]
) -> tuple[dict[int, Measure], list[str]]:
    """By place, those that staining changes, over the mean of their batch's control animals."""
    if control is None:
        return {}, []
    if (name := column_named("batch", extra_columns(images))) is None:
        return {}, ["Intensities are not normalised, as the table of animals has no batch column."]
    relative, unmatched = {}, set()
    for place, measure in enumerate(measures):
        if measure.name in _DEPEND_ON_STAINING:
            batch = column_of(measure.items, name)
            animals = measure.means([*ANIMAL, batch]).reset_index()
            means = animals[animals["group"] == control].groupby(batch)["value"].mean()
            usable = means[(means > 0) & (means.index != "")]
            unmatched |= set(animals[batch].fillna("")) - set(usable.index)
            column = measure.value + NORMALISED
            values = measure.items[measure.value] / measure.items[batch].map(usable).astype(float)
            relative[place] = replace(
                measure,
                name=measure.name + NORMALISED,
                label=f"{measure.label.split(' (')[0]} (relative to {control})",
                items=measure.items.assign(**{column: values}),
                value=column,
            )
    batches = some_of(natsorted(batch or "(blank)" for batch in unmatched))
    warning = f"Without a measured {control} animal, these batches have no intensities: {batches}."
    return relative, [warning] * bool(unmatched)


def column_name(measure: Measure) -> str:
    """In the tables by region and by animal."""
    if measure.item == "image":
        return measure.value
    plain = measure.name.removesuffix(NORMALISED)
    has_bases = any(plain in labels for labels in _PER_POINT.values())
    return plain + f"_{SUFFIXES[measure.basis]}" * has_bases + measure.name.removeprefix(plain)


def depth_profiles(depths: pd.DataFrame) -> Iterator[Profile]:
    for basis, suffix in SUFFIXES.items():
        for name, label, column, _ in _PER_REGION[:2]:
            value = f"{column}_{suffix}"
            if depths[value].notna().any():
                measure = Measure(
                    name, label, basis, "image", depths, value, "area_mm2", ("region",)
                )
                yield Profile(measure, "depth_um", "Depth below the pial surface (µm)")
