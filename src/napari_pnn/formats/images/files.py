"""Finding image files, and recognising them again."""

import hashlib
import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from natsort import natsorted, ns

from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.formats.images.plane_files import FileSet, file_sets, sets_at
from napari_pnn.formats.images.readers import PICTURE_SUFFIXES, SUFFIXES, data_set_files, is_zarr
from napari_pnn.formats.images.sidecars import LEICA_FOLDER, is_preview

_STUDY_FILE = "study.sqlite"
# Deleted files, snapshots and thumbnails, as Windows, macOS and network drives keep them.
_SYSTEM_FOLDERS = {
    *("$recycle.bin", "recycler", "recycled", "system volume information", "lost+found"),
    *("__macosx", "network trash folder", "#recycle", "@recycle", "@recently-snapshot"),
    *("@eadir", "#snapshot", "~snapshot"),
}
_UNREADABLE_SUFFIXES = {
    *(".bmp", ".gif", ".webp", ".jp2", ".jxl", ".heic", ".psd", ".avi", ".dcm", ".nii", ".nrrd"),
    *(".ics", ".dv", ".r3d", ".mrc", ".pic", ".ipl", ".im3", ".lei", ".sld", ".sldy", ".mvd2"),
    *(".poir", ".mpoir", ".msr", ".obf", ".raw", ".sbx", ".mesc", ".mdf", ".ptu", ".sdt", ".dm3"),
    *(".dm4", ".mrxs", ".scn", ".bif", ".vms", ".isyntax", ".jpx", ".n5", ".klb", ".dcimg"),
}
_SAMPLES = 256
_SAMPLE_BYTES = 2**16
_SETTLED_S = 3  # file times can be 2 s coarse, so a newer file may change again unseen


def find_images(
    folder: Path, *, folders_are_stacks: bool = False, problems: list[str] | None = None
) -> list[Path]:
    """The images in a folder and below, in natural order, without hidden ones or studies' own.

    An image of many files is found as the first, and a stack of numbered ones as its folder.
    Folders and kinds of image that cannot be read are noted in `problems`.
    """
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {cause}")
    search = _Search(folders_are_stacks, [] if problems is None else problems)
    found = list(search.walk(folder, above=frozenset()))
    return [path for path in found if path not in search.spoken_for]


def image_path(path: Path) -> Path:
    """The path by which `find_images` knows the image that a file or a folder belongs to."""
    sets = sets_at(path)
    return sets[0].first if len(sets) == 1 and sets[0].is_certain else path


def image_name(path: Path) -> str:
    """The file's name or, for an image of many files, the part of it that they share."""
    if path.is_dir():
        return path.resolve().name
    return (sets[0].name or path.resolve().parent.name) if (sets := sets_at(path)) else path.name


def files_of(path: Path) -> list[Path]:
    """All the files that hold an image's pixels."""
    if is_zarr(path):
        return data_set_files(path)
    return [file for members in sets_at(path) for file in members.files] or [path]


def stamp(path: Path) -> list[tuple[int, int]] | None:
    """Sizes and times, which tell without reading that an image's files have been touched."""
    try:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files_of(path))]
    except OSError:
        return None


def fingerprint(path: Path, *, alone: bool = False) -> str:
    """A hash of the content: all of it up to 16 MB, else its size and 16 MB spread over it.

    `alone` leaves out the other files of the same image.
    """
    files = [path] if alone and path.is_file() else files_of(path)
    if len(files) == 1:
        return _hash(files[0], _SAMPLES)
    hashes = "".join(_hash(file, max(3, _SAMPLES // len(files))) for file in files)
    return hashlib.blake2b(hashes.encode(), digest_size=16).hexdigest()


def _hash(path: Path, samples: int) -> str:
    with opened(path) as file:
        status = os.fstat(file.fileno())
    state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_S
    return (_hash_of if is_settled else _hash_of.__wrapped__)(path, samples, state)


@lru_cache(maxsize=2**14)
def _hash_of(path: Path, samples: int, state: tuple[int, ...]) -> str:
    size = state[0]
    if size <= samples * _SAMPLE_BYTES:
        starts = list(range(0, size, _SAMPLE_BYTES))
    else:
        starts = [i * (size - _SAMPLE_BYTES) // (samples - 1) for i in range(samples)]
    digest = hashlib.blake2b(str(size).encode(), digest_size=16)
    with opened(path) as file:
        for start in starts:
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


class _Search:
    def __init__(self, folders_are_stacks: bool, problems: list[str]) -> None:
        self.spoken_for: set[Path] = set()  # files that are part of an image known by another
        self._folders_are_stacks, self._problems = folders_are_stacks, problems

    def walk(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in above:  # A link that leads back up.
            return
        try:
            yield from self._enter(folder, above | {real}, is_top=not above)
        except OSError as error:
            self._problems.append(f"{folder}: cannot be read ({error.strerror})")

    def _enter(self, folder: Path, above: frozenset[Path], is_top: bool) -> Iterator[Path]:
        if is_zarr(folder):
            yield folder
            return
        if not is_top and (folder / _STUDY_FILE).exists():
            return
        entries = [entry for entry in folder.iterdir() if not _is_clutter(entry)]
        sets = file_sets(set(entries) - self.spoken_for, numbered=self._folders_are_stacks)
        parts = {file for members in sets for file in members.files}
        if all(members.is_certain for members in sets):
            # Exports often hold an overlay, or JPEGs, of a series beside its channels.
            named = sorted((members for members in sets if members.places), key=_faithfulness)
            parts -= {*{members.name: members.first for members in named}.values()}
            parts -= {members.first for members in sets if not members.places}
        else:
            parts -= {m.first for m in sets if m.first.suffix.lower() not in PICTURE_SUFFIXES}
            yield folder
        self.spoken_for |= parts
        # Sorted twice, so that names which tie, such as 1 and 01, keep one order everywhere.
        for entry in natsorted(sorted(set(entries) - parts), alg=ns.PATH | ns.IGNORECASE):
            if os.path.isdir(entry):  # noqa: PTH112 (Path.is_dir raises where access is denied)
                yield from self.walk(entry, above)
            elif entry.suffix.lower() in SUFFIXES:
                yield entry
            elif entry.suffix.lower() in _UNREADABLE_SUFFIXES:
                self._problems.append(
                    f"{entry}: {entry.suffix} images cannot be read; save it as TIFF or OME-TIFF"
                )


def _faithfulness(members: FileSet) -> tuple[bool, int]:
    """TIFF before other formats, and then the more tags the better."""
    return members.first.suffix.lower().startswith(".tif"), len(members.first.stem)


def _is_clutter(entry: Path) -> bool:
    name = entry.name.casefold()
    is_companion = entry.name == LEICA_FOLDER or name.endswith(".oif.files") or is_preview(entry)
    return name.startswith(".") or name in _SYSTEM_FOLDERS or is_companion
