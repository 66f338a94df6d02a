"""File > Save for points layers. Unlike napari's own CSV, these files keep the µm."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pint

from napari_pnn.formats.labels.imagej import write_rois
from napari_pnn.formats.tables import write_csv
from napari_pnn.formats.workbooks import write_xlsx
from napari_pnn.study.records import Status, as_position


def write_points(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a layer as `.csv`, `.xlsx` or ImageJ's `.zip`, by the path's ending."""
    file, positions = Path(path), np.asarray(data, float)
    features = pd.DataFrame(attributes.get("features"), index=range(len(positions)))
    if file.suffix.lower() == ".zip":
        _write_accepted_as_rois(file, positions, features)
    elif file.suffix.lower() == ".xlsx":
        write_xlsx(file, {"points": _table(positions, features, attributes)})
    else:
        write_csv(file, _table(positions, features, attributes))
    return [path]


def _write_accepted_as_rois(file: Path, positions: np.ndarray, features: pd.DataFrame) -> None:
    """ROIs have no status, so a proposal among them would pass for a reviewed point."""
    if "status" in features:
        positions = positions[~features["status"].isin([Status.PROPOSED, Status.REJECTED])]
    points = ((as_position(row), "") for row in positions[:, -3:].tolist())
    write_rois(file, points, is_stack=positions.shape[1] > 2)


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
