"""Imaris 5.5 and later: an HDF5 file with a pyramid for each time point and channel."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (it gives h5py the LZ4 compression that Imaris can use)
import numpy as np

from napari_pnn.formats.images.source import Channel, Level, Source, acquisition, check_claimed_size
from napari_pnn.formats.images.units import microns

# A chunk spans many planes, so those of one plane are kept for the next.
_CHUNK_CACHE = {"rdcc_nbytes": 2**28, "rdcc_nslots": 10_007}


@contextmanager
def open_imaris(path: Path) -> Iterator[list[Source]]:
    with h5py.File(path, "r", locking=False, **_CHUNK_CACHE) as file:  # shares may have no locks
        yield [_source(path, file)] if "DataSet" in file else []


def corner_um(path: Path) -> tuple[float, ...]:
    """The z, y, x on the stage of the image's corner, from which Imaris's positions count."""
    with h5py.File(path, "r", locking=False) as file:
        image = _texts(file.get("DataSetInfo/Image"))
    unit_um = microns(1, image.get("Unit", "um")) or 1
    return tuple(float(image.get(f"ExtMin{n}", 0)) * unit_um for n in "210")


def _source(path: Path, file: h5py.File) -> Source:
    stored = [file[f"DataSet/ResolutionLevel {n}"] for n in range(_count(file["DataSet"], "Res"))]
    planes, height, width = _size(stored[0])
    dtype = stored[0]["TimePoint 0/Channel 0/Data"].dtype
    check_claimed_size(path, planes * height * width * dtype.itemsize)

    @lru_cache(maxsize=2)
    def data(level: int, time: int, channel: int) -> h5py.Dataset:
        return stored[level][f"TimePoint {time}/Channel {channel}/Data"]

    def level(number: int) -> Level:
        own_planes, own_height, own_width = _size(stored[number])

        def read(time: int, z: int, channel: int, rows: slice, columns: slice) -> np.ndarray:
            return data(number, time, channel)[z * own_planes // planes, rows, columns]

        return Level(own_height, own_width, read)

    image = _texts(file.get("DataSetInfo/Image"))
    extents = (float(image.get(f"ExtMax{n}", 0)) - float(image.get(f"ExtMin{n}", 0)) for n in "012")
    x_um, y_um, z_um = (
        microns(extent / size, image.get("Unit", "um"))
        for extent, size in zip(extents, (width, height, planes), strict=True)
    )
    numbers = range(_count(stored[0]["TimePoint 0"], "Channel"))
    described = [_texts(file.get(f"DataSetInfo/Channel {n}")) for n in numbers]
    return Source.of_levels(
        [level(number) for number in range(len(stored))],
        times=_count(stored[0], "TimePoint"),
        planes=planes,
        dtype=dtype,
        channels=[
            Channel(
                one.get("Name", "").removeprefix("(name not specified)"),
                acquisition(gain=one.get("Gain"), offset=one.get("Offset")),
            )
            for one in described
        ],
        x_um=x_um,
        y_um=y_um,
        z_um=z_um,
    )


def _count(group: h5py.Group, prefix: str) -> int:
    return sum(name.startswith(prefix) for name in group)


def _size(level: h5py.Group) -> list[int]:
    """The array itself is padded to whole chunks."""
    channel = level["TimePoint 0/Channel 0"]
    stated, padded = _texts(channel), zip("ZYX", channel["Data"].shape, strict=True)
    return [int(stated.get(f"ImageSize{axis}", size)) for axis, size in padded]


def _texts(group: h5py.Group | None) -> dict[str, str]:
    """Imaris stores every value as an array of single characters."""
    return {
        name: value.tobytes().decode(errors="replace").strip("\0 ")
        if np.asarray(value).dtype.kind == "S"
        else str(value)
        for name, value in (group.attrs.items() if group is not None else ())
    }
