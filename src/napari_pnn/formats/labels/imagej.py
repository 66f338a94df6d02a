"""ImageJ's ROIs. Points are in pixel centres, areas from the corner, and planes count from 1."""

import io
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

from napari_pnn.errors import InputError
from napari_pnn.formats.access import check_unpacked_size
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.labels.label import Label, LabelFile, centre_of

SIGNATURE = b"Iout"
TIFF_SUFFIXES = (".tif", ".tiff")
AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_MOST_POINTS_IN_A_ROI = 65_535
_NAME_WITH_SLICE = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}(-\d+)?")
_TAGGED_NAME = re.compile(r"plane \d+(?: part \d+)? \((.+)\)", re.DOTALL)


def read_rois(path: Path, content: bytes) -> LabelFile:
    """The labels of a `.roi` file or of a `RoiSet.zip`."""
    with _blaming(path):
        return _labels(path, _rois(path, content))


def read_overlay(path: Path) -> LabelFile:
    """The labels that Fiji saved inside a TIFF: its overlay, and its selection."""
    with _blaming(path):
        fields = _tiff_fields(path)
        overlay = fields.get("Overlays", [])
        contents = [overlay] if isinstance(overlay, bytes) else overlay
        contents += [fields["ROI"]] if "ROI" in fields else []
        return _labels(path, list(map(_parsed, contents)))


def origin_px(image_file: Path) -> tuple[float, float]:
    """The y, x from which Fiji measures in this image."""
    with suppress(OSError, ValueError):  # only Fiji's own TIFFs have an origin
        fields = _tiff_fields(image_file)
        return float(fields.get("yorigin", 0)), float(fields.get("xorigin", 0))
    return 0, 0


def corners_of(roi: ImagejRoi) -> np.ndarray:
    """An area's corners as y, x in pixel centres. For an oval they are those of its box."""
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        top, left, bottom, right = roi.top, roi.left, roi.bottom, roi.right
        return np.array([[top, left], [top, right], [bottom, right], [bottom, left]]) - 0.5
    return np.asarray(roi.coordinates(), float)[:, ::-1] - 0.5


def write_rois(
    path: Path,
    points: Iterable[tuple[tuple[float, float, float], str]],
    *,
    is_stack: bool,
    channel_and_time: tuple[int, int] | None = None,
) -> None:
    """From positions with their tags, a multi-point ROI for each plane and tag.

    `channel_and_time` are the indices in a hyperstack.
    """
    groups = defaultdict(list)
    for (z, y, x), tag in points:
        groups[round(z), tag].append((x, y))
    rois = []
    for (z, tag), xy in sorted(groups.items()):
        for part, start in enumerate(range(0, len(xy), _MOST_POINTS_IN_A_ROI), start=1):
            name = f"plane {z + 1}" + f" part {part}" * (part > 1) + f" ({tag})" * bool(tag)
            coordinates = np.array(xy[start : start + _MOST_POINTS_IN_A_ROI], float)
            roi = ImagejRoi.frompoints(coordinates, name=name)
            roi.roitype, roi.options = ROI_TYPE.POINT, ROI_OPTIONS.SUB_PIXEL_RESOLUTION
            if channel_and_time:
                roi.z_position = z + 1
                roi.c_position, roi.t_position = (index + 1 for index in channel_and_time)
            elif is_stack:
                roi.position = roi.z_position = z + 1
            rois.append(roi)
    with replacing(path) as temporary:
        roiwrite(temporary, rois, name=[f"{n:04}" for n in range(1, len(rois) + 1)], mode="w")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except (ValueError, TypeError, RuntimeError, BadZipFile, struct.error, zlib.error) as error:
        raise InputError(f"{path}: is cut short, damaged or not from ImageJ") from error


def _tiff_fields(path: Path) -> dict[str, Any]:
    with tifffile.TiffFile(path) as tiff:
        return tiff.imagej_metadata or {}


def _labels(path: Path, rois: list[ImagejRoi]) -> LabelFile:
    """The points or, where there are none, the centres of the areas."""
    file = LabelFile(path, [])
    taken = [roi for roi in rois if roi.roitype == ROI_TYPE.POINT]
    taken = taken or [roi for roi in rois if roi.roitype in AREAS and len(corners_of(roi)) > 2]
    for roi in taken:
        file.labels.extend(_points(roi, first_row=len(file.labels) + 1))
    if not file.labels:
        raise InputError(f"{path}: holds no ROIs that are points or areas")
    if len(taken) < len(rois):
        file.notes.append("ROIs of other kinds were left out.")
    return file


def _rois(path: Path, content: bytes) -> list[ImagejRoi]:
    if content.startswith(SIGNATURE):
        return [_parsed(content)]
    with ZipFile(io.BytesIO(content)) as archive:
        check_unpacked_size(path, archive)
        return [_parsed(content) for _, content in roi_files(archive)]


def roi_files(archive: ZipFile) -> list[tuple[str, bytes]]:
    """The name and content of each ROI in a set, without the shadows that a Mac's Finder adds."""
    names = (name for name in archive.namelist() if not name.startswith("__MACOSX"))
    return [(name, archive.read(name)) for name in names if name.lower().endswith(".roi")]


def _parsed(content: bytes) -> ImagejRoi:
    # The planes come last, and roifile would read the points of a file that has lost them.
    count, second_header = struct.unpack_from(">16xH42xi", content)
    if second_header:
        (counters,) = struct.unpack_from(">48xi", content, second_header)
        if counters and counters + 4 * count > len(content):
            raise ValueError("the planes are cut off")
    return ImagejRoi.frombytes(content)


def _points(roi: ImagejRoi, first_row: int) -> list[Label]:
    if roi.roitype == ROI_TYPE.POINT:
        rows = enumerate(np.asarray(roi.coordinates()).tolist(), start=first_row)
        labels = [Label(row, None, None, y, x) for row, (x, y) in rows]
    else:
        labels = [centre_of(first_row, corners_of(roi))]
    none = np.zeros(len(labels), int)
    own_slices = none if roi.counter_positions is None else roi.counter_positions
    counters = none if roi.counters is None else roi.counters
    named = _NAME_WITH_SLICE.fullmatch(roi.name)
    tagged = _TAGGED_NAME.fullmatch(roi.name)
    has_position = roi.z_position or roi.position
    for label, own_slice, counter in zip(labels, own_slices, counters, strict=True):
        label.tag = tagged[1] if tagged else ""
        if own_slice and (len(labels) > 1 or not has_position):
            label.z, label.z_units = int(own_slice) - 1, "flat"
        elif roi.z_position:
            label.z, label.time = roi.z_position - 1, roi.t_position - 1 if roi.t_position else None
        elif flat := roi.position or (named and int(named[1])):
            label.z, label.z_units = flat - 1, "flat"
        if counter:
            label.extras["counter"] = str(counter)
        if roi.name and not (named or re.match(r"plane \d+|\d+-\d+$", roi.name)):
            label.extras["roi"] = roi.name
    return labels
