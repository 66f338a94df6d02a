"""The columns that every exported table shares."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from napari_pnn.study.records import Image, Position

POSITION_COLUMNS = ("image", "z_px", "y_px", "x_px", "z_um", "y_um", "x_um")


def position_columns(image: Image, position: Position) -> dict[str, Any]:
    """Where a point is. `z_um` stays empty in a stack whose z step is unknown."""
    z, y, x = position
    z_um = 0.0 if image.planes == 1 else image.z_um and z * image.z_um
    values = (z, y, x, z_um, y * image.pixel_um, x * image.pixel_um)
    rounded = (value and round(value, 4) for value in values)
    return dict(zip(POSITION_COLUMNS, (image.name, *rounded), strict=True))


def table_of(rows: Iterable[tuple[Image, dict[str, Any]]], columns: Sequence[str]) -> pd.DataFrame:
    """The rows with their image's name, animal, group and, last, the lab's own columns."""

    def filled(image: Image, row: dict[str, Any]) -> dict[str, Any]:
        extras = {f"{k}_table" if k in columns else k: v for k, v in image.extras.items()}
        names.update(dict.fromkeys(extras))
        return {"image": image.name, "animal": image.animal, "group": image.group, **extras, **row}

    names = dict.fromkeys(columns)
    records = [filled(image, row) for image, row in rows]
    return pd.DataFrame(records, columns=list(names))
