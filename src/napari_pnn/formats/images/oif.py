"""Olympus OIF, and OIB, which is the same packed into one file: a TIFF for each plane."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import tifffile
from oiffile import OifFile, SettingsFile

from napari_pnn.formats.images.source import (
    Channel,
    Source,
    acquisition,
    check_claimed_size,
    damaged,
    silence,
)
from napari_pnn.formats.images.units import microns

silence("oiffile")
silence("tifffile")

# Reference images, as s_C001-R001.tif, do not match.
_PLANE = re.compile(r"s_((?:[CZTL]\d+)+)\.(tif|pty)")
_Place = tuple[int, int, tuple[int, int]]
"""Time, z, and detector with wavelength step, numbered as in the names."""


@contextmanager
def open_oif(path: Path) -> Iterator[list[Source]]:
    with OifFile(path) as file:
        yield [_source(path, file)]


def oif_files(path: Path) -> list[Path]:
    return [path, *sorted(path.with_name(f"{path.name}.files").glob("*.tif"))]


def _source(path: Path, file: OifFile) -> Source:
    names = _plane_names(file)
    if not names:
        raise damaged(path, f"it has no planes; an OIF needs its folder {path.name}.files")
    times, zs, channels = (sorted(set(axis)) for axis in zip(*names, strict=True))
    stored = {PurePath(name).name for name in file.glob()}
    held = sum(f"{name}.tif" in stored for name in names.values())
    if held < (declared := len(times) * len(zs) * len(channels)):
        raise damaged(path, f"it holds {held} of its {declared} planes")

    def plane(time: int, z: int, channel: int) -> np.ndarray:
        name = names[times[time], zs[z], channels[channel]]
        with file.open_file(f"{name}.tif") as stream, tifffile.TiffFile(stream) as tiff:
            check_claimed_size(path, tiff.pages.first.nbytes)
            return np.atleast_2d(tiff.pages.first.asarray())

    first = plane(0, 0, 0)
    frame = file.mainfile["Reference Image Parameter"]
    depth = file.mainfile.get("Axis 3 Parameters Common", {})
    return Source(
        times=len(times),
        planes=len(zs),
        height=first.shape[0],
        width=first.shape[1],
        dtype=first.dtype,
        plane=plane,
        channels=[_channel(file, c[0], names[times[0], zs[0], c]) for c in channels],
        bits=int(frame["ValidBitCounts"]),
        x_um=microns(frame.get("WidthConvertValue"), frame.get("WidthUnit", "")),
        y_um=microns(frame.get("HeightConvertValue"), frame.get("HeightUnit", "")),
        z_um=microns(depth.get("Interval"), depth.get("PixUnit", "")),
        flaw="" if "Y" in file.axes else "it is a line scan, not a picture in X and Y",
        check=partial(_check, path, file, list(names.values()), first.nbytes),
    )


def _plane_names(file: OifFile) -> dict[_Place, str]:
    """Of every plane that has pixels or properties, so that the loss of either shows."""
    names = {}
    for stored in file.glob():
        if match := _PLANE.fullmatch(PurePath(stored).name):
            at = {axis: int(number) for axis, number in re.findall(r"([A-Z])(\d+)", match[1])}
            place = at.get("T", 1), at.get("Z", 1), (at.get("C", 1), at.get("L", 1))
            names[place] = f"s_{match[1]}"
    return names


def _channel(file: OifFile, number: int, plane_name: str) -> Channel:
    described = file.mainfile.get(f"Channel {number} Parameters", {})
    with file.open_file(f"{plane_name}.pty") as stream:
        settings = SettingsFile(stream).get("Acquisition Parameters Common", {})
    dye = str(described.get("DyeName", "")).replace("(null)", "").removeprefix("None")
    return Channel(
        dye or str(described.get("CH Name", "")),
        acquisition(
            laser=settings.get("ExcitationOutPutLevel"),
            gain=settings.get("PMTVoltage"),
            offset=settings.get("AnalogPMTOffset"),
        ),
    )


def _check(path: Path, file: OifFile, names: list[str], plane_bytes: int) -> None:
    """FluoView does not compress, so a plane that is too short has been cut."""
    for name in names:
        with file.open_file(f"{name}.tif") as stream:
            if stream.seek(0, 2) < plane_bytes:
                raise damaged(path, f"{name}.tif ends too early")
