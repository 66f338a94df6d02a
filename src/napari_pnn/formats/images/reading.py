"""The one way into every image, be it a file, one of a set of planes, or a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images.colours import common_colours
from napari_pnn.formats.images.lazy import LazyArray, Lease
from napari_pnn.formats.images.leica_export import with_exported_calibration
from napari_pnn.formats.images.plane_files import assemble
from napari_pnn.formats.images.plane_names import sets_at, without_tags
from napari_pnn.formats.images.readers import blaming, open_file
from napari_pnn.formats.images.series import Series, distinct_names
from napari_pnn.formats.images.source import Source, check_plane_size

LAZY_ABOVE_BYTES = 2**26
_COLOUR_SAMPLE_BYTES = 2**24


class _Offer(NamedTuple):
    """A channel as the user sees it: one of the file's, or one colour of that."""

    name: str
    stored: int
    colour: int


def list_series(path: Path) -> list[Series]:
    """Describe the images in a file. Pixels are read only to see which colours are in use."""
    with _sources(path) as sources:
        names = distinct_names([source.name for source in sources], "series")
        return [_describe(source, index, names[index]) for index, source in enumerate(sources)]


def read_stack(path: Path, series: int, channel: int, time: int | None = None) -> np.ndarray:
    """One channel at one time as (Z, Y, X), with the file's own values.

    A large stack is a `LazyArray`: index it, or pass it to `np.asarray`, as it has no methods.
    """
    with _sources(path) as sources:
        source, offer = _pick(path, sources, series, channel)
        if not (source.times == 1 if time is None else 0 <= time < source.times):
            raise InputError(f"{path}: has {source.times} time points; choose one of them")
        shape = source.planes, source.height, source.width
        if source.planes == 1 or source.planes * source.plane_bytes <= LAZY_ABOVE_BYTES:
            return LazyArray(shape, _native(source), partial(_plane, source, offer, time or 0))[:]
        return cast(np.ndarray, _on_demand(path, series, source, offer)[time or 0])


def read_lazily(path: Path, series: int) -> list[LazyArray]:
    """Each channel as (T, Z, Y, X), of which nothing is read until it is indexed."""
    with _sources(path) as sources:
        source = sources[series]
        return [_on_demand(path, series, source, offer) for offer in _offers(source)]


def read_thumbnails(path: Path, wanted: list[tuple[int, int, int]], side: int) -> list[np.ndarray]:
    """For each series, channel and time: the brightest of a few planes, about `side` wide."""
    thumbnails = []
    with _sources(path) as sources:
        for series, channel, time in wanted:
            source, offer = _pick(path, sources, series, channel)
            stride = max(1, max(source.height, source.width) // side)
            zs = {source.planes * quarter // 4 for quarter in (1, 2, 3)}
            planes = [_plane(source, offer, time, z)[::stride, ::stride].copy() for z in zs]
            thumbnails.append(np.max(planes, axis=0))
    return thumbnails


@contextmanager
def _sources(path: Path) -> Iterator[list[Source]]:
    if sets := sets_at(path):
        with blaming(path):
            yield [with_exported_calibration(assemble(s), s.first.parent, s.name) for s in sets]
    elif path.is_dir():
        raise InputError(f"{path}: is not a file, nor a folder of numbered planes")
    else:
        with open_file(path) as sources:
            name = without_tags(path.stem)
            yield [with_exported_calibration(source, path.parent, name) for source in sources]


def _pick(path: Path, sources: list[Source], series: int, channel: int) -> tuple[Source, _Offer]:
    offers = _offers(sources[series]) if 0 <= series < len(sources) else []
    if not 0 <= channel < len(offers):
        raise InputError(f"{path}: has no channel {channel + 1} in series {series + 1}")
    check_plane_size(path, sources[series])
    return sources[series], offers[channel]


def _offers(source: Source) -> list[_Offer]:
    offers = []
    for stored, channel in enumerate(source.channels):
        for colour, tint in _colours(source, stored).items():
            offers.append(_Offer(f"{channel.name} {tint}", stored, colour))
    return offers


def _colours(source: Source, stored: int) -> dict[int, str]:
    """From all planes of a small stack, and from evenly spread ones of a large."""
    if source.colours is None:
        return {0: ""}
    count = source.times * source.planes
    samples = min(count, max(5, _COLOUR_SAMPLE_BYTES // source.plane_bytes))
    places = (divmod(n, source.planes) for n in np.linspace(0, count - 1, samples, dtype=int))
    return common_colours(source.colours(int(time), int(z), stored) for time, z in places)


def _plane(source: Source, offer: _Offer, time: int, z: int) -> np.ndarray:
    pixels = source.plane(time, z, offer.stored)
    # The copy lets go of the file, and swaps bytes that OpenCV would silently misread.
    pixels = pixels[..., offer.colour] if pixels.ndim == 3 else pixels
    return np.array(pixels.reshape(source.height, source.width), _native(source), order="C")


def _native(source: Source) -> np.dtype:
    return source.dtype.newbyteorder("=")


def _on_demand(path: Path, series: int, source: Source, offer: _Offer) -> LazyArray:
    check_plane_size(path, source)
    lease, stamp = Lease(partial(_sources, path)), _stamp(path)
    shape, dtype = (source.planes, source.height, source.width), _native(source)

    def plane(time: int, z: int) -> np.ndarray:
        with lease.use() as sources, blaming(path):
            if _stamp(path) != stamp:
                raise InputError(f"{path}: the file has changed since it was opened")
            return _plane(sources[series], offer, time, z)

    return LazyArray(
        (source.times, *shape), dtype, lambda time: LazyArray(shape, dtype, partial(plane, time))
    )


def _stamp(path: Path) -> tuple[int, int] | None:
    """A folder's own changes whenever anything is saved into it, so it has none."""
    status = path.stat()
    return None if path.is_dir() else (status.st_size, status.st_mtime_ns)


def _describe(source: Source, index: int, name: str) -> Series:
    source.check()
    offers, container_bits = _offers(source), 8 * source.dtype.itemsize
    return Series(
        index=index,
        name=name,
        times=source.times,
        planes=source.planes,
        height=source.height,
        width=source.width,
        pixel_um=source.x_um,
        y_um=source.y_um,
        z_um=source.z_um if source.planes > 1 else None,
        bits=min(source.bits or container_bits, container_bits),
        dtype=source.dtype.name,
        channels=distinct_names([offer.name for offer in offers], "channel"),
        acquisition=tuple(dict(source.channels[offer.stored].acquisition) for offer in offers),
        flaw=source.flaw,
    )
