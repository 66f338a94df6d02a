"""The regions of an image: its tissue, what people draw, and layers below the pial surface."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_pnn.errors import InputError
from napari_pnn.formats.regions import read_regions
from napari_pnn.pnn import tissue
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Shape
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.nets.planes import measure_all, planes_of

REGION = "region"
"""The role of a region's shapes. Those of one name in an image count as one region."""
SURFACE = "pial surface"
"""The role of the open line from which depth is measured. An image has at most one."""
UNNAMED, WHOLE = "Region", "whole"
MOST_LAYERS, MOST_DEPTH_BINS = 20, 200
_EDGE_UM = 8.0  # The tissue's edge is known no better than this.


@dataclass(frozen=True)
class RegionSettings:
    """They hold for the whole study."""

    exclude_glass: bool = True
    layers: Sequence[tuple[str, float]] = ()
    """Each layer's name and the depth of its lower border in µm, from the surface down."""
    depth_bin_um: float = 100.0
    stained_threshold: float = 0.0
    """On the 0–255 scale. At 0 it is set from the study's own images."""
    control_group: str | None = None
    """Intensities are also given relative to this group's animals in the same `batch`."""


@dataclass(frozen=True)
class Region:
    """In µm. A band of depth is a region too."""

    name: str
    within: shapely.Geometry
    """What was drawn, or the whole field."""
    tissue: shapely.Geometry
    depths_um: tuple[float, float] | None = None
    layer: str = ""

    @property
    def area_mm2(self) -> float:
        return float(self.tissue.area) / 1e6

    def holds(self, yx_um: np.ndarray, depth_um: np.ndarray) -> np.ndarray:
        top, bottom = self.depths_um or (None, None)
        is_inside = shapely.intersects_xy(self.within, yx_um)
        return is_inside if top is None else is_inside & (depth_um >= top) & (depth_um < bottom)


class Layout:
    """All geometry of one image, in µm."""

    def __init__(self, image: Image, shapes: Sequence[Shape], glass_px: shapely.Geometry) -> None:
        self.image = image
        self.glass = _in_um(glass_px, image)
        field = _in_um(tissue.field_of((image.height, image.width)), image)
        named = defaultdict(list)
        for shape in shapes:
            if shape.role == REGION:
                named[shape.name or UNNAMED].append(shape)
        self.whole = Region(WHOLE, field, field.difference(self.glass))
        drawn = {name: _in_um(_covered(parts, image), image) for name, parts in named.items()}
        self.regions = [Region(n, area, area.difference(self.glass)) for n, area in drawn.items()]
        self.regions = self.regions or [self.whole]
        lines = [shapely.LineString(shape.outline) for shape in shapes if shape.role == SURFACE]
        self.surface = _in_um(lines[-1], image) if lines else None
        self._below = self.surface and tissue.side_below(self.surface, field, self.glass)

    def depth_um(self, yx_um: np.ndarray) -> np.ndarray:
        """NaN without a pial surface, and negative above it."""
        if self.surface is None:
            return np.full(len(yx_um), np.nan)
        distances = shapely.distance(self.surface, shapely.points(yx_um))
        return np.where(shapely.intersects_xy(self._below, yx_um), distances, -distances)

    def is_on_glass(self, yx_um: np.ndarray) -> np.ndarray:
        on_tissue = self.whole.tissue.buffer(_EDGE_UM, quad_segs=2)
        return ~shapely.intersects_xy(on_tissue, yx_um)

    def layers(self, settings: RegionSettings) -> list[Region]:
        """Those of each region, named as "L4", or in a drawn one as "V1 L4"."""
        depths = [0.0, *(bottom for _, bottom in settings.layers)]
        name_at = {bottom: name for name, bottom in settings.layers}
        layers = []
        for band in self._bands(depths):
            assert band.depths_um is not None
            layer = name_at[band.depths_um[1]]
            name = layer if band.name == WHOLE else f"{band.name} {layer}"
            layers.append(replace(band, name=name, layer=layer))
        return layers

    def depth_bins(self, settings: RegionSettings) -> list[Region]:
        """Those of each region, under its name."""
        if self.surface is None:
            return []
        deepest = shapely.hausdorff_distance(self.surface, self.whole.within)
        count = min(math.ceil(deepest / settings.depth_bin_um), MOST_DEPTH_BINS)
        return list(self._bands((np.arange(count + 1) * settings.depth_bin_um).tolist()))

    def _bands(self, depths: Sequence[float]) -> Iterator[Region]:
        if self.surface is None:
            return
        bands = tissue.bands(self.surface, self._below, np.array(depths))
        for region in self.regions:
            parts = shapely.intersection(bands, region.tissue)
            for part, between in zip(parts, pairwise(depths), strict=True):
                if part.area:
                    yield replace(region, tissue=part, depths_um=between)


def layouts(study: Study, images: Sequence[Image], progress: Progress = silent) -> list[Layout]:
    shapes = defaultdict(list)
    for shape in study.records(Shape, images[0] if len(images) == 1 else None):
        shapes[shape.image_id].append(shape)
    glass = glass_of(study, images, progress)
    return [Layout(i, shapes[i.id], glass.get(i.id, shapely.Polygon())) for i in images]


def glass_of(
    study: Study, images: Sequence[Image], progress: Progress = silent
) -> dict[int, shapely.Geometry]:
    """By image id, in pixels, for the images that show any."""
    if not study.settings_for(RegionSettings).exclude_glass:
        return {}
    wide = [i for i in images if tissue.can_show_glass((i.height, i.width), i.pixel_um)]
    results = measure_all(study, _GLASS, list(map(Task, wide)), progress)
    found = {wide[n].id: shapely.from_wkb(each["wkb"].tobytes()) for n, each in results.items()}
    return {number: glass for number, glass in found.items() if not glass.is_empty}


def import_regions(study: Study, image: Image, file: str | Path) -> Outcome:
    """Add the areas of an ImageJ .roi or .zip file, or of napari's shapes CSV, in pixels."""
    shapes = [
        Shape(
            image_id=image.id,
            role=REGION,
            name=region.name,
            outline=region.outline.round(2).tolist(),
        )
        for region in read_regions(Path(file))
    ]
    for shape in shapes:
        if not _covered([shape], image).area:
            raise InputError(f"{file}: {shape.name or 'a region'} lies outside the image")
    known = [(shape.name, shape.outline) for shape in study.shapes(REGION, image)]
    new = [shape for shape in shapes if (shape.name, shape.outline) not in known]
    with study.history.edit(f"Import {counted(len(new), 'region')}", ActionKind.IMPORT) as edit:
        for shape in new:
            edit.insert(shape)
    return Outcome(f"Imported {counted(len(new), 'new region')}.")


def rename_regions(study: Study, shapes: Sequence[Shape], name: str) -> None:
    with study.history.edit(f"Name a region {name}") as edit:
        for shape in shapes:
            edit.update(shape, name=name.strip())


def copy_regions(study: Study, source: Image, targets: Sequence[Image]) -> Outcome:
    """Copy the regions and the pial surface, at their size in µm.

    An image keeps a region of the same name that it has already, and its own pial surface.
    """
    shapes = [shape for shape in study.records(Shape, source) if shape.role in (REGION, SURFACE)]
    if not shapes:
        raise InputError("This image has no region or pial surface to copy.")
    copies = []
    for image in targets:
        present = {(shape.role, shape.name) for shape in study.records(Shape, image)}
        zoom = source.voxel_um[1:] / image.voxel_um[1:]
        for shape in shapes:
            if (shape.role, shape.name) not in present:
                outline = ((np.array(shape.outline) + 0.5) * zoom - 0.5).round(2).tolist()
                copies.append(replace(shape, id=0, image_id=image.id, outline=outline))
    changed = counted(len({copy.image_id for copy in copies}), "image")
    with study.history.edit(f"Copy regions to {changed}") as edit:
        for copy in copies:
            edit.insert(copy)
    return Outcome(f"Copied to {changed}. Check that they fit. An image's own regions were kept.")


def set_pial_surface(study: Study, image: Image, line: Sequence[Sequence[float]] | None) -> None:
    """A line of y, x in pixels, in place of any earlier one. None removes it."""
    corners = None if line is None else np.asarray(line, float).round(2)
    if corners is not None and not (np.isfinite(corners).all() and np.ptp(corners, axis=0).any()):
        raise InputError("The pial surface must be a line through at least two points.")
    with study.history.edit(f"{'Delete' if line is None else 'Draw'} the pial surface") as edit:
        for shape in study.shapes(SURFACE, image):
            edit.delete(shape)
        if corners is not None:
            edit.insert(Shape(image_id=image.id, role=SURFACE, outline=corners.tolist()))


def set_layers(study: Study, layers: Sequence[tuple[str, float]]) -> None:
    """Each layer's name and the depth of its lower border in µm, from the surface down."""
    names, depths = [name.strip() for name, _ in layers], [0, *(depth for _, depth in layers)]
    if len(names) > MOST_LAYERS or len(set(names) - {"", WHOLE}) < len(names):
        raise InputError(f"Give each layer a name of its own. There can be {MOST_LAYERS} layers.")
    if not all(top < bottom < math.inf for top, bottom in pairwise(depths)):
        raise InputError("Each layer must end deeper than the one before it.")
    with study.history.edit("Set the layers", ActionKind.RULE) as edit:
        edit.set(layers=list(zip(names, map(float, depths[1:]), strict=True)))


def _covered(shapes: Sequence[Shape], image: Image) -> shapely.Geometry:
    """The part of the image that lies in any of the shapes. A lasso may cross itself."""
    polygons = [shapely.make_valid(shapely.Polygon(shape.outline)) for shape in shapes]
    return shapely.union_all(polygons).intersection(tissue.field_of((image.height, image.width)))


def _in_um(geometry: shapely.Geometry, image: Image) -> shapely.Geometry:
    return shapely.transform(geometry, lambda yx: yx * image.voxel_um[1:])


def _find_glass(file: Path, image: Image, _: Sequence[Any]) -> Iterator[Arrays]:
    glass = tissue.find_glass(planes_of(read_pixels(file, image), "mean")(0), image.pixel_um)
    yield {"wkb": np.frombuffer(glass.wkb, np.uint8)}


_GLASS = Method("Finding the tissue", 1, _find_glass)
