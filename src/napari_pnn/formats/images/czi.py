"""Zeiss CZI. Each scene is a series, with its tiles put together."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from napari_pnn.errors import InputError
from napari_pnn.formats.images.colours import colours_of
from napari_pnn.formats.images.source import (
    Channel,
    Source,
    acquisition,
    check_claimed_size,
    damaged,
    name_at,
    percent_passed,
    positions,
)
from napari_pnn.formats.images.units import microns

_DTYPES = {
    **dict.fromkeys(("Gray8", "Bgr24"), np.uint8),
    **dict.fromkeys(("Gray16", "Bgr48"), np.uint16),
    **dict.fromkeys(("Gray32Float", "Bgr96Float"), np.float32),
}
_SEGMENT_HEADER = struct.Struct("<16sqq")  # kind, bytes allocated, bytes used
_IMAGE = "./Metadata/Information/Image"


@contextmanager
def open_czi(path: Path) -> Iterator[list[Source]]:
    with czi.open_czi(str(path)) as file:
        xml = ElementTree.fromstring(file.raw_metadata)
        scenes = _scenes(file).items()
        sources = [source for scene in scenes for source in _sources(path, file, xml, *scene)]
        check = cache(partial(_check_segments, path))  # once for all series
        yield [replace(source, check=check) for source in sources]


def _scenes(file: czi.CziReader) -> dict[int | None, dict[str, list[int]]]:
    """The indices in use along each axis. Scenes differ in them, and they need not start at 0."""
    used: dict[int | None, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))

    def note(_: int, block: Any) -> bool:
        at = block.coordinate.to_dict()
        axes = used[at.pop("S", None)]
        for axis, index in ({"T": 0, "Z": 0, "C": 0} | at).items():
            axes[axis].add(index)
        return True

    file.enumerate_subblocks(note)
    return {
        scene: {axis: sorted(indices) for axis, indices in used[scene].items()}
        for scene in sorted(used, key=lambda scene: scene or 0)
    }


def _sources(
    path: Path,
    file: czi.CziReader,
    xml: ElementTree.Element,
    scene: int | None,
    axes: dict[str, list[int]],
) -> Iterator[Source]:
    if scene is None:
        area = file.total_bounding_rectangle_no_pyramid
    else:
        area = file.scenes_bounding_rectangle_no_pyramid[scene]
    kinds = [file.get_channel_pixel_type(channel) for channel in axes["C"]]
    if strange := set(kinds) - set(_DTYPES):
        raise InputError(f"{path}: holds {strange.pop()} values, which cannot be read")
    dtype = np.result_type(*(_DTYPES[kind] for kind in kinds))
    check_claimed_size(path, area.w * area.h * dtype.itemsize)

    def plane(position: dict[str, int], time: int, z: int, channel: int) -> np.ndarray:
        at = {a: axes[a][n] for a, n in (position | {"T": time, "Z": z, "C": channel}).items()}
        pixels = file.read(roi=area, plane=at, scene=scene, pixel_type=kinds[channel])
        return pixels[..., ::-1] if pixels.shape[-1] == 3 else pixels[..., 0]

    def colours(position: dict[str, int], time: int, z: int, channel: int) -> dict[int, str]:
        is_rgb = kinds[channel].startswith("Bgr")
        return colours_of(partial(plane, position))(time, z, channel) if is_rgb else {0: ""}

    described = dict(enumerate(xml.iterfind(f"{_IMAGE}/Dimensions/Channels/Channel")))
    named = xml.find(f"{_IMAGE}/Dimensions/S/Scenes/Scene[@Index='{scene}']")
    x_um, y_um, z_um = (
        microns(xml.findtext(f"./Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "XYZ"
    )
    others = {a: len(used) for a, used in axes.items() if a not in "TZC" and len(used) > 1}
    for position in positions(others):
        yield Source(
            times=len(axes["T"]),
            planes=len(axes["Z"]),
            height=area.h,
            width=area.w,
            dtype=dtype,
            plane=partial(plane, position),
            colours=partial(colours, position) if "Bgr" in "".join(kinds) else None,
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
                raise damaged(path, "it breaks off before its end")
            start += allocated
