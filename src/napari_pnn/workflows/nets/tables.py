"""Every measure of a study of nets, as tidy tables. All that shows a number takes it from here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.pnn.tissue import pair_cells_with_nets
from napari_pnn.progress import Progress, part, silent
from napari_pnn.stats.measures import ANIMAL, Basis, Measure, Profile
from napari_pnn.study.records import Image, Kind, Role, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.columns import (
    LAB_SUFFIX,
    POSITION_COLUMNS,
    position_columns,
    table_of,
    with_columns,
)
from napari_pnn.workflows.common.outcome import counted, some_of
from napari_pnn.workflows.nets import intensity, mesh
from napari_pnn.workflows.nets.bit_depth import depth_warnings
from napari_pnn.workflows.nets.describing import Net
from napari_pnn.workflows.nets.intensity import Diffuse, Mark
from napari_pnn.workflows.nets.measures import (
    NOUNS,
    OF_TISSUE,
    SUFFIXES,
    column_name,
    depth_profiles,
    net_measures,
    pattern_shares,
    relative_to_controls,
)
from napari_pnn.workflows.nets.patterns import Clustering, cluster_if_possible
from napari_pnn.workflows.nets.regions import WHOLE, Layout, Region, RegionSettings, layouts
from napari_pnn.workflows.points.review import awaiting_review

_HAS_CELL = {"PV+": True, "PV−": False}  # by a tag, where an image has no channel of cells
_STAINED_FROM_SDS = 3
_DOUBTFUL_ON_GLASS = 0.1
_COUNTS = (
    *("nets", "per_mm2", "cells", "cells_per_mm2"),
    *("cells_with_net_percent", "nets_with_cell_percent"),
)
_COUNT_COLUMNS = [f"{name}_{suffix}" for name in _COUNTS for suffix in SUFFIXES.values()]
_PLACE_COLUMNS = ("image", "animal", "group", "region", "layer")


_Key = tuple[Role, Basis]
_Row = dict[str, Any]


@dataclass(frozen=True)
class NetTables:
    points: dict[_Key, pd.DataFrame]
    """A row for each net or cell: the counted ones, and those of the automatic count."""
    regions: pd.DataFrame
    """A row for each image and region. Cropped nets have none."""
    depths: pd.DataFrame
    animals: pd.DataFrame
    animal_regions: pd.DataFrame
    measures: list[Measure]
    """What groups are compared on."""
    profiles: list[Profile]
    described: list[Net]
    """The rows of `nets`."""
    clustering: Clustering | None
    stained_threshold: float | None
    warnings: list[str]

    @property
    def nets(self) -> pd.DataFrame:
        return self.points[Role.PRIMARY, Basis.REVIEWED]

    def by_name(self) -> dict[str, pd.DataFrame]:
        """As they are written. But for the first two, empty ones are left out."""
        more = {
            "regions": self.regions,
            "animal_regions": self.animal_regions,
            "depths": self.depths,
            "cells": self.points[Role.CELL, Basis.REVIEWED],
            "nets_automatic": self.points[Role.PRIMARY, Basis.AUTOMATIC],
            "cells_automatic": self.points[Role.CELL, Basis.AUTOMATIC],
        }
        return {"nets": self.nets, "animals": self.animals} | {
            name: table for name, table in more.items() if len(table)
        }


@dataclass
class _Marks:
    """The nets, or the cells, of one image on one basis."""

    marks: list[Mark]
    is_whole: bool  # whether they are all that there are, and so make a count
    rows: list[_Row] = field(init=False)

    def __post_init__(self) -> None:
        self.rows = [{} for _ in self.marks]

    def place_in(self, layout: Layout) -> None:
        positions = np.reshape([mark.position for mark in self.marks], (-1, 3))
        self.zyx_um = positions * layout.image.voxel_um
        self.depth_um = layout.depth_um(self.zyx_um[:, 1:])
        # Whoever saw a net on what passes for glass knows better.
        is_seen = np.array([_is_seen(mark) for mark in self.marks], bool)
        self.is_on_tissue = is_seen | ~layout.is_on_glass(self.zyx_um[:, 1:])
        self.has_partner: np.ndarray | None = None

    def within(self, region: Region) -> np.ndarray:
        return self.is_on_tissue & region.holds(self.zyx_um[:, 1:], self.depth_um)


def net_tables(study: Study, *, progress: Progress = silent) -> NetTables:
    """Measure all nets, cells and regions. No file is written."""
    described, clustering, warnings = cluster_if_possible(study, part(progress, 0, 0.45))
    images, settings = study.images(), study.settings_for(RegionSettings)
    marks = _marks_of(study, images, described)
    if not described and not any(own.is_whole for of in marks.values() for own in of.values()):
        raise InputError(f"{study.folder}: no net is counted yet; detect nets, or click on each")
    fields = layouts(study, images, part(progress, 0.45, 0.5)) if study.kind is Kind.FIELDS else []
    _add_intensities(study, marks, part(progress, 0.5, 0.75))
    meshes = mesh.net_meshes(study, described, progress=part(progress, 0.75, 0.9))
    _add_descriptions(marks[Role.PRIMARY, Basis.REVIEWED], described, meshes, clustering)

    places = [(each, r) for each in fields for r in (*each.regions, *each.layers(settings))]
    for layout in fields:
        _add_places(layout, {key: of[layout.image.id] for key, of in marks.items()}, settings)
    areas = [(each.image, r) for each, r in (*places, *((each, each.whole) for each in fields))]
    diffuse = intensity.measure_regions(study, areas, part(progress, 0.9, 1))
    threshold = None
    if fields:
        threshold = settings.stained_threshold or _stained_threshold(diffuse[len(places) :])
    regions = _region_table(places, diffuse, threshold or 0, marks)
    bins = [(each, band) for each in fields for band in each.depth_bins(settings)]
    depths = _depth_table(bins, marks)

    points = {key: _point_table(study, key, of) for key, of in marks.items()}
    complete = [image.name for image in images if image.complete]
    measures = list(net_measures(points, complete, regions, clustering))
    relative, unmatched = relative_to_controls(measures, settings.control_group, images)
    every = [*measures, *relative.values()]
    regions = _with_means(regions, every, ["image", "region"])
    by_region = _animal_regions(regions, every)
    points = {key: table.drop(columns="regions") for key, table in points.items()}
    nets = points[Role.PRIMARY, Basis.REVIEWED]
    warnings += [*_review_warnings(study, nets), *depth_warnings(study), *unmatched]
    return NetTables(
        points=points,
        regions=regions,
        depths=depths,
        animals=_animal_table(nets, by_region, clustering, images),
        animal_regions=by_region,
        measures=[relative.get(place, measure) for place, measure in enumerate(measures)],
        profiles=list(depth_profiles(depths)),
        described=described,
        clustering=clustering,
        stained_threshold=threshold,
        warnings=warnings + _glass_warnings(fields, marks[Role.PRIMARY, Basis.AUTOMATIC]),
    )


def density_table(
    study: Study, image: Image | None = None, *, progress: Progress = silent
) -> pd.DataFrame:
    """The counts of `net_tables(study).regions` alone, for one image or for all.

    A reviewed count is missing until the image is marked complete, and an automatic one where the
    study's model has not run.
    """
    images, settings = [image] if image else study.images(), study.settings_for(RegionSettings)
    marks, rows = _marks_of(study, images), []
    for layout in layouts(study, images, progress):
        own = {key: of[layout.image.id] for key, of in marks.items()}
        _add_places(layout, own, settings)
        rows += [
            (layout.image, _counts(r, own)) for r in (*layout.regions, *layout.layers(settings))
        ]
    return _count_table(rows)


def _marks_of(
    study: Study, images: Sequence[Image], described: Sequence[Net] | None = None
) -> dict[_Key, dict[int, _Marks]]:
    marks: dict[_Key, dict[int, _Marks]] = {(r, basis): {} for r in Role for basis in SUFFIXES}
    for role in Role:
        if role is Role.PRIMARY and described is not None:
            points = [net.point for net in described]
        else:
            points = study.points(images[0] if len(images) == 1 else None, role)
        counted_in = defaultdict(list)
        for point in points:
            if point.is_counted:
                counted_in[point.image_id].append(point)
        for image in images:
            is_stained = role in image.roles
            own = [Mark(image, p.position, p) for p in counted_in[image.id] if is_stained]
            marks[role, Basis.REVIEWED][image.id] = _Marks(own, image.complete and is_stained)
            is_searched = is_stained and study.kind is Kind.FIELDS
            found = study.automatic_positions(image, role) if is_searched else None
            own = [Mark(image, position) for position in found or ()]
            marks[role, Basis.AUTOMATIC][image.id] = _Marks(own, found is not None)
    return marks


def _is_seen(mark: Mark) -> bool:
    return mark.point is not None and not mark.point.unreviewed


def _add_intensities(
    study: Study, marks: dict[_Key, dict[int, _Marks]], progress: Progress
) -> None:
    for step, ((role, basis), by_image) in enumerate(marks.items()):
        every = [mark for own in by_image.values() for mark in own.marks]
        around = None
        if every and basis is Basis.REVIEWED:  # An excluded net is no background either.
            around = [p for p in study.points(None, role) if p.status == Status.ACCEPTED]
        own_part = part(progress, step / len(marks), (step + 1) / len(marks))
        measured = intensity.measure_marks(study, role, every, around, own_part)
        rows = (row for own in by_image.values() for row in own.rows)
        for row, each in zip(rows, measured, strict=True):
            row |= each.values


def _add_descriptions(
    marks: dict[int, _Marks],
    nets: Sequence[Net],
    meshes: pd.DataFrame,
    clustering: Clustering | None,
) -> None:
    pattern_of = clustering.pattern_of if clustering else {}
    rows = (row for own in marks.values() for row in own.rows)
    bins = _hnd_columns(nets[0].hnd.shape) if nets else []
    for row, net, structure in zip(rows, nets, meshes.to_dict("records"), strict=True):
        row |= {str(name): value for name, value in structure.items()}
        row |= dict(zip(bins, net.hnd.ravel().tolist(), strict=True))
        row["keypoints"] = len(net.keypoints) if net.is_resolved else None
        row["pattern"] = pattern_of.get(net.point.id)
        row |= {"flags": "; ".join(net.flags), "full_scale": net.full_scale}


def _hnd_columns(shape: tuple[int, ...]) -> list[str]:
    return [f"hnd_{k + 1}_{n + 1}" for k, n in np.ndindex(shape)]


def _add_places(layout: Layout, marks: dict[_Key, _Marks], settings: RegionSettings) -> None:
    """Give each net and cell of an image its regions, its depth and its partner."""
    layers = layout.layers(settings)
    for own in marks.values():
        own.place_in(layout)
        held = [(region, own.within(region)) for region in (*layout.regions, *layers)]
        for place, (row, depth) in enumerate(zip(own.rows, own.depth_um.tolist(), strict=True)):
            regions = [region for region, holds in held if holds[place]]
            row["regions"] = [region.name for region in regions]
            row["region"] = "; ".join(r.name for r in regions if r.depths_um is None)
            row["depth_um"] = round(depth, 2)
            row["layer"] = next((region.layer for region in regions if region.layer), "")
    for basis in SUFFIXES:
        nets, cells = marks[Role.PRIMARY, basis], marks[Role.CELL, basis]
        if cells.is_whole or cells.marks:
            _pair(nets, cells)
        elif Role.CELL not in layout.image.roles:
            tags = [_HAS_CELL.get(mark.point.tag) if mark.point else None for mark in nets.marks]
            nets.has_partner = np.array(tags) if tags and None not in tags else None
            for row, has_cell in zip(nets.rows, tags, strict=True):
                row["has_cell"] = has_cell


def _pair(nets: _Marks, cells: _Marks) -> None:
    pairs = pair_cells_with_nets(cells.zyx_um, nets.zyx_um)
    for own, other, noun, (mine, theirs) in (
        (cells, nets, "net", pairs.T),
        (nets, cells, "cell", pairs.T[::-1]),
    ):
        own.has_partner = np.isin(np.arange(len(own.marks)), mine)
        # Until an image is complete, a missing partner may only be unmarked.
        for row, has in zip(own.rows, own.has_partner.tolist(), strict=True):
            row[f"has_{noun}"] = has if has or other.is_whole else None
        for place, partner in zip(mine, theirs, strict=True):
            if point := other.marks[partner].point:
                own.rows[place][f"{noun}_id"] = point.id


def _counts(region: Region, marks: dict[_Key, _Marks]) -> _Row:
    row: _Row = {"region": region.name, "layer": region.layer, "area_mm2": region.area_mm2}
    for (role, basis), own in marks.items():
        if not own.is_whole:
            continue
        is_net, suffix, held = role is Role.PRIMARY, SUFFIXES[basis], own.within(region)
        row[f"{NOUNS[role]}s_{suffix}"] = count = int(held.sum())
        if region.area_mm2:
            row[f"{'cells_' * (not is_net)}per_mm2_{suffix}"] = count / region.area_mm2
        if own.has_partner is not None and count:
            name = "nets_with_cell" if is_net else "cells_with_net"
            row[f"{name}_percent_{suffix}"] = 100 * own.has_partner[held].mean()
    return row


def _count_table(rows: Sequence[tuple[Image, _Row]], more: Sequence[str] = ()) -> pd.DataFrame:
    numbers = ["area_mm2", *_COUNT_COLUMNS, *more]
    whole = [f"{noun}s_{suffix}" for noun in NOUNS.values() for suffix in SUFFIXES.values()]
    kinds = {name: "Int64" if name in whole else "float" for name in numbers}
    return table_of(rows, (*_PLACE_COLUMNS, *numbers)).astype(kinds)


def _stained_threshold(tissues: Sequence[Diffuse]) -> float:
    """Well above the neuropil of the study's typical image. It knows nothing of groups."""
    ranks = np.searchsorted(intensity.QUANTILES, [0.16, 0.5, 0.84])
    low, middle, high = np.array([each.quantiles[ranks] for each in tissues]).T
    return float(f"{np.nanmedian(middle + _STAINED_FROM_SDS * (high - low) / 2):.3g}")


def _region_table(
    places: Sequence[tuple[Layout, Region]],
    diffuse: Sequence[Diffuse],
    threshold: float,
    marks: dict[_Key, dict[int, _Marks]],
) -> pd.DataFrame:
    rows = []
    for (layout, region), (mean, quantiles) in zip(places, diffuse, strict=False):
        own = {key: of[layout.image.id] for key, of in marks.items()}
        row = _counts(region, own) | {"diffuse_wfa": mean}
        if np.isfinite(mean):
            row["stained_area_percent"] = 100 * np.mean(quantiles > threshold)
        for basis, suffix in SUFFIXES.items():
            if (nets := own[Role.PRIMARY, basis]).is_whole and region.area_mm2:
                shares = np.array([each["wfa_mean"] for each in nets.rows]) / 255
                row[f"energy_{suffix}"] = shares[nets.within(region)].sum() / region.area_mm2
        rows.append((layout.image, row))
    return _count_table(rows, [*(f"energy_{suffix}" for suffix in SUFFIXES.values()), *OF_TISSUE])


def _depth_table(
    bins: Sequence[tuple[Layout, Region]], marks: dict[_Key, dict[int, _Marks]]
) -> pd.DataFrame:
    rows = []
    for layout, band in bins:
        own = {key: of[layout.image.id] for key, of in marks.items()}
        rows.append((layout.image, _counts(band, own) | {"depth_um": np.mean(band.depths_um or 0)}))
    table = _count_table(rows, ["depth_um"])
    table.insert(len(_PLACE_COLUMNS), "depth_um", table.pop("depth_um"))
    return table


def _point_table(study: Study, key: _Key, marks: dict[int, _Marks]) -> pd.DataFrame:
    """Its `regions` holds a list for each row: all that it counts in."""
    (role, basis), rows = key, []
    for own in marks.values():
        for (image, position, point), row in zip(own.marks, own.rows, strict=True):
            known = (
                {"id": point.id, "tag": point.tag, "unreviewed": point.unreviewed} if point else {}
            )
            rows.append((image, position_columns(image, position) | known | row))
    means = {name: None for _, row in rows for name in row if name.startswith(intensity.MEAN)}
    partner, s = "cell" if role is Role.PRIMARY else "net", study.settings
    columns = [*POSITION_COLUMNS[1:], *intensity.COLUMNS[role], *means, "regions"]
    if study.kind is Kind.FIELDS:
        columns += ["region", "layer", "depth_um", f"has_{partner}"]
        columns += [f"{partner}_id"] * (basis is Basis.REVIEWED)
    if basis is Basis.REVIEWED:
        columns = ["id", *columns, "tag", "unreviewed"]
    if key == (Role.PRIMARY, Basis.REVIEWED):
        bins = _hnd_columns((s.neighbours, s.bins))
        columns = ["keypoints", "pattern", *bins, "flags", *columns, "full_scale"]
        columns += [*mesh.LABELS, mesh.NOTES]
    kinds = dict.fromkeys(("keypoints", "pattern", f"{partner}_id"), "Int64")
    kinds |= {f"has_{partner}": "boolean", "unreviewed": "bool"}
    kinds |= dict.fromkeys((*intensity.COLUMNS[role], *mesh.LABELS), "float")
    table = table_of(rows, ("image", "animal", "group", *columns))
    return table.astype({name: kind for name, kind in kinds.items() if name in columns})


def _with_means(table: pd.DataFrame, measures: Sequence[Measure], keys: list[str]) -> pd.DataFrame:
    if table.empty:
        return table
    rows = pd.MultiIndex.from_frame(table[keys])
    means = {
        column_name(measure): measure.means(keys)["value"].reindex(rows).to_numpy()
        for measure in measures
        if not (measure.item == "image" and measure.value in table)
    }
    return with_columns(table, pd.DataFrame(means, index=table.index))


def _animal_regions(regions: pd.DataFrame, measures: Sequence[Measure]) -> pd.DataFrame:
    keys = ["animal", "group", "region"]
    rows = regions[regions["animal"] != ""].groupby(keys, sort=False)
    sums = rows[["area_mm2", *regions.select_dtypes("Int64")]].sum(min_count=1)
    return _with_means(
        pd.concat([rows.size().rename("images"), sums], axis=1).reset_index(), measures, keys
    )


def _animal_table(
    nets: pd.DataFrame,
    by_region: pd.DataFrame,
    clustering: Clustering | None,
    images: Sequence[Image],
) -> pd.DataFrame:
    """Means over each animal's counted nets and, if the study has one main region, its measures."""
    shares = pattern_shares(nets, clustering)
    items = with_columns(nets, shares)
    brightness = [*intensity.COLUMNS[Role.PRIMARY], *nets.filter(regex=f"^{intensity.MEAN}")]
    brightness = [name for name in brightness if pd.api.types.is_float_dtype(nets[name])]
    table = items.groupby(ANIMAL).size().rename("nets").to_frame()
    for name in ("keypoints", *brightness, *shares, *mesh.LABELS):
        table[name] = Measure(name, "", Basis.REVIEWED, "net", items, name).means(ANIMAL)["value"]
    names = set(by_region["region"])
    if len(names) == 1 or WHOLE in names:
        main = by_region[by_region["region"] == (WHOLE if WHOLE in names else names.pop())]
        main = main.set_index(ANIMAL)
        table = table.join(main.drop(columns=table.columns, errors="ignore"), how="outer")
    labels = table_of(((image, {}) for image in images), ("animal", "group", "image"))
    by_animal = labels[labels["animal"] != ""].groupby(ANIMAL)
    animals = pd.DataFrame(index=by_animal.size().index).join(table)
    animals["nets"] = animals["nets"].fillna(0).astype(int)
    if extras := list(labels.columns[3:]):
        renamed = {name: name + LAB_SUFFIX for name in animals.columns}
        animals = animals.join(by_animal[extras].agg(_distinct).rename(columns=renamed))
    return animals.loc[natsorted(animals.index)].swaplevel().reset_index()


def _distinct(values: pd.Series) -> str:
    return "; ".join(natsorted(filter(None, values.dropna().unique())))


def _review_warnings(study: Study, nets: pd.DataFrame) -> Iterator[str]:
    if waiting := awaiting_review(study):
        yield f"Not yet reviewed, and so only in automatic counts: {counted(waiting, 'proposal')}."
    if unseen := int(nets["unreviewed"].sum()):
        yield f"Accepted without review: {unseen:,} of {counted(len(nets), 'net')}."


def _glass_warnings(fields: Sequence[Layout], nets: dict[int, _Marks]) -> list[str]:
    names = [
        layout.image.name
        for layout in fields
        if (~(on := nets[layout.image.id].is_on_tissue)).sum() > 2 + _DOUBTFUL_ON_GLASS * len(on)
    ]
    warning = (
        f"Many detected nets lie on what was taken for glass, and are left out: {some_of(names)}. "
        "If it is dark tissue, untick Exclude glass and holes."
    )
    return [warning] * bool(names)
