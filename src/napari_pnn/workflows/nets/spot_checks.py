"""Spot checks of nets, whose units are tiles of a field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import shapely

from napari_pnn.progress import Progress, silent
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import ANIMAL, Basis, Measure
from napari_pnn.study.records import Image, Position
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.regions import Layout, RegionSettings, layouts
from napari_pnn.workflows.nets.tables import NetTables, density_table
from napari_pnn.workflows.points.spot_checks import Piece, SpotChecks, Unit, survey
from napari_pnn.workflows.results.comparing import last_design

TILE_UM = 300.0


@dataclass(frozen=True)
class Tile(Unit):
    """Its corners are y, x in pixels. It reaches through all planes."""

    low: tuple[float, float]
    high: tuple[float, float]

    def holds(self, positions: Sequence[Position] | np.ndarray) -> np.ndarray:
        yx = np.reshape(positions, (-1, 3))[:, 1:]
        return np.asarray(((yx >= self.low) & (yx < self.high)).all(axis=1))


def tiles_of(image: Image, side_um: float = TILE_UM) -> list[Tile]:
    """A grid of equal tiles, as near to that size as the field allows."""
    edges = [
        np.linspace(-0.5, pixels - 0.5, max(1, round(pixels * um / side_um)) + 1).tolist()
        for pixels, um in zip((image.height, image.width), image.voxel_um[1:], strict=True)
    ]
    return [
        Tile(image.id, Unit.key_of(image, top, left, bottom, right), (top, left), (bottom, right))
        for (top, bottom), (left, right) in product(*map(pairwise, edges))
    ]


def net_spot_checks(
    study: Study, design: Design | None = None, *, progress: Progress = silent
) -> SpotChecks:
    """As they stand, by default in the design of the latest analysis."""
    fields = {each.image.id: each for each in layouts(study, study.images(), progress)}
    settings = study.settings_for(RegionSettings)

    def cut(image: Image, proposals: np.ndarray) -> Iterator[Piece]:
        counted = [point.position for point in study.decided_points(image) if point.is_counted]
        return _pieces(fields[image.id], settings, proposals, counted)

    details = Basis.AUTOMATIC, "image", density_table(study), "per_mm2_automatic", "area_mm2"
    density = Measure("density_per_mm2", "Nets per mm²", *details, ("region",), is_primary=True)
    return survey(study, density, "region", cut, design or last_design(study), "tile")


def with_spot_checks(tables: NetTables, checks: SpotChecks) -> NetTables:
    keys = [*ANIMAL, "region"]
    has_main_region = "region" in tables.animals
    return replace(
        tables,
        animals=checks.added_to(tables.animals, keys) if has_main_region else tables.animals,
        animal_regions=checks.added_to(tables.animal_regions, keys),
        measures=[*tables.measures, checks.measure],
    )


def _pieces(
    layout: Layout,
    settings: RegionSettings,
    proposals: np.ndarray,
    counted: Sequence[Position],
) -> Iterator[Piece]:
    image, um = layout.image, layout.image.voxel_um[1:]
    positions = np.reshape([*proposals[:, :3], *counted], (-1, 3))
    is_automatic, yx_um = np.arange(len(positions)) < len(proposals), positions[:, 1:] * um
    is_on_tissue, depth_um = ~(is_automatic & layout.is_on_glass(yx_um)), layout.depth_um(yx_um)
    tiles = tiles_of(image)
    boxes = [shapely.box(*(tile.low * um), *(tile.high * um)) for tile in tiles]
    for region in (*layout.regions, *layout.layers(settings)):
        in_region = is_on_tissue & region.holds(yx_um, depth_um)
        areas_mm2 = shapely.area(shapely.intersection(boxes, region.tissue)) / 1e6
        for tile, area_mm2 in zip(tiles, areas_mm2.tolist(), strict=True):
            inside = in_region & tile.holds(positions)
            counts = proposals[inside[is_automatic], 3].sum(), inside[~is_automatic].sum()
            yield Piece(tile, region.name, area_mm2, *counts, bool(image.complete))
