"""Named regions of an image, and the nets per mm² in each."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from napari_pnn.errors import InputError
from napari_pnn.formats.regions import read_regions
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import REGION, Image, Position, Shape, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.columns import table_of
from napari_pnn.workflows.common.outcome import Outcome, counted

UNNAMED = "Region"

_COLUMNS = (
    *("image", "animal", "group", "region", "area_mm2"),
    *("nets_reviewed", "per_mm2_reviewed", "nets_automatic", "per_mm2_automatic"),
)


def density_table(study: Study, image: Image | None = None) -> pd.DataFrame:
    """A row for each named region of one image, or of every image.

    The reviewed count is of the accepted nets that are not excluded. It is missing until the image
    is marked complete. The automatic count is what the study's model found at the study's
    threshold, whatever people made of it, and is missing where that model has not run.
    """
    shapes = defaultdict(list)
    for shape in study.shapes(REGION, image):
        shapes[shape.image_id].append(shape)
    images = [image] if image else study.images()
    rows = [
        (each, row)
        for each in images
        if each.id in shapes
        for row in _densities(study, each, shapes[each.id])
    ]
    kinds = {name: "Int64" if name.startswith("nets") else float for name in _COLUMNS[4:]}
    return table_of(rows, _COLUMNS).astype(kinds)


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


def _densities(study: Study, image: Image, shapes: Sequence[Shape]) -> list[dict[str, Any]]:
    named = defaultdict(list)
    for shape in shapes:
        named[shape.name or UNNAMED].append(shape)
    centres = {"reviewed": _reviewed(study, image), "automatic": study.automatic_positions(image)}
    rows = []
    for name, parts in named.items():
        area = _covered(parts, image)
        area_mm2 = area.area * (image.pixel_um / 1000) ** 2
        row: dict[str, Any] = {"region": name, "area_mm2": area_mm2}
        for way, zyx in centres.items():
            if zyx is not None and area_mm2:
                count = int(shapely.intersects_xy(area, *np.reshape(zyx, (-1, 3)).T[1:]).sum())
                row |= {f"nets_{way}": count, f"per_mm2_{way}": count / area_mm2}
        rows.append(row)
    return rows


def _reviewed(study: Study, image: Image) -> list[Position] | None:
    if not image.complete:
        return None
    nets = (p for p in study.points(image) if p.status == Status.ACCEPTED and not p.excluded)
    return [net.position for net in nets]


def _covered(shapes: Sequence[Shape], image: Image) -> shapely.Geometry:
    """The part of the image that lies in any of the shapes. A lasso may cross itself."""
    polygons = [shapely.make_valid(shapely.Polygon(shape.outline)) for shape in shapes]
    field = shapely.box(-0.5, -0.5, image.height - 0.5, image.width - 0.5)
    return shapely.union_all(polygons).intersection(field)
