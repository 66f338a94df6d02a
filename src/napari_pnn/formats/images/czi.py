"""Zeiss CZI. Each scene is a series, with its tiles put together."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from napari_pnn.errors import InputError
from napari_pnn.formats.images.colours import colour_channels
from napari_pnn.formats.images.source import (
    Channel,
    Level,
    Source,
    acquisition,
    check_claimed_size,
    damaged,
    name_at,
    percent_passed,
    positions,
    scaled_by_reader,
)
from napari_pnn.formats.images.units import microns

_DTYPES = {
    **dict.fromkeys(("Gray8", "Bgr24"), np.uint8),
    **dict.fromkeys(("Gray16", "Bgr48"), np.uint16),
    **dict.fromkeys(("Gray32Float", "Bgr96Float"), np.float32),
}
_SEGMENT_HEADER = struct.Struct("<16sqq")  # kind, bytes allocated, bytes used
_IMAGE = "./Metadata/Information/Image"


class _Scene(NamedTuple):
    axes: dict[str, list[int]]  # the indices in use, which need not start at 0
    area: czi.Rectangle


@contextmanager
def open_czi(path: Path) -> Iterator[list[Source]]:
    with czi.open_czi(str(path)) as file:
        xml = ElementTree.fromstring(file.raw_metadata)
        scenes = _scenes(file).items()
        sources = [source for scene in scenes for source in _sources(path, file, xml, *scene)]
        check = cache(partial(_check_segments, path))  # once for all series
        yield [replace(source, check=check) for source in sources]


def _scenes(file: czi.CziReader) -> dict[int | None, _Scene]:
    """From the tiles, as the library's own list fails where the scenes' numbers skip."""
    used: dict[int | None, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    tiles = defaultdict(list)

    def note(_: int, block: Any) -> bool:
        at, box, stored = block.coordinate.to_dict(), block.logicalRect, block.physicalSize
        if (stored.w, stored.h) == (box.w, box.h):  # the others are the pyramid
            scene = at.pop("S", None)
            tiles[scene].append((box.x, box.y, box.x + box.w, box.y + box.h))
            for axis, index in ({"T": 0, "Z": 0, "C": 0} | at).items():
                used[scene][axis].add(index)
        return True

    file.enumerate_subblocks(note)
    scenes = {}
    for scene in sorted(used, key=lambda scene: scene or 0):
        left, top, right, bottom = zip(*tiles[scene], strict=True)
        x, y = min(left), min(top)
        axes = {axis: sorted(indices) for axis, indices in used[scene].items()}
        scenes[scene] = _Scene(axes, czi.Rectangle(x, y, max(right) - x, max(bottom) - y))
    return scenes


def _sources(
    path: Path,
    file: czi.CziReader,
    xml: ElementTree.Element,
    scene: int | None,
    layout: _Scene,
) -> Iterator[Source]:
    axes, area = layout
    kinds = [file.get_channel_pixel_type(channel) for channel in axes["C"]]
    if strange := set(kinds) - set(_DTYPES):
        raise InputError(f"{path}: holds {strange.pop()} values, which cannot be read")
    dtype = np.result_type(*(_DTYPES[kind] for kind in kinds))
    check_claimed_size(path, area.w * area.h * dtype.itemsize)

    def read(
        position: dict[str, int], t: int, z: int, c: int, rows: slice, columns: slice, factor: int
    ) -> np.ndarray:
        at = {axis: axes[axis][n] for axis, n in (position | {"T": t, "Z": z, "C": c}).items()}
        size = columns.stop - columns.start, rows.stop - rows.start
        part = area.x + columns.start, area.y + rows.start, *size
        pixels = file.read(roi=part, plane=at, scene=scene, zoom=1 / factor, pixel_type=kinds[c])
        return pixels[..., ::-1] if pixels.shape[-1] == 3 else pixels[..., 0]

    def colours(smallest: Level, time: int, z: int, channel: int) -> dict[int, str]:
        is_rgb = kinds[channel].startswith("Bgr")
        return colour_channels(smallest.plane(time, z, channel)) if is_rgb else {0: ""}

    described = dict(enumerate(xml.iterfind(f"{_IMAGE}/Dimensions/Channels/Channel")))
    named = xml.find(f"{_IMAGE}/Dimensions/S/Scenes/Scene[@Index='{scene}']")
    x_um, y_um, z_um = (
        microns(xml.findtext(f"./Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "XYZ"
    )
    others = {a: len(used) for a, used in axes.items() if a not in "TZC" and len(used) > 1}
    for position in positions(others):
        levels = scaled_by_reader(area.h, area.w, partial(read, position))
        yield Source.of_levels(
            levels,
            times=len(axes["T"]),
            planes=len(axes["Z"]),
            dtype=dtype,
            colours=partial(colours, levels[-1]) if "Bgr" in "".join(kinds) else None,
            channels=[_channel(described[c]) if c in described else Channel() for c in axes["C"]],
            name=name_at("" if named is None else named.get("Name", ""), position),
            bits=int(xml.findtext(f"{_IMAGE}/ComponentBitCount") or 0),
            x_um=x_um,
            y_um=y_um,
            z_um=z_um,
        )


def _channel(channel: ElementTree.Element) -> Channel:
    exposure_ns = acquisition(ns=channel.findtext("ExposureTime")).get("ns")
    return Channel(
        channel.get("Name", ""),
        acquisition(
            laser=percent_passed(channel.findtext(".//LightSourceSettings/Attenuation")),
            gain=channel.findtext("DetectorSettings/Voltage")
            or channel.findtext("DetectorSettings/Gain"),
            offset=channel.findtext("DetectorSettings/Offset"),
            exposure_ms=exposure_ns and exposure_ns / 1e6,
        ),
    )


def _check_segments(path: Path) -> None:
    """The directory may lie at the front, so that a cut file opens as if it were whole."""
    size, start = path.stat().st_size, 0
    with path.open("rb", buffering=0) as file:
        while start + _SEGMENT_HEADER.size <= size:
            file.seek(start)
            kind, allocated, used = _SEGMENT_HEADER.unpack(file.read(_SEGMENT_HEADER.size))
            if not kind.startswith((b"ZISRAW", b"DELETED")) or allocated < 0:
                return
            start += _SEGMENT_HEADER.size
            if start + (used or allocated) > size:
                raise damaged(path, "it ends too early")
            start += allocated
