"""Nikon ND2. Each stage position is a series."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from nd2 import ND2File

from napari_pnn.formats.images.colours import colours_of
from napari_pnn.formats.images.source import (
    Channel,
    Level,
    Source,
    acquisition,
    check_claimed_size,
    damaged,
    positions,
)
from napari_pnn.formats.images.units import microns

_NUMBER = r"\s*(-?\d+(?:[.,]\d+)?)"
_MS_PER_UNIT = {"µs": 1e-3, "us": 1e-3, "ms": 1, "s": 1e3}


@contextmanager
def open_nd2(path: Path) -> Iterator[list[Source]]:
    # Given a path, the library would leave a broken file open, and warn about it later.
    with path.open("rb") as handle, ND2File(handle) as file:
        yield list(_sources(path, file))


def _sources(path: Path, file: ND2File) -> Iterator[Source]:
    sizes = dict(file.sizes)
    check_claimed_size(path, file.nbytes)
    loops = {axis: size for axis, size in sizes.items() if axis not in "CYXS"}
    if (held := file.attributes.sequenceCount) < math.prod(loops.values()):
        raise damaged(path, f"it holds {held} of its {math.prod(loops.values())} frames")
    frame_shape = sizes.get("C", 1), sizes.get("Y", 1), sizes.get("X", 1), sizes.get("S", 1)

    def read(
        position: dict[str, int], time: int, z: int, channel: int, rows: slice, columns: slice
    ) -> np.ndarray:
        at = position | {"T": time, "Z": z}
        number = np.ravel_multi_index([at[a] for a in loops], [*loops.values()]) if loops else 0
        pixels = np.array(file.read_frame(number).reshape(frame_shape)[channel, rows, columns])
        return pixels[..., ::-1] if file.is_rgb else pixels[..., 0]  # stored blue first

    # An uncompressed frame is mapped into memory, and any other is decoded whole.
    is_mapped = not file.is_legacy and file.attributes.compressionType != "lossless"
    channels = _channels(file, frame_shape[0])
    x_um, y_um, z_um = _voxel_um(file)
    stops = [
        point.name or ""
        for loop in file.experiment
        if loop.type == "XYPosLoop"
        for point in loop.parameters.points
    ]
    for position in positions({axis: size for axis, size in loops.items() if axis not in "TZ"}):
        level = Level(frame_shape[1], frame_shape[2], partial(read, position))
        yield Source(
            times=sizes.get("T", 1),
            planes=sizes.get("Z", 1),
            height=frame_shape[1],
            width=frame_shape[2],
            dtype=file.dtype,
            plane=level.plane,
            levels=[level] * is_mapped,
            colours=colours_of(level.plane) if file.is_rgb else None,
            channels=channels,
            name=stops[position.get("P", 0)] if len(stops) == sizes.get("P") else "",
            bits=file.attributes.bitsPerComponentSignificant,
            x_um=x_um,
            y_um=y_um,
            z_um=z_um,
        )


def _voxel_um(file: ND2File) -> list[float | None]:
    """An axis without a calibration has a size of exactly 1."""
    sizes = file.voxel_size()
    calibrated = [size != 1 for size in sizes]
    if not file.is_legacy and file.metadata.channels:
        calibrated = list(file.metadata.channels[0].volume.axesCalibrated)
    return [microns(size * known, "um") for size, known in zip(sizes, calibrated, strict=True)]


def _channels(file: ND2File, count: int) -> list[Channel]:
    described = [] if file.is_legacy else file.metadata.channels or []
    names = [one.channel.name for one in described] if len(described) == count else [""] * count
    # The settings are only in the text that NIS-Elements shows, a passage for each channel.
    passages = re.split(r"Plane #\d+:", file.text_info.get("description", ""))[-count:]
    settings = list(map(_settings, passages)) if len(passages) == count else [{}] * count
    return [Channel(*pair) for pair in zip(names, settings, strict=True)]


def _settings(passage: str) -> dict[str, float]:
    def numbers(pattern: str) -> list[float]:
        return [float(n.replace(",", ".")) for n in re.findall(pattern.format(_NUMBER), passage)]

    powers = numbers(r"Power:{}; On") or numbers(r"Laser Power\}}?:{}")
    exposures = [
        ms * time for unit, ms in _MS_PER_UNIT.items() for time in numbers(rf"Exposure:{{}} {unit}")
    ]
    return acquisition(
        laser=sum(powers) if powers else None,
        gain=next(iter(numbers(r"(?:PMT HV|\bGain)\}}?:{}")), None),
        offset=next(iter(numbers(r"PMT Offset\}}?:{}")), None),
        exposure_ms=next(iter(exposures), None),
    )
