"""The one way into every image format: pick its reader, then put axes and errors in order."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.pictures import open_jpeg, open_png
from napari_pnn.formats.images.series import Series, distinct_names
from napari_pnn.formats.images.source import Source, damaged
from napari_pnn.formats.images.tiff import open_tiff


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    open: Callable[[Path], AbstractContextManager[list[Source]]]


_FORMATS = (
    _Format("TIFF", (".tif", ".tiff"), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), open_tiff),
    _Format("PNG", (".png",), (b"\x89PNG",), open_png),
    _Format("JPEG", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), open_jpeg),
)
_BY_SUFFIX = {suffix: format_ for format_ in _FORMATS for suffix in format_.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)

_SQUARE_TOLERANCE = 0.01


def list_series(path: Path) -> list[Series]:
    """Describe the images in a file. Pixels are read only to see which colours are in use."""
    with _sources(path) as sources:
        names = distinct_names([source.name for source in sources], "series")
        return [_describe(path, source, i, names[i]) for i, source in enumerate(sources)]


def read_stack(path: Path, series: int, channel: int) -> np.ndarray:
    """One channel as (Z, Y, X), with the file's own values. It may be a read-only memory map."""
    with _sources(path) as sources:
        if not (0 <= series < len(sources) and 0 <= channel < len(sources[series].channels)):
            raise InputError(f"{path}: has no channel {channel + 1} in series {series + 1}")
        source = sources[series]
        time_points = _sizes(source).get("T", 1)
        if time_points > 1:
            raise InputError(
                f"{path}: has {time_points} time points; save each as a file of its own or, "
                "if they are planes, make them slices in Fiji's Image > Properties"
            )
        picked = {"T": 0, "C": list(source.channels)[channel]}
        pixels = source.load()[tuple(picked.get(axis, slice(None)) for axis in source.axes)]
        axes = [axis for axis in source.axes if axis not in picked]
        if "Z" not in axes:
            pixels, axes = pixels[np.newaxis], ["Z", *axes]
        stack = pixels.transpose([axes.index(axis) for axis in "ZYX"])
        if isinstance(stack, np.memmap) and stack.dtype == source.dtype:
            return stack
        # The copy frees the other channels, and swaps bytes that OpenCV would silently misread.
        return np.ascontiguousarray(stack, dtype=source.dtype)


@contextmanager
def _sources(path: Path) -> Iterator[list[Source]]:
    format_ = _format_of(path)
    try:
        with format_.open(path) as sources:
            yield sources
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: is too large for this computer's memory") from error
    except Exception as error:  # Decoders raise errors of every type on broken files.
        raise damaged(path, str(error) or type(error).__name__) from error


def _format_of(path: Path) -> _Format:
    with opened(path) as file:
        start = file.read(16)
    named = _BY_SUFFIX.get(path.suffix.lower())
    if named is None:
        raise InputError(f"{path}: is not a kind of image that can be read ({' '.join(SUFFIXES)})")
    if start.startswith(named.signatures):
        return named
    for actual in _FORMATS:
        if start.startswith(actual.signatures):
            raise InputError(
                f"{path}: is a {actual.name} image, not {named.name}; "
                f"rename it to end in {actual.suffixes[0]}"
            )
    raise InputError(f"{path}: is not a {named.name} image, although its name says so")


def _sizes(source: Source) -> dict[str, int]:
    return dict(zip(source.axes, source.shape, strict=True)) | {"C": len(source.channels)}


def _describe(path: Path, source: Source, index: int, name: str) -> Series:
    x_um, y_um = source.x_um, source.y_um
    if x_um and y_um and not math.isclose(x_um, y_um, rel_tol=_SQUARE_TOLERANCE):
        raise InputError(
            f"{path}: its pixels are not square ({x_um:.4g} µm wide, {y_um:.4g} µm high); "
            "resample it, for example with Fiji's Image > Scale"
        )
    sizes = _sizes(source)
    axes = "".join(axis for axis in "TZC" if sizes.get(axis, 1) > 1) + "YX"
    container_bits = 8 * source.dtype.itemsize
    return Series(
        index=index,
        name=name,
        axes=axes,
        shape=tuple(sizes[axis] for axis in axes),
        pixel_um=x_um,
        z_um=source.z_um if "Z" in axes else None,
        bits=min(source.bits or container_bits, container_bits),
        dtype=source.dtype.name,
        channels=distinct_names(list(source.channels.values()), "channel"),
    )
