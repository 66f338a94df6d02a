"""The columns that every exported table shares."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_pnn.study.records import Image, ImportedLabel, Point, Position

POSITION_COLUMNS = ("image", "z_px", "y_px", "x_px", "z_um", "y_um", "x_um")
LAB_SUFFIX = "_table"
"""Marks a lab's own column that is named like one of ours."""
_DECIMALS = 4


def position_columns(image: Image, position: Position) -> dict[str, Any]:
    """Where a point is. `z_um` stays empty in a stack whose z step is unknown."""
    sizes = _voxel(image).values()
    values = (*position, *(size and at * size for at, size in zip(position, sizes, strict=True)))
    rounded = (value and round(value, _DECIMALS) for value in values)
    return dict(zip(POSITION_COLUMNS, (image.name, *rounded), strict=True))


def extra_columns(images: Iterable[Image]) -> list[str]:
    """The names of the lab's own columns."""
    return list(dict.fromkeys(name for image in images for name in image.extras))


def table_of(rows: Iterable[tuple[Image, dict[str, Any]]], columns: Sequence[str]) -> pd.DataFrame:
    """The rows with their image's name, animal, group and, last, the lab's own columns."""

    def filled(image: Image, row: dict[str, Any]) -> dict[str, Any]:
        extras = {k + LAB_SUFFIX if k in columns else k: v for k, v in image.extras.items()}
        names.update(dict.fromkeys(extras))
        return {"image": image.name, "animal": image.animal, "group": image.group, **extras, **row}

    names = dict.fromkeys(columns)
    records = [filled(image, row) for image, row in rows]
    return pd.DataFrame(records, columns=list(names))


def table_of_positions(
    images: Sequence[Image], records: Sequence[Point | ImportedLabel], columns: Sequence[str]
) -> pd.DataFrame:
    """As `table_of`, for very many records: their positions, and then these fields of theirs."""
    row_of = {image.id: row for row, image in enumerate(images)}
    rows = [row_of[record.image_id] for record in records]
    voxels = ((image, _voxel(image)) for image in images)
    table = table_of(voxels, (*POSITION_COLUMNS, *columns)).take(rows).reset_index(drop=True)
    for axis in "zyx":
        pixels = np.array([getattr(record, axis) for record in records], float)
        table[f"{axis}_px"] = pixels.round(_DECIMALS)
        table[f"{axis}_um"] = (pixels * table[f"{axis}_um"].astype(float)).round(_DECIMALS)
    for name in set(columns) - {"animal", "group"}:
        table[name] = [getattr(record, name) for record in records]
    return table


def _voxel(image: Image) -> dict[str, float | None]:
    z_um = 0.0 if image.planes == 1 else image.z_um
    return {"z_um": z_um, "y_um": image.pixel_um * image.aspect, "x_um": image.pixel_um}


def column_of(table: pd.DataFrame, name: str) -> str:
    """The name that a lab's column has in the table."""
    return name + LAB_SUFFIX if name + LAB_SUFFIX in table else name


def with_columns(table: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """A lab's column that is named like one of ours is kept, with a suffix."""
    return table.rename(columns={name: name + LAB_SUFFIX for name in ours.columns}).join(ours)
