"""Which reader opens which file, and how the failures of all are put into one line."""

import os
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from pathlib import Path
from typing import Any

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.source import Source


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    library: str
    reader: str  # by name, so that a library is imported only when its format is met
    files: str = ""  # the function that lists the files of one data set, if there can be several


_TIFF_START = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF = (_TIFF_START, "tifffile", "tiff:open_tiff")
_LEICA = ((b"p\0\0\0",), "liffile", "lif:open_lif")
_OLE_START = (b"\xd0\xcf\x11\xe0",)
_PICTURES = (
    _Format("TIFF", (".tif", ".tiff", ".btf", ".tf2", ".tf8"), *_TIFF, "tiff_sets:linked_files"),
    _Format("PNG", (".png",), (b"\x89PNG",), "imagecodecs", "pictures:open_png"),
    _Format("JPEG", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), "pillow", "pictures:open_jpeg"),
)
_ZARR = _Format("OME-Zarr", (".zarr",), (), "zarr", "ome_zarr:open_zarr", "readers:_zarr_files")
_FORMATS = (
    *_PICTURES,
    _Format("Zeiss LSM", (".lsm",), *_TIFF),
    _Format("MetaMorph", (".stk",), *_TIFF),
    _Format("slide scanner's", (".svs", ".ndpi", ".qptiff"), *_TIFF),
    _Format("Zeiss CZI", (".czi",), (b"ZISRAWFILE",), "pylibCZIrw", "czi:open_czi"),
    _Format("Leica LIF", (".lif", ".lof"), *_LEICA),
    _Format("Leica XLEF", (".xlef",), (), *_LEICA[1:], "lif:project_files"),
    _Format("Nikon ND2", (".nd2",), (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP"), "nd2", "nd2:open_nd2"),
    _Format("FluoView OIB", (".oib",), _OLE_START, "oiffile", "oif:open_oif"),
    _Format(
        "FluoView OIF", (".oif",), (b"\xff\xfe[\0",), "oiffile", "oif:open_oif", "oif:oif_files"
    ),
    _Format("FluoView OIR", (".oir",), (b"OLYMPUSRAWFORMAT",), "napari-pnn", "oir:open_oir"),
    _Format(
        "cellSens VSI", (".vsi",), _TIFF_START, "slideio", "slides:open_slide", "readers:_vsi_files"
    ),
    _Format("Zeiss ZVI", (".zvi",), _OLE_START, "slideio", "slides:open_slide"),
    _Format("Bitplane Imaris", (".ims",), (b"\x89HDF",), "h5py", "imaris:open_imaris"),
    _ZARR,
)
_BY_SUFFIX = {suffix: format_ for format_ in _FORMATS for suffix in format_.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)
PICTURE_SUFFIXES = tuple(suffix for format_ in _PICTURES for suffix in format_.suffixes)

# What a program gets wrong, as opposed to what it finds wrong in a file.
_BUGS = (ImportError, AttributeError, TypeError, NameError, NotImplementedError)
_MOST_ZARR_FILES = 2000


@contextmanager
def open_file(path: Path, *, alone: bool = False) -> Iterator[list[Source]]:
    """`alone`: a TIFF by itself, without regard to its maker or to the files beside it."""
    named = format_of(path)
    try:
        reader = _function(named.reader + "_alone" * (alone and named.library == "tifffile"))
    except (ImportError, OSError) as error:
        raise InputError(
            f"{path}: {named.name} images need {named.library}, which cannot be loaded ({error}); "
            "install napari-pnn again, with a version of Python that the manual lists"
        ) from error
    with explaining_failure(path), reader(path) as sources:
        if not sources:
            raise InputError(f"{path}: holds no images")
        yield sources


def data_set_files(path: Path) -> list[Path]:
    """The files that a file's header makes one data set with it. Any of them gives the same."""
    named = _named_format(path)
    if named and named.files:
        with suppress(InputError), explaining_failure(path):  # opening it will say what is wrong
            return _function(named.files)(path) or [path]
    return [path]


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Only a reader's own checks call a file damaged. A library that fails may itself be wrong."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: is too large for this computer's memory") from error
    except Exception as error:  # Decoders raise errors of every type on broken files.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{error.filename}: cannot be read ({error.strerror})") from error
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:160]
        advice = "the file may be incomplete, or of a kind that this library does not know"
        if isinstance(error, _BUGS):
            advice = "the file may well be fine: update napari-pnn and this library"
        raise InputError(f"{path}: {_library(path)} cannot read it ({detail}); {advice}") from error


def is_zarr(path: Path) -> bool:
    return (path / ".zgroup").is_file() or (path / "zarr.json").is_file()


def format_of(path: Path) -> _Format:
    """The format that both the file's name and its first bytes stand for."""
    if is_zarr(path):
        return _ZARR
    with opened(path) as file:
        start = file.read(16)
    named = _named_format(path)
    if named is None:
        raise InputError(f"{path}: is not a kind of image that can be read ({' '.join(SUFFIXES)})")
    if start.startswith(named.signatures) or not named.signatures:
        return named
    for actual in _FORMATS:
        if start.startswith(actual.signatures):
            raise InputError(
                f"{path}: is a {actual.name} image, not {named.name}; "
                f"rename it to end in {actual.suffixes[0]}"
            )
    raise InputError(f"{path}: is not a {named.name} image, although its name says so")


def _named_format(path: Path) -> _Format | None:
    return _BY_SUFFIX.get(path.suffix.lower()) or (_ZARR if is_zarr(path) else None)


def _function(name: str) -> Callable[[Path], Any]:
    return pkgutil.resolve_name(f"{__package__}.{name}")


def _library(path: Path) -> str:
    name = (_named_format(path) or _PICTURES[0]).library
    with suppress(PackageNotFoundError):
        return f"{name} {version(name)}"
    return name


def _vsi_files(path: Path) -> list[Path]:
    return [path, *sorted(path.with_name(f"_{path.stem}_").rglob("*.ets"))]


def _zarr_files(path: Path) -> list[Path]:
    """The first of them: to list the chunks of a large store would take minutes."""

    def walk() -> Iterator[Path]:
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(set(inner) - {"labels", "tables"})  # which other programs add
            yield from (Path(folder, name) for name in sorted(names) if name != ".DS_Store")

    return list(islice(walk(), _MOST_ZARR_FILES))
