"""TIFF, be it ImageJ's, OME's or plain."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.images.colours import colour_channels
from napari_pnn.formats.images.source import Source, check_claimed_size, damaged
from napari_pnn.formats.images.tiff_metadata import Metadata, imagej_metadata, ome_metadata

# tifffile logs damage and reads on. We report it in one line, so its own stay off the terminal.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

# Pages without a stated meaning (I, Q) are planes, and a pixel's samples (S) are channels.
_OUR_AXES = str.maketrans("IQS", "ZZC")
_COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_ALPHA = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}


@contextmanager
def open_tiff(path: Path) -> Iterator[list[Source]]:
    with tifffile.TiffFile(path) as tiff:
        _check_page_chain(path, tiff)
        all_series = _image_series(tiff)
        if all_series[0].kind == "ome":
            metadata = ome_metadata(tiff.ome_metadata or "")
        elif fields := tiff.imagej_metadata:
            _check_imagej_planes(path, all_series, fields.get("images", 1))
            metadata = [imagej_metadata(fields, series.keyframe) for series in all_series]
        else:
            metadata = [Metadata()] * len(all_series)
        if len(metadata) != len(all_series):
            raise damaged(path, f"it holds {len(all_series)} of its {len(metadata)} series")
        yield [_source(path, *pair) for pair in zip(all_series, metadata, strict=True)]


def write_tiff(path: Path, stack: np.ndarray, pixel_um: float | None, z_um: float | None = None) -> None:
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


def _source(path: Path, series: tifffile.TiffPageSeries, metadata: Metadata) -> Source:
    check_claimed_size(path, math.prod(series.shape) * series.dtype.itemsize)
    _check_pixel_data(path, series)
    sizes = zip(series.axes, series.shape, strict=True)
    kept = [(axis, size) for axis, size in sizes if size > 1 or axis in "YX"]
    axes = "".join(axis for axis, _ in kept).translate(_OUR_AXES)
    shape = tuple(size for _, size in kept)
    if len(set(axes)) < len(axes) or not set("YX") <= set(axes) <= set("TZCYX"):
        raise InputError(
            f"{path}: does not say which of its axes ({' × '.join(map(str, shape))}) are planes "
            "and which channels; save it from Fiji as a hyperstack"
        )
    if series.dtype.kind not in "buif":
        raise InputError(f"{path}: holds {series.dtype} values, which are not intensities")

    @cache
    def load() -> np.ndarray:
        if series.dataoffset is None:
            return series.asarray().reshape(shape)
        stored = series.dtype.newbyteorder(series.keyframe.parent.byteorder)
        file = series.keyframe.parent.filehandle.path
        return np.memmap(file, stored, "r", series.dataoffset, shape)

    page = series.keyframe
    if page.photometric in _COLOUR:
        channels = colour_channels(np.moveaxis(load(), axes.index("C"), -1))
    elif page.samplesperpixel == 2 and set(page.extrasamples) & _ALPHA:
        channels = {0: ""}
    else:
        count = shape[axes.index("C")] if "C" in axes else 1
        names = metadata.channel_names
        channels = dict(enumerate(names if len(names) == count else [""] * count))
    return Source(
        axes=axes,
        shape=shape,
        dtype=np.dtype(np.uint8) if series.dtype == bool else series.dtype,
        load=load,
        channels=channels,
        name=series.name,
        bits=metadata.bits or int(np.max(page.bitspersample)),
        x_um=metadata.x_um,
        y_um=metadata.y_um,
        z_um=metadata.z_um,
    )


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
