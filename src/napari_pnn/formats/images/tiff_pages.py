"""Reading a part of a TIFF's page, and making an image of pages that are listed one by one."""

import math
import struct
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.images.source import (
    Channel,
    Level,
    Source,
    check_claimed_size,
    damaged,
    silence,
)
from napari_pnn.formats.images.tiff_metadata import Metadata

silence("tifffile")

Page = tifffile.TiffPage | tifffile.TiffFrame
PageList = Mapping[tuple[int, int, int], tuple[Path, int]]
"""For each time, z and channel, the file and the number of its page."""

COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)


def open_pages(path: Path) -> tifffile.TiffFile:
    """tifffile would guess where ScanImage's pages lie, and miss the last."""
    return tifffile.TiffFile(path, is_scanimage=False)


class PageFinder(ExitStack):
    """Gives pages of many files, and holds only one of them open."""

    _file: Path | None = None

    def __call__(self, file: Path, number: int) -> Page:
        if file != self._file:
            self.close()
            self._file = None
            self._tiff, self._file = self.enter_context(open_pages(file)), file
            self._tiff.pages.useframes = True
        try:
            page = self._tiff.pages[number]
        except IndexError:
            raise damaged(file, f"it has no page {number + 1}") from None
        if not is_whole(page):
            raise damaged(file, "some of its pixels are missing")
        return page


def source_of_pages(
    path: Path, pages: PageList, find: PageFinder, metadata: Metadata, name: str = ""
) -> Source:
    """A last time point that is incomplete, as a scan that was stopped leaves it, is left out."""
    times, zs, channels = (sorted(set(axis)) for axis in zip(*pages, strict=True))
    if len(times) > 1 and sum(t == times[-1] for t, _, _ in pages) < len(zs) * len(channels):
        times.pop()
    held, declared = sum(t <= times[-1] for t, _, _ in pages), len(times) * len(zs) * len(channels)
    if held < declared:
        raise damaged(path, f"it holds {held} of its {declared} planes")
    last_pages = dict(sorted(pages.values()))
    if lost := [file for file in last_pages if not file.is_file()]:
        raise InputError(f"{path}: is part of an image whose file {lost[0].name} is missing")
    first_file, first_number = pages[times[0], zs[0], channels[0]]
    first = find(first_file, first_number).keyframe
    assert first is not None
    check_claimed_size(first_file, first.nbytes)
    is_rgb = first.photometric in COLOUR

    def page_at(file: Path, number: int) -> Page:
        page = find(file, number)
        if (page.shape, page.dtype) != (first.shape, first.dtype):
            raise InputError(f"{file}: differs in size or depth from {first_file.name}")
        return page

    def read(time: int, z: int, channel: int, rows: slice, columns: slice) -> np.ndarray:
        part = read_part(page_at(*pages[times[time], zs[z], channels[channel]]), rows, columns)
        samples = np.moveaxis(part[:, 0], 0, -1).reshape(*part.shape[2:4], -1)
        return samples if is_rgb else samples[..., 0]

    described = dict(enumerate(metadata.channels))
    return Source.of_levels(
        [Level(first.imagelength, first.imagewidth, read)],
        is_rgb=is_rgb,
        times=len(times),
        planes=len(zs),
        dtype=first.dtype,
        channels=[described.get(channel, Channel()) for channel in channels],
        name=name,
        bits=metadata.bits,
        x_um=metadata.x_um,
        y_um=metadata.y_um,
        z_um=metadata.z_um,
        check=lambda: all(page_at(*last) for last in last_pages.items()),
    )


def read_part(page: Page, rows: slice, columns: slice) -> np.ndarray:
    """As (separate samples, depth, Y, X, samples), decoding only the strips or tiles needed."""
    layout, handle = page.keyframe, page.parent.filehandle
    assert layout is not None
    separate, depth, height, width, samples = layout.shaped
    size = rows.stop - rows.start, columns.stop - columns.start
    if size == (height, width) or depth > 1:
        return page.asarray().reshape(layout.shaped)[:, :, rows, columns]
    if page.is_final:
        stored = np.dtype(layout.dtype).newbyteorder(page.parent.byteorder)
        whole = np.memmap(handle.path, stored, "r", page.dataoffsets[0], layout.shaped)
        return whole[:, :, rows, columns]
    tall, wide = (layout.tilelength, layout.tilewidth) if layout.is_tiled else layout.chunks[:2]
    down, across = math.ceil(height / tall), math.ceil(width / wide)
    part = np.zeros((separate, 1, *size, samples), layout.dtype)
    for sample, row, column in product(
        range(separate),
        range(rows.start // tall, math.ceil(rows.stop / tall)),
        range(columns.start // wide, math.ceil(columns.stop / wide)),
    ):
        number = (sample * down + row) * across + column
        handle.seek(page.dataoffsets[number])
        if packed := handle.read(page.databytecounts[number]):  # a blank tile may be left out
            tables = {"jpegtables": page.jpegtables, "jpegheader": layout.jpegheader}
            tile = layout.decode(packed, number, **tables)[0]
            assert tile is not None
            y, x = row * tall - rows.start, column * wide - columns.start
            inside = tile[0, max(-y, 0) : size[0] - y, max(-x, 0) : size[1] - x]
            y, x = max(y, 0), max(x, 0)
            part[sample, 0, y : y + inside.shape[0], x : x + inside.shape[1]] = inside
    return part


def is_whole(page: Page | None) -> bool:
    """tifffile would fill in what is missing with zeros."""
    return page is not None and end_of_pixels(page) <= page.parent.filehandle.size


def end_of_pixels(page: Page) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))


def check_page_chain(path: Path, tiff: tifffile.TiffFile, *, may_end_open: bool = False) -> None:
    """In a whole file the last page points nowhere; in a cut one, past the end.

    Some programs point to where the next page would have gone, at the very end of the file.
    """
    if not tiff.pages:
        raise damaged(path, "it has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    ends = [0, tiff.filehandle.size] if may_end_open else [0]
    if pointer not in [struct.pack(tiff.tiff.offsetformat, end) for end in ends]:
        raise damaged(path, f"it ends after page {len(tiff.pages)}")
