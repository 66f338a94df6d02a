"""ImageJ's point ROIs. Their coordinates are pixel centres, and their positions count from 1."""

import io
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

from napari_pnn.errors import InputError
from napari_pnn.formats.access import check_unpacked_size
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.labels.label import Label, LabelFile

SIGNATURE = b"Iout"
_MOST_POINTS_IN_A_ROI = 65_535
_NAME_WITH_SLICE = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}(-\d+)?")
_TAGGED_NAME = re.compile(r"plane \d+(?: part \d+)? \((.+)\)")


def read_rois(path: Path, content: bytes) -> LabelFile:
    """The points of a `.roi` file or of a `RoiSet.zip`."""
    file, others = LabelFile(path, []), 0
    try:
        for roi in _rois(path, content):
            if roi.roitype == ROI_TYPE.POINT:
                file.labels.extend(_points(roi, first_row=len(file.labels) + 1))
            else:
                others += 1
    except (ValueError, TypeError, RuntimeError, BadZipFile, struct.error, zlib.error) as error:
        raise InputError(f"{path}: is cut short, damaged or not from ImageJ") from error
    if not file.labels:
        raise InputError(f"{path}: holds no point ROIs; Fiji's Measure gives other shapes' centres")
    if others:
        file.notes.append("ROIs that are not points were left out.")
    return file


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
    xy = np.asarray(roi.coordinates()).tolist()
    none = np.zeros(len(xy), int)
    own_slices = none if roi.counter_positions is None else roi.counter_positions
    counters = none if roi.counters is None else roi.counters
    named = _NAME_WITH_SLICE.fullmatch(roi.name)
    tagged = _TAGGED_NAME.fullmatch(roi.name)
    has_position = roi.z_position or roi.position
    labels = []
    for n, ((x, y), own_slice, counter) in enumerate(zip(xy, own_slices, counters, strict=True)):
        label = Label(first_row + n, None, None, y, x, tag=tagged[1] if tagged else "")
        if own_slice and (len(xy) > 1 or not has_position):
            label.z, label.z_units = int(own_slice) - 1, "flat"
        elif roi.z_position:
            label.z, label.time = roi.z_position - 1, roi.t_position - 1 if roi.t_position else None
        elif flat := roi.position or (named and int(named[1])):
            label.z, label.z_units = flat - 1, "flat"
        if counter:
            label.extras["counter"] = str(counter)
        if roi.name and not (named or re.match(r"plane \d+|\d+-\d+$", roi.name)):
            label.extras["roi"] = roi.name
        labels.append(label)
    return labels
