"""One image from many files, each a plane or a channel of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images.plane_names import PlaneSet
from napari_pnn.formats.images.readers import open_file
from napari_pnn.formats.images.source import Source


def assemble(members: PlaneSet) -> Source:
    """The first file speaks for all. No file is open except while its plane is read."""
    times, zs, channels = (sorted(set(axis)) for axis in zip(*members.files, strict=True))
    _check_complete(members, times, zs, channels)
    with open_file(members.first) as sources:
        first = sources[0]

    @contextmanager
    def checked(file: Path) -> Iterator[Source]:
        with open_file(file) as sources:
            if _layout(sources[0]) != _layout(first):
                raise InputError(
                    f"{file}: is {_layout(sources[0])}, but {members.first.name} of the same "
                    f"stack is {_layout(first)}"
                )
            yield sources[0]

    def locate(time: int, z: int, channel: int) -> tuple[Path, tuple[int, int, int]]:
        """The file, and the place in it: it may hold channels, or a channel's every plane."""
        (t, in_t), (z, in_z) = divmod(time, first.times), divmod(z, first.planes)
        c, in_c = divmod(channel, len(first.channels))
        return members.files[times[t], zs[z], channels[c]], (in_t, in_z, in_c)

    def plane(time: int, z: int, channel: int) -> np.ndarray:
        file, place = locate(time, z, channel)
        with checked(file) as source:
            return np.array(source.plane(*place))

    def colours(time: int, z: int, channel: int) -> dict[int, str]:
        file, place = locate(time, z, channel)
        with checked(file) as source:
            return source.colours(*place) if source.colours else {0: ""}

    def check() -> None:
        for file in members.files.values():
            with checked(file):
                pass

    return replace(
        first,
        name=members.name,
        times=len(times) * first.times,
        planes=len(zs) * first.planes,
        channels=list(first.channels) * len(channels),
        plane=plane,
        colours=colours if first.colours else None,
        # A lone plane's spacing is only its writer's default.
        z_um=first.z_um if first.planes > 1 else None,
        check=check,
    )


def _layout(source: Source) -> str:
    sizes = source.width, source.height, source.planes, len(source.channels), source.times
    shape = " × ".join(str(size) for n, size in enumerate(sizes) if n < 2 or size > 1)
    return f"{shape} {source.dtype.name}{' RGB' * bool(source.colours)}"


def _check_complete(
    members: PlaneSet, times: list[int], zs: list[int], channels: list[int]
) -> None:
    """A lost plane would shift all below it. Even steps, as in 0, 5, 10, are no loss."""
    step = min(np.diff(zs), default=1)
    for time, z, channel in product(times, range(zs[0], zs[-1] + 1, step), channels):
        if (time, z, channel) not in members.files:
            where = f" of channel {channel}" * (len(channels) > 1)
            where += f" at time {time}" * (len(times) > 1)
            raise InputError(f"{members.first}: its stack lacks the file of plane {z}{where}")
