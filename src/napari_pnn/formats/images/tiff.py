"""TIFF, and the formats that are TIFF under another name."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.images.scanimage import Settings, scanimage_source
from napari_pnn.formats.images.source import (
    Channel,
    Level,
    Source,
    check_claimed_size,
    damaged,
    name_at,
    positions,
)
from napari_pnn.formats.images.tiff_metadata import (
    Metadata,
    imagej_metadata,
    lsm_metadata,
    ome_metadata,
    other_metadata,
)
from napari_pnn.formats.images.tiff_pages import (
    COLOUR,
    PageFinder,
    check_page_chain,
    end_of_pixels,
    is_whole,
    open_pages,
    read_part,
)
from napari_pnn.formats.images.tiff_sets import data_set, ome_images, ome_root

# Pages without a stated meaning (I, Q) are planes.
_OUR_AXES = str.maketrans("IQ", "ZZ")
_ALPHA = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}
_SLIDE_KINDS = ("svs", "ndpi", "qpi")
_SLIDE_EXTRAS = ("Label", "Macro", "Map", "Thumbnail")


@contextmanager
def open_tiff(path: Path) -> Iterator[list[Source]]:
    with open_pages(path) as tiff, PageFinder() as find:
        if not tiff.pages:
            raise damaged(path, "it has no pages")
        settings = Settings.of(tiff.pages.first)
        # A single plane may have been saved with its stack's header.
        if settings and len(tiff.pages) >= len(settings.saved_channels):
            yield [scanimage_source(path, tiff, settings, find)]
        elif parts := data_set(path, tiff):
            yield [part.source(path, find) for part in parts]
        else:
            yield _own_sources(path, tiff)


@contextmanager
def open_tiff_alone(path: Path) -> Iterator[list[Source]]:
    """As tifffile lays the file out, which is how images joined a study of format 1."""
    with tifffile.TiffFile(path) as tiff:
        yield [one for series in _image_series(tiff) for one in _sources(path, series, Metadata())]


def write_tiff(
    path: Path,
    stack: np.ndarray,
    pixel_um: float | None,
    z_um: float | None = None,
    *,
    channels: Sequence[str] = (),
) -> None:
    """Save (Y, X) or (Z, Y, X) so that Fiji opens it, calibrated if the pixel size is known.

    With the names of `channels`, it is (C, Y, X).
    """
    axes = "CYX" if channels else "ZYX"[-stack.ndim :]
    fields = {"axes": axes, "unit": pixel_um and "micron", "spacing": z_um, "Labels": channels}
    fields = {name: value for name, value in fields.items() if value}
    if stack.dtype not in (np.uint8, np.uint16):
        stack = stack.astype(np.float32)  # the only other type that Fiji knows
    with replacing(path) as temporary:
        resolution = (1 / pixel_um, 1 / pixel_um) if pixel_um else None
        tifffile.imwrite(temporary, stack, imagej=True, resolution=resolution, metadata=fields)


def _own_sources(path: Path, tiff: tifffile.TiffFile) -> list[Source]:
    if not tiff.is_ndpi:  # whose pointers have another form
        check_page_chain(path, tiff)
    root, page = ome_root(path, tiff), tiff.pages.first
    described = [] if root is None else [one.findall("{*}Pixels")[0] for one in ome_images(root)]
    if tiff.is_stk and tiff.pages.is_multipage:  # of which tifffile would show only the first
        tiff.is_stk = False  # type: ignore[attr-defined]
    all_series = _image_series(tiff)
    if all_series[0].kind == "ome":
        metadata = list(map(ome_metadata, described))
        is_stale = len(described) == 1 and all_series[0].size > page.size
    elif fields := tiff.lsm_metadata:
        metadata, is_stale = [lsm_metadata(fields)] * len(all_series), False
    elif fields := tiff.imagej_metadata:
        metadata = [imagej_metadata(fields, series.keyframe) for series in all_series]
        held = sum(series.size // series.keyframe.size for series in all_series)
        is_stale = held < fields.get("images", 1)
        if is_stale and not _is_one_plane(tiff):
            raise damaged(path, f"it holds {held} of its {fields['images']} planes")
    else:
        metadata, is_stale = [other_metadata(tiff, one.keyframe) for one in all_series], False
    if is_stale and _is_one_plane(tiff):  # another program saved it with its stack's header
        all_series = [tifffile.TiffPageSeries([page], page.shape, page.dtype, page.axes)]
    if len(metadata) != len(all_series):
        raise damaged(path, f"it holds {len(all_series)} of its {len(metadata)} series")
    pairs = zip(all_series, metadata, strict=True)
    return [source for pair in pairs for source in _sources(path, *pair)]


def _is_one_plane(tiff: tifffile.TiffFile) -> bool:
    """Not a stack that was cut: ImageJ lists only the first page of a file above 4 GB."""
    page = tiff.pages.first
    tag_ends = (tag.valueoffset + tag.valuebytecount for tag in page.tags)
    spare = tiff.filehandle.size - max(end_of_pixels(page), *tag_ends)
    return len(tiff.pages) == 1 and (not page.is_final or 0 <= spare <= 16)


def _image_series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The series without thumbnails, and with pages that were saved one by one as one stack."""
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    found = [s for s in found if s.kind not in _SLIDE_KINDS or s.name not in _SLIDE_EXTRAS]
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
    is_rgb = page.photometric in COLOUR and series.kind != "lsm"
    has_alpha = page.samplesperpixel == 2 and bool(set(page.extrasamples) & _ALPHA)
    meanings = _OUR_AXES if is_rgb or has_alpha else _OUR_AXES | str.maketrans("S", "C")
    kept = [(a, n) for a, n in zip(series.axes, series.shape, strict=True) if n > 1 or a in "YX"]
    sizes = {axis.translate(meanings): size for axis, size in kept}
    if len(sizes) < len(kept) or not {"Y", "X"} <= sizes.keys():
        raise InputError(
            f"{path}: does not say which of its axes ({' × '.join(str(n) for _, n in kept)}) are "
            "planes and which channels; save it from Fiji as a hyperstack"
        )
    if series.dtype.kind not in "buif":
        raise InputError(f"{path}: holds {series.dtype} values, which are not intensities")
    count = sizes.get("C", 1)

    dtype = np.dtype(np.uint8) if series.dtype == bool else series.dtype

    def level(position: dict[str, int], stored: tifffile.TiffPageSeries) -> Level:
        own = sizes | {a: n for a, n in zip(stored.axes, stored.shape, strict=True) if a in "YX"}

        def read(time: int, z: int, channel: int, rows: slice, columns: slice) -> np.ndarray:
            at = position | {"T": time, "Z": z, "C": channel} | ({"S": 0} if has_alpha else {})
            pixels = _read(stored, own, at, rows, columns)
            left = [axis for axis in sizes if axis not in at]
            pixels = pixels.transpose([left.index(axis) for axis in "YXS" if axis in left])
            return (pixels ^ 0x8000).view(np.int16) if metadata.is_shifted else pixels

        return Level(own["Y"], own["X"], read)

    # Unless told otherwise, tifffile and scikit-image save three or four planes as colours.
    is_array = series.kind == "shaped" and page.axes == "SYX" and '"axes"' not in page.description
    stored_levels = [one for one in series.levels if len(one) == len(series)]
    for position in positions({a: size for a, size in sizes.items() if a not in "TZCYXS"}):
        source = Source.of_levels(
            [level(position, stored) for stored in stored_levels],
            is_rgb=is_rgb,
            times=sizes.get("T", 1),
            planes=sizes.get("Z", 1),
            dtype=np.dtype(np.int16) if metadata.is_shifted else dtype,
            planes_as_colours=page.samplesperpixel * (is_rgb and is_array),
            channels=metadata.channels if len(metadata.channels) == count else [Channel()] * count,
            name=name_at(series.name, position),
            bits=metadata.bits or int(np.max(page.bitspersample)),
            x_um=metadata.x_um,
            y_um=metadata.y_um,
            z_um=metadata.z_um,
        )
        is_one_lump = not page.is_final and len(page.dataoffsets) == 1
        yield replace(source, levels=()) if is_one_lump else source


def _read(
    series: tifffile.TiffPageSeries,
    sizes: dict[str, int],
    at: dict[str, int],
    rows: slice,
    columns: slice,
) -> np.ndarray:
    """Part of one plane, from no more than the page that holds it."""
    page, axes, shape = series.keyframe, list(sizes), tuple(sizes.values())
    if series.dataoffset is not None:  # ImageJ lists only the first page of a file above 4 GB
        stored = series.dtype.newbyteorder(page.parent.byteorder)
        whole = np.memmap(page.parent.filehandle.path, stored, "r", series.dataoffset, shape)
        index = {"Y": rows, "X": columns} | at
        return whole[tuple(index.get(axis, slice(None)) for axis in axes)]
    split = next(n for n in range(len(shape)) if math.prod(shape[n:]) == page.size)
    outer = [at[axis] for axis in axes[:split]]
    holder = series[int(np.ravel_multi_index(outer, shape[:split])) if split else 0]
    assert holder is not None
    part = read_part(holder, rows, columns)
    cut = sizes | {"Y": part.shape[2], "X": part.shape[3]}
    part = part.reshape([cut[axis] for axis in axes[split:]])
    return part[tuple(at.get(axis, slice(None)) for axis in axes[split:])]


def _check_pixel_data(path: Path, series: tifffile.TiffPageSeries) -> None:
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= series.keyframe.parent.filehandle.size
    else:
        whole = all(map(is_whole, series))
    if not whole:
        raise damaged(path, "some of its pixels are missing")
