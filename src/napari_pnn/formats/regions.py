"""Named areas from ImageJ's .roi and RoiSet.zip files, QuPath's GeoJSON and napari's shapes CSV."""

import struct
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.labels import qupath
from napari_pnn.formats.labels.imagej import AREAS, corners_of, roi_files
from napari_pnn.formats.tables import decoded, read_table

MOST_BYTES = 50_000_000
AREA_SHAPES = ("polygon", "rectangle", "ellipse")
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
        if path.suffix.lower() == ".csv":
            regions = _from_napari(path)
        elif path.suffix.lower() in qupath.SUFFIXES:
            regions = [Region(*area) for area in qupath.read_areas(path, decoded(path, content))]
        else:
            regions = _from_imagej(content)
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


def _from_napari(path: Path) -> list[Region]:
    needed = {"index", "shape_type", "axis_0", "axis_1"}
    table = read_table(path, needed.issubset, "index, shape-type, axis-0 and axis-1")
    ys, xs = table.numbers(*sorted(key for key in table.keys if key.startswith("axis_"))[-2:])
    shapes = defaultdict(list)
    for index, kind, y, x in zip(
        table.text("index"), table.text("shape_type"), ys, xs, strict=True
    ):
        shapes[index, kind.lower()].append((y, x))
    return [
        Region("", as_polygon(np.array(corners, float), kind))
        for (_, kind), corners in shapes.items()
        if kind in AREA_SHAPES and len(corners) >= 3
    ]


def _from_imagej(content: bytes) -> list[Region]:
    files = [("", content)]
    if zipfile.is_zipfile(BytesIO(content)):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            files = roi_files(archive)
    rois = ((Path(name).stem, ImagejRoi.frombytes(data)) for name, data in files)
    return [Region(roi.name or name, _outline(roi)) for name, roi in rois if roi.roitype in AREAS]


def _outline(roi: ImagejRoi) -> np.ndarray:
    if roi.composite:
        raise ValueError(f"{roi.name} is made of several parts; use Split in the ROI Manager")
    return as_polygon(corners_of(roi), "ellipse" if roi.roitype == ROI_TYPE.OVAL else "polygon")


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES // 10**6} MB")
