"""Named areas from ImageJ's .roi and RoiSet.zip files, and from napari's shapes CSV."""

import struct
import zipfile
import zlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from roifile import ROI_TYPE, ImagejRoi

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.labels.imagej import roi_files

MOST_BYTES = 50_000_000
_FAULTS = (
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)
_ELLIPSE_CORNERS = 96
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)


@dataclass(frozen=True)
class Region:
    name: str
    outline: np.ndarray
    """(n, 2) of y, x in 0-based pixel centres."""


def read_regions(path: Path) -> list[Region]:
    """The areas in a file. Points and lines enclose nothing, and are passed over."""
    with opened(path) as file:
        content = file.read(MOST_BYTES + 1)
    try:
        _check_size(len(content))
        regions = _from_napari(content) if path.suffix.lower() == ".csv" else _from_imagej(content)
    except _FAULTS as error:
        raise InputError(f"{path}: cannot be read as regions ({error})") from error
    if not regions:
        raise InputError(f"{path}: holds no area, such as a polygon, rectangle or oval")
    if not all(np.isfinite(region.outline).all() for region in regions):
        raise InputError(f"{path}: a corner of a region is not a number")
    return regions


def as_polygon(corners: np.ndarray, shape_type: str) -> np.ndarray:
    """The outline of a napari shape. For an ellipse, napari gives the corners of its box."""
    if shape_type != "ellipse":
        return corners
    turn = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    axes = (corners[[1, 3]] - corners[0]) / 2
    return corners.mean(axis=0) + np.column_stack([np.cos(turn), np.sin(turn)]) @ axes


def _from_napari(content: bytes) -> list[Region]:
    table = pd.read_csv(BytesIO(content))
    y_and_x = [name for name in table.columns if name.startswith("axis-")][-2:]
    if len(y_and_x) < 2 or not {"index", "shape-type"} <= set(table.columns):
        raise ValueError("napari's shapes table has index, shape-type, axis-0 and axis-1")
    return [
        Region("", as_polygon(rows[y_and_x].to_numpy(float), str(kind)))
        for (_, kind), rows in table.groupby(["index", "shape-type"])
        if kind in ("polygon", "rectangle", "ellipse") and len(rows) >= 3
    ]


def _from_imagej(content: bytes) -> list[Region]:
    files = [("", content)]
    if zipfile.is_zipfile(BytesIO(content)):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            files = roi_files(archive)
    rois = ((Path(name).stem, ImagejRoi.frombytes(data)) for name, data in files)
    return [Region(roi.name or name, _outline(roi)) for name, roi in rois if roi.roitype in _AREAS]


def _outline(roi: ImagejRoi) -> np.ndarray:
    if roi.composite:
        raise ValueError(f"{roi.name} is made of several parts; use Split in the ROI Manager")
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        top, left, bottom, right = roi.top, roi.left, roi.bottom, roi.right
        box = np.array([[top, left], [top, right], [bottom, right], [bottom, left]], float)
        corners = as_polygon(box, "ellipse" if roi.roitype == ROI_TYPE.OVAL else "rectangle")
    else:
        corners = np.asarray(roi.coordinates(), float)[:, ::-1]
    return corners - 0.5  # ImageJ's areas are measured from a pixel's corner


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES // 10**6} MB")
