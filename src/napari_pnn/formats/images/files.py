"""Finding image files, and recognising them again."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from natsort import natsorted, ns

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.reading import SUFFIXES

_STUDY_FILE = "study.sqlite"
_SAMPLES = 256
_SAMPLE_BYTES = 2**16


def find_images(folder: Path) -> list[Path]:
    """The images in a folder and below, in natural order, without hidden ones or studies' own."""
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {cause}")
    return list(_walk(folder, above=frozenset()))


def fingerprint(path: Path) -> str:
    """A hash of the content: all of it up to 16 MB, else its size and 16 MB spread over it."""
    with opened(path) as file:
        size = file.seek(0, os.SEEK_END)
        if size <= _SAMPLES * _SAMPLE_BYTES:
            starts = list(range(0, size, _SAMPLE_BYTES))
        else:
            starts = [i * (size - _SAMPLE_BYTES) // (_SAMPLES - 1) for i in range(_SAMPLES)]
        digest = hashlib.blake2b(str(size).encode(), digest_size=16)
        for start in starts:
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link that leads back up.
        return
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
        # Sorted twice, so that names which tie, such as 1 and 01, keep one order everywhere.
        for entry in natsorted(sorted(entries), alg=ns.PATH | ns.IGNORECASE):
            if entry.is_dir():
                if not (entry / _STUDY_FILE).exists():
                    yield from _walk(entry, above | {real})
            elif entry.suffix.lower() in SUFFIXES:
                yield entry
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})") from error
