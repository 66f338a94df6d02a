"""Which reader opens which file, and how the failures of all are put into one line."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.source import Source, damaged


@dataclass(frozen=True)
class _Format:
    name: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    reader: str  # by name, so that a library is imported only when its format is met


_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURES = (
    _Format("TIFF", (".tif", ".tiff"), _TIFF_SIGNATURES, "tiff:open_tiff"),
    _Format("PNG", (".png",), (b"\x89PNG",), "pictures:open_png"),
    _Format("JPEG", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), "pictures:open_jpeg"),
)
_FORMATS = (
    *_PICTURES,
    _Format("Zeiss LSM", (".lsm",), _TIFF_SIGNATURES, "tiff:open_tiff"),
    _Format("Zeiss CZI", (".czi",), (b"ZISRAWFILE",), "czi:open_czi"),
    _Format("Leica LIF", (".lif",), (b"p\0\0\0",), "lif:open_lif"),
    _Format("Nikon ND2", (".nd2",), (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP"), "nd2:open_nd2"),
    _Format("FluoView OIB", (".oib",), (b"\xd0\xcf\x11\xe0",), "oif:open_oif"),
    _Format("FluoView OIF", (".oif",), (b"\xff\xfe[\0",), "oif:open_oif"),
    _Format("FluoView OIR", (".oir",), (b"OLYMPUSRAWFORMAT",), "oir:open_oir"),
)
_BY_SUFFIX = {suffix: format_ for format_ in _FORMATS for suffix in format_.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)
PICTURE_SUFFIXES = tuple(suffix for format_ in _PICTURES for suffix in format_.suffixes)


@contextmanager
def open_file(path: Path) -> Iterator[list[Source]]:
    reader = pkgutil.resolve_name(f"{__package__}.{format_of(path).reader}")
    with blaming(path), reader(path) as sources:
        if not sources:
            raise InputError(f"{path}: holds no images")
        yield sources


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: is too large for this computer's memory") from error
    except Exception as error:  # Decoders raise errors of every type on broken files.
        raise damaged(path, str(error) or type(error).__name__) from error


def format_of(path: Path) -> _Format:
    """The format that both the file's name and its first bytes stand for."""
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
