"""TIFF, be it ImageJ's, OME's, Zeiss's LSM or plain."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.images.colours import colours_of
from napari_pnn.formats.images.source import (
    Channel,
    Source,
    check_claimed_size,
    damaged,
    name_at,
    positions,
    silence,
)
from napari_pnn.formats.images.tiff_metadata import (
    Metadata,
    imagej_metadata,
    lsm_metadata,
    ome_metadata,
    ome_plane_count,
)

silence("tifffile")

# Pages without a stated meaning (I, Q) are planes.
_OUR_AXES = str.maketrans("IQ", "ZZ")
_MOST_OME_PLANES = 5_000_000
_COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_ALPHA = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}


@contextmanager
def open_tiff(path: Path) -> Iterator[list[Source]]:
    with tifffile.TiffFile(path) as tiff:
        _check_page_chain(path, tiff)
        # tifffile makes a list as long as the header claims, before it looks for any plane.
        if (claimed := ome_plane_count(tiff.ome_metadata or "")) > _MOST_OME_PLANES:
            raise InputError(
                f"{path}: claims {claimed:,} planes; the limit is {_MOST_OME_PLANES:,}"
            )
        all_series = _image_series(tiff)
        if all_series[0].kind == "ome":
            metadata = ome_metadata(tiff.ome_metadata or "")
        elif fields := tiff.lsm_metadata:
            metadata = [lsm_metadata(fields)] * len(all_series)
        elif fields := tiff.imagej_metadata:
            _check_imagej_planes(path, all_series, fields.get("images", 1))
            metadata = [imagej_metadata(fields, series.keyframe) for series in all_series]
        else:
            metadata = [Metadata()] * len(all_series)
        if len(metadata) != len(all_series):
            raise damaged(path, f"it holds {len(all_series)} of its {len(metadata)} series")
        pairs = zip(all_series, metadata, strict=True)
        yield [source for pair in pairs for source in _sources(path, *pair)]


def write_tiff(
    path: Path, stack: np.ndarray, pixel_um: float | None, z_um: float | None = None
) -> None:
    """Save (Y, X) or (Z, Y, X) so that Fiji opens it, calibrated if the pixel size is known."""
    fields = {"axes": "ZYX"[-stack.ndim :], "unit": pixel_um and "micron", "spacing": z_um}
    fields = {name: value for name, value in fields.items() if value}
    if stack.dtype not in (np.uint8, np.uint16):
        stack = stack.astype(np.float32)  # the only other type that Fiji knows
    with replacing(path) as temporary:
        resolution = (1 / pixel_um, 1 / pixel_um) if pixel_um else None
        tifffile.imwrite(temporary, stack, imagej=True, resolution=resolution, metadata=fields)


def _image_series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The series without thumbnails, and with pages that were saved one by one as one stack."""
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    first = found[0]
    if len(found) > 1 and all(
        (series.kind, len(series), series.shape, series.dtype)
        == ("shaped", 1, first.keyframe.shape, first.dtype)
        for series in found
    ):
        pages = [series.keyframe for series in found]
        shape = (len(pages), *first.shape)
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, "I" + first.axes)]
    return found


def _sources(path: Path, series: tifffile.TiffPageSeries, metadata: Metadata) -> Iterator[Source]:
    files = {page.parent for page in series if page} if series.is_multifile else {series.parent}
    check_claimed_size(path, series.nbytes, sum(file.filehandle.size for file in files if file))
    _check_pixel_data(path, series)
    page = series.keyframe
    # An LSM of two or three stains calls itself RGB.
    is_rgb = page.photometric in _COLOUR and series.kind != "lsm"
    has_alpha = page.samplesperpixel == 2 and bool(set(page.extrasamples) & _ALPHA)
    meanings = _OUR_AXES if is_rgb or has_alpha else _OUR_AXES | str.maketrans("S", "C")
    kept = [(a, n) for a, n in zip(series.axes, series.shape, strict=True) if n > 1 or a in "YX"]
    sizes = {axis.translate(meanings): size for axis, size in kept}
    if len(sizes) < len(kept) or "X" not in sizes:
        raise InputError(
            f"{path}: does not say which of its axes ({' × '.join(str(n) for _, n in kept)}) are "
            "planes and which channels; save it from Fiji as a hyperstack"
        )
    if series.dtype.kind not in "buif":
        raise InputError(f"{path}: holds {series.dtype} values, which are not intensities")
    count = sizes.get("C", 1)

    def plane(position: dict[str, int], time: int, z: int, channel: int) -> np.ndarray:
        at = position | {"T": time, "Z": z, "C": channel} | ({"S": 0} if has_alpha else {})
        pixels = _read(series, tuple(sizes.values()), tuple(at.get(a, slice(None)) for a in sizes))
        left = [axis for axis in sizes if axis not in at]
        return np.atleast_2d(pixels.transpose([left.index(a) for a in "YXS" if a in left]))

    for position in positions({a: size for a, size in sizes.items() if a not in "TZCYXS"}):
        yield Source(
            times=sizes.get("T", 1),
            planes=sizes.get("Z", 1),
            height=sizes.get("Y", 1),
            width=sizes["X"],
            dtype=np.dtype(np.uint8) if series.dtype == bool else series.dtype,
            plane=partial(plane, position),
            colours=colours_of(partial(plane, position)) if is_rgb else None,
            channels=metadata.channels if len(metadata.channels) == count else [Channel()] * count,
            name=name_at(series.name, position),
            bits=metadata.bits or int(np.max(page.bitspersample)),
            x_um=metadata.x_um,
            y_um=metadata.y_um,
            z_um=metadata.z_um,
        )


def _read(
    series: tifffile.TiffPageSeries, shape: tuple[int, ...], index: tuple[int | slice, ...]
) -> np.ndarray:
    """One plane, decoding no more than the page that holds it."""
    page = series.keyframe
    if series.dataoffset is not None:  # ImageJ lists only the first page of a file above 4 GB
        stored = series.dtype.newbyteorder(page.parent.byteorder)
        return np.memmap(page.parent.filehandle.path, stored, "r", series.dataoffset, shape)[index]
    split = next(n for n in range(len(shape)) if math.prod(shape[n:]) == page.size)
    number = int(np.ravel_multi_index(index[:split], shape[:split])) if split else 0  # type: ignore[arg-type]
    return series.asarray(key=number).reshape(shape[split:])[index[split:]]


def _check_page_chain(path: Path, tiff: tifffile.TiffFile) -> None:
    """In a whole file the last page points nowhere; in a cut one, past the end."""
    if not tiff.pages:
        raise damaged(path, "it has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    if pointer != struct.pack(tiff.tiff.offsetformat, 0):
        raise damaged(path, f"it breaks off after page {len(tiff.pages)}")


def _check_imagej_planes(
    path: Path, all_series: list[tifffile.TiffPageSeries], declared: int
) -> None:
    held = sum(series.size // series.keyframe.size for series in all_series)
    if held < declared:
        raise damaged(path, f"it holds {held} of its {declared} planes")


def _check_pixel_data(path: Path, series: tifffile.TiffPageSeries) -> None:
    """tifffile would fill in what is missing with zeros."""
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size
    else:
        whole = all(
            page is not None
            and max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
            <= page.parent.filehandle.size
            for page in series
        )
    if not whole:
        raise damaged(path, "some of its pixels are missing")
