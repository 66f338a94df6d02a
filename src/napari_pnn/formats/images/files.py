"""Finding image files, and recognising them again."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from natsort import natsorted, ns

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.leica_export import METADATA_FOLDER
from napari_pnn.formats.images.plane_names import PlaneSet, plane_sets, sets_at, without_tags
from napari_pnn.formats.images.readers import SUFFIXES

_STUDY_FILE = "study.sqlite"
_OIF_FOLDER = ".oif.files"
_SAMPLES = 256
_SAMPLE_BYTES = 2**16


def find_images(folder: Path, *, folders_are_stacks: bool = False) -> list[Path]:
    """The images in a folder and below, in natural order, without hidden ones or studies' own.

    Tagged planes are found as their first file, and a stack of numbered ones as its folder.
    """
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {cause}")
    return list(_walk(folder, folders_are_stacks, above=frozenset()))


def image_path(path: Path) -> Path:
    """The path by which `find_images` knows the image that a file or a folder belongs to."""
    sets = sets_at(path)
    return sets[0].first if len(sets) == 1 and sets[0].is_tagged else path


def image_name(path: Path) -> str:
    """The file's name or, for tagged planes, the part of it that they share."""
    if path.is_dir():
        return path.resolve().name
    return (without_tags(path.stem) or path.resolve().parent.name) if sets_at(path) else path.name


def fingerprint(path: Path) -> str:
    """A hash of the content: all of it up to 16 MB, else its size and 16 MB spread over it."""
    files = [file for planes in sets_at(path) for file in planes.files.values()] or [path]
    if path.suffix.lower() == ".oif":
        files += sorted(path.with_name(f"{path.name}.files").glob("*.tif"))
    if len(files) == 1:
        return _hash(path, _SAMPLES)
    hashes = "".join(_hash(file, max(3, _SAMPLES // len(files))) for file in files)
    return hashlib.blake2b(hashes.encode(), digest_size=16).hexdigest()


def _hash(path: Path, samples: int) -> str:
    with opened(path) as file:
        size = file.seek(0, os.SEEK_END)
        if size <= samples * _SAMPLE_BYTES:
            starts = list(range(0, size, _SAMPLE_BYTES))
        else:
            starts = [i * (size - _SAMPLE_BYTES) // (samples - 1) for i in range(samples)]
        digest = hashlib.blake2b(str(size).encode(), digest_size=16)
        for start in starts:
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _walk(folder: Path, is_stack: bool, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link that leads back up.
        return
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
        sets = plane_sets(entries, numbered=is_stack)
        spoken_for = {file for planes in sets for file in planes.files.values()}
        if all(planes.is_tagged for planes in sets):
            # Exports often hold an overlay, or JPEGs, of a series beside its channels.
            best = {planes.name: planes.first for planes in sorted(sets, key=_faithfulness)}
            spoken_for -= set(best.values())
        else:
            yield folder
        # Sorted twice, so that names which tie, such as 1 and 01, keep one order everywhere.
        for entry in natsorted(sorted(set(entries) - spoken_for), alg=ns.PATH | ns.IGNORECASE):
            if entry.is_dir():
                if _may_hold_images(entry):
                    yield from _walk(entry, is_stack, above | {real})
            elif entry.suffix.lower() in SUFFIXES:
                yield entry
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})") from error


def _faithfulness(planes: PlaneSet) -> tuple[bool, int]:
    """TIFF before other formats, and then the more tags the better."""
    return planes.first.suffix.lower().startswith(".tif"), len(planes.first.stem)


def _may_hold_images(folder: Path) -> bool:
    is_companion = folder.name == METADATA_FOLDER or folder.name.lower().endswith(_OIF_FOLDER)
    return not (is_companion or (folder / _STUDY_FILE).exists())
