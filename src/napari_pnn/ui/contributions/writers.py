"""File > Save for a points layer, in formats that napari lacks. Its own CSV stays its own."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pint

from napari_pnn.errors import InputError
from napari_pnn.formats.labels.imagej import write_rois
from napari_pnn.formats.labels.qupath import geojson_text
from napari_pnn.formats.regions import AREA_SHAPES, as_polygon
from napari_pnn.formats.workbooks import write_xlsx
from napari_pnn.study.records import Status, as_position
from napari_pnn.workflows.common.output import output_file


def write_points(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """As `.xlsx`, ImageJ's `.zip` or QuPath's `.geojson`, which also takes a layer of shapes."""
    by_kind = {kind: (data, attributes) for data, attributes, kind in layers}
    data, attributes = by_kind["points"]
    suffix, positions = Path(path).suffix.lower(), np.asarray(data, float)
    features = pd.DataFrame(attributes.get("features"), index=range(len(positions)))
    if "shapes" in by_kind and suffix != ".geojson":
        raise InputError(f"{path}: only a .geojson file holds shapes beside points")
    # Only a table has a status, so elsewhere a proposal would pass for a reviewed point.
    status = features.get("status", pd.Series("", features.index))
    accepted = positions[~status.isin([Status.PROPOSED, Status.REJECTED])]
    points = ((as_position(row), "") for row in accepted[:, -3:].tolist())
    is_stack = positions.shape[1] > 2
    with output_file(path) as output:
        if suffix == ".zip":
            write_rois(output.draft, points, is_stack=is_stack)
        elif suffix == ".geojson":
            regions = _regions(*by_kind["shapes"]) if "shapes" in by_kind else []
            output.draft.write_text(geojson_text(points, regions, is_stack=is_stack), "utf-8")
        else:
            write_xlsx(output.draft, {"points": _table(positions, features, attributes)})
    return [path]


def _regions(shapes: list[np.ndarray], attributes: dict[str, Any]) -> list[tuple[str, np.ndarray]]:
    kinds = zip(shapes, attributes["shape_type"], strict=True)
    return [("", as_polygon(at[:, -2:], kind)) for at, kind in kinds if kind in AREA_SHAPES]


def _table(
    positions: np.ndarray, features: pd.DataFrame, attributes: dict[str, Any]
) -> pd.DataFrame:
    """A single plane is at z = 0. Axes before z, such as time, keep their numbers."""
    sizes = _sizes_um(attributes, positions.shape[1])
    if positions.shape[1] == 2:
        positions, sizes = np.insert(positions, 0, 0, axis=1), [sizes[0], *sizes]
    pixels = pd.DataFrame(positions[:, -3:], columns=["z_px", "y_px", "x_px"])
    microns = pd.DataFrame(positions[:, -3:] * sizes[-3:], columns=["z_um", "y_um", "x_um"])
    further = pd.DataFrame(positions[:, :-3]).add_prefix("dimension_")
    table = pd.concat([pixels, microns, further], axis=1).round(4)
    features = features.rename(columns=lambda name: f"{name}_feature" if name in table else name)
    return table.join(features)


def _sizes_um(attributes: dict[str, Any], ndim: int) -> list[float]:
    """A layer's scale is a calibration only where it has a unit of length, and else NaN."""
    scales, units = attributes.get("scale", [1] * ndim), attributes.get("units", ["pixel"] * ndim)
    sizes = map(pint.get_application_registry().Quantity, scales, map(str, units))
    return [size.m_as("um") if size.is_compatible_with("um") else np.nan for size in sizes]
