"""The one way into every image, be it a file, one of a set of files, or a folder of them.

Where a function takes `planes_from`, "time" or "channel" says that those are really planes, ""
that the file is right, and None leaves it to what is most likely.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images.colours import GREY, common_colours, one_colour
from napari_pnn.formats.images.lazy import LazyArray, LazyPlane, Lease
from napari_pnn.formats.images.plane_files import assemble, sets_at, without_tags
from napari_pnn.formats.images.readers import explaining_failure, is_zarr, open_file
from napari_pnn.formats.images.series import Series, distinct_names
from napari_pnn.formats.images.sidecars import with_sidecar
from napari_pnn.formats.images.source import Source

LAZY_ABOVE_BYTES = 2**26
PYRAMID_ABOVE_PX = 4096
_SMALLEST_LEVEL_PX = 1024
_MOST_PIXELS_AT_ONCE = 2**31
_BAND_PIXELS = 2**24
_COLOUR_SAMPLE_BYTES = 2**24


class _Offer(NamedTuple):
    """A channel as the user sees it: one of the file's, or one colour of that."""

    name: str
    stored: int
    colour: int


_Place = tuple[_Offer, int, int]
"""A plane in the file: its channel, time and z."""


@dataclass(frozen=True)
class _Layout:
    """A series' axes as the user sees them."""

    offers: list[_Offer]
    times: int
    planes: int
    planes_from: str = ""

    @property
    def channels(self) -> list[_Offer]:
        return [self.offers[0]._replace(name="")] if self.planes_from == "channel" else self.offers

    def locate(self, channel: int, time: int, z: int) -> _Place:
        if self.planes_from == "channel":
            return self.offers[z], time, 0
        return (self.offers[channel], z, 0) if self.planes_from else (self.offers[channel], time, z)


def list_series(path: Path, planes_from: str | None = None, *, alone: bool = False) -> list[Series]:
    """Describe the images in a file. Pixels are read only to see which colours are in use."""
    with _sources(path, alone) as sources:
        names = distinct_names([source.name for source in sources], "series")
        return [_describe(one, n, names[n], planes_from) for n, one in enumerate(sources)]


def read_stack(
    path: Path,
    series: int,
    channel: int,
    time: int | None = None,
    planes_from: str | None = None,
    *,
    alone: bool = False,
) -> np.ndarray:
    """One channel at one time as (Z, Y, X), with the file's own values.

    A large one is a `LazyArray`: index it, or pass it to `np.asarray`, as it has no methods.
    `stack[z, rows, columns]` then reads only that part, if the format allows.
    """
    with _sources(path, alone) as sources:
        source, layout = _pick(path, sources, series, channel, planes_from)
        if not (layout.times == 1 if time is None else 0 <= time < layout.times):
            raise InputError(f"{path}: has {layout.times} time points; choose one of them")
        is_divisible = layout.planes > 1 or source.levels
        if is_divisible and layout.planes * source.plane_bytes > LAZY_ABOVE_BYTES:
            levels = _on_demand(path, alone, series, source, layout, channel)
            return cast(np.ndarray, levels[0][time or 0])
        stack = np.empty((layout.planes, source.height, source.width), _native(source))
        for z in range(layout.planes):
            offer, *at = layout.locate(channel, time or 0, z)
            stack[z] = one_colour(source.plane(at[0], at[1], offer.stored), offer.colour)
        return stack


def read_pyramid(
    path: Path, series: int, channel: int, planes_from: str | None = None, *, alone: bool = False
) -> list[LazyArray]:
    """A channel as (T, Z, Y, X) at full size and, if it is large, at ever smaller ones.

    Nothing is read until it is indexed.
    """
    with _sources(path, alone) as sources:
        source, layout = _pick(path, sources, series, channel, planes_from)
        return _on_demand(path, alone, series, source, layout, channel)


def read_thumbnails(
    path: Path, wanted: list[tuple[int, int, int]], side: int, planes_from: str | None = None
) -> list[np.ndarray]:
    """For each series, channel and time: the brightest of a few planes, about `side` wide."""
    thumbnails = []
    with _sources(path, alone=False) as sources:
        for series, channel, time in wanted:
            source, layout = _pick(path, sources, series, channel, planes_from)
            level = max(0, len(source.levels) - 1)
            height, width = _sizes(source)[level]
            stride = max(1, max(height, width) // side)
            sides = range(0, height, stride), range(0, width, stride)
            zs = {layout.planes * quarter // 4 for quarter in (1, 2, 3)}
            planes = [_part(source, level, layout.locate(channel, time, z), *sides) for z in zs]
            thumbnails.append(np.max(planes, axis=0))
    return thumbnails


@contextmanager
def _sources(path: Path, alone: bool) -> Iterator[list[Source]]:
    if not alone and (sets := sets_at(path)):
        with explaining_failure(path), ExitStack() as files:
            yield [
                with_sidecar(source, one.first, one.name)
                for one in sets
                for source in (
                    [assemble(one)] if one.places else files.enter_context(open_file(one.first))
                )
            ]
    elif path.is_dir() and not is_zarr(path):
        raise InputError(f"{path}: is not a file, nor a folder of numbered planes")
    else:
        with open_file(path, alone=alone) as sources:
            yield [with_sidecar(source, path, without_tags(path.stem)) for source in sources]


def _pick(
    path: Path, sources: list[Source], series: int, channel: int, planes_from: str | None
) -> tuple[Source, _Layout]:
    if 0 <= series < len(sources):
        layout = _layout(sources[series], planes_from)
        if 0 <= channel < len(layout.channels):
            if not sources[series].levels:
                _check_size(path, sources[series].height, sources[series].width)
            return sources[series], layout
    raise InputError(f"{path}: has no channel {channel + 1} in series {series + 1}")


def _layout(source: Source, planes_from: str | None) -> _Layout:
    """A series that has planes of its own keeps them."""
    if source.planes == 1 and source.planes_as_colours and planes_from in (None, "channel"):
        colours = [_Offer("", 0, colour) for colour in range(source.planes_as_colours)]
        return _Layout(colours, source.times, len(colours), "channel")
    offers = [
        _Offer(f"{channel.name} {tint}", stored, colour)
        for stored, channel in enumerate(source.channels)
        for colour, tint in _colours(source, stored).items()
    ]
    if source.planes == 1 and planes_from == "time" and source.times > 1:
        return _Layout(offers, 1, source.times, "time")
    if source.planes == 1 and planes_from == "channel" and len(offers) > 1:
        offers = [offer for offer in offers if offer.colour != GREY]
        return _Layout(offers, source.times, len(offers), "channel")
    return _Layout(offers, source.times, source.planes)


def _colours(source: Source, stored: int) -> dict[int, str]:
    """From all planes of a small stack, and from evenly spread ones of a large."""
    if source.colours is None:
        return {0: ""}
    count = source.times * source.planes
    samples = min(count, max(5, _COLOUR_SAMPLE_BYTES // source.plane_bytes))
    places = (divmod(n, source.planes) for n in np.linspace(0, count - 1, samples, dtype=int))
    return common_colours(source.colours(int(time), int(z), stored) for time, z in places)


def _part(source: Source, level: int, place: _Place, rows: range, columns: range) -> np.ndarray:
    """The copy lets go of the file, and swaps bytes that OpenCV would silently misread."""
    offer, time, z = place
    part = np.empty((len(rows), len(columns)), _native(source))
    if not part.size:
        return part
    if not source.levels:
        whole = source.plane(time, z, offer.stored)
        part[:] = one_colour(whole[_slice(rows), _slice(columns)], offer.colour)
        return part
    # In bands, so that every nth pixel of a huge plane needs little memory.
    across = slice(columns[0], columns[-1] + 1)
    band = max(1, _BAND_PIXELS // (len(columns) * columns.step * rows.step))
    for start in range(0, len(rows), band):
        some = rows[start : start + band]
        down = slice(some[0], some[-1] + 1)
        pixels = source.levels[level].read(time, z, offer.stored, down, across)
        part[start : start + band] = one_colour(pixels[:: rows.step, :: columns.step], offer.colour)
    return part


def _on_demand(
    path: Path, alone: bool, series: int, source: Source, layout: _Layout, channel: int
) -> list[LazyArray]:
    lease, stamp = Lease(partial(_sources, path, alone)), _stamp(path)
    dtype, sizes, has_parts = _native(source), _sizes(source), bool(source.levels)

    def read(level: int, place: _Place, rows: range, columns: range) -> np.ndarray:
        with lease.use() as sources, explaining_failure(path):
            if _stamp(path) != stamp:
                raise InputError(f"{path}: the file has changed since it was opened")
            return _part(sources[series], level, place, rows, columns)

    @lru_cache(maxsize=1)
    def whole(place: _Place) -> np.ndarray:
        return read(0, place, *map(range, sizes[0]))

    def array(level: int, stride: int) -> LazyArray:
        down, across = (range(0, size, stride) for size in sizes[level])

        def part(time: int, z: int, rows: range, columns: range) -> np.ndarray:
            _check_size(path, len(rows), len(columns))
            place = layout.locate(channel, time, z)
            rows, columns = down[_slice(rows)], across[_slice(columns)]
            if has_parts or (len(rows), len(columns)) == sizes[0]:
                return read(level, place, rows, columns)
            return whole(place)[_slice(rows), _slice(columns)].copy()

        def stack(time: int) -> LazyArray:
            return LazyArray(shape, dtype, lambda z: LazyPlane(shape[1:], partial(part, time, z)))

        shape = layout.planes, len(down), len(across)
        return LazyArray((layout.times, *shape), dtype, stack)

    arrays = [array(0, 1)]
    if max(sizes[0]) > PYRAMID_ABOVE_PX:
        # Where the file's pyramid ends or has a gap, every other pixel of a larger level serves.
        for level, size in enumerate(sizes):
            next_side = max(sizes[level + 1]) * 2 if level + 1 < len(sizes) else _SMALLEST_LEVEL_PX
            stride = 1 if level else 2
            while stride == 1 or max(size) // stride > next_side:
                arrays.append(array(level, stride))
                stride *= 2
    return arrays


def _sizes(source: Source) -> list[tuple[int, int]]:
    return [(one.height, one.width) for one in source.levels] or [(source.height, source.width)]


def _slice(side: range) -> slice:
    return slice(side.start, side.stop, side.step)


def _native(source: Source) -> np.dtype:
    return source.dtype.newbyteorder("=")


def _check_size(path: Path, height: int, width: int) -> None:
    if height * width > _MOST_PIXELS_AT_ONCE:
        raise InputError(
            f"{path}: a plane of {width:,} × {height:,} pixels is over the limit "
            f"of {_MOST_PIXELS_AT_ONCE:,}; export a region of it"
        )


def _stamp(path: Path) -> tuple[int, int] | None:
    """A folder's own changes whenever anything is saved into it, so it has none."""
    status = path.stat()
    return None if path.is_dir() else (status.st_size, status.st_mtime_ns)


def _describe(source: Source, index: int, name: str, planes_from: str | None) -> Series:
    source.check()
    layout, container_bits = _layout(source, planes_from), 8 * source.dtype.itemsize
    offers = layout.channels
    return Series(
        index=index,
        name=name,
        times=layout.times,
        planes=layout.planes,
        height=source.height,
        width=source.width,
        pixel_um=source.x_um,
        y_um=source.y_um,
        z_um=source.z_um if layout.planes > 1 else None,
        bits=min(source.bits or container_bits, container_bits),
        dtype=source.dtype.name,
        channels=distinct_names([offer.name for offer in offers], "channel"),
        acquisition=tuple(dict(source.channels[offer.stored].acquisition) for offer in offers),
        grey=next((n for n, offer in enumerate(offers) if offer.colour == GREY), None),
        planes_from=layout.planes_from,
        flaw=source.flaw,
    )
