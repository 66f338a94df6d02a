"""Working on an image without setting up a study first: one is kept beside it."""

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images import write_tiff
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study, is_study
from napari_pnn.workflows.cohort.images import ReadOptions
from napari_pnn.workflows.cohort.studies import add_images, new_study
from napari_pnn.workflows.common.outcome import Outcome


def study_for(folder: Path, kind: Kind) -> Path:
    """Where the work on a folder's images is saved: there if possible, or else at home."""
    at_home, beside = _places(folder, kind)
    if is_study(at_home) or not (is_study(beside) or _is_writable(folder)):
        return at_home
    return beside


def studies_of(folder: Path) -> list[Path]:
    """Those that `study_for` has placed for a folder's images."""
    return [path for kind in Kind for path in _places(folder, kind) if is_study(path)]


def _places(folder: Path, kind: Kind) -> tuple[Path, Path]:
    at_home = _home() / f"{folder.name} {kind} {digest(str(folder))[:6]}"
    return at_home, folder / f"napari-pnn {kind}"


def take_in(
    path: Path,
    files: Sequence[Path],
    kind: Kind,
    *,
    options: ReadOptions,
    progress: Progress = silent,
) -> Outcome:
    """See to it that the study at `path` exists and holds these files, which share a folder."""
    if not is_study(path):
        return new_study(
            path, files[0].parent, kind, files=files, options=options, progress=progress
        )
    with Study(path) as study:
        if not files[0].is_relative_to(study.image_folder):
            raise InputError(f"{path}: this study is of the images in {study.image_folder}")
        return add_images(study, files, options=options, progress=progress)


def image_of_file(study: Study, file: Path) -> Image | None:
    folder = study.image_folder
    return next((image for image in study.images() if folder / image.path == file), None)


def earlier_work_on(file: Path) -> Path | None:
    """The study that was started for this file's folder, if it holds the file."""
    for path in studies_of(file.parent):
        with Study(path) as study:
            if image_of_file(study, file):
                return path
    return None


def keep_as_file(name: str, pixels: np.ndarray, pixel_um: float | None, z_um: float | None) -> Path:
    """Give pixels that exist only in memory a file, which a study can point to."""
    if pixels.ndim not in (2, 3):
        raise InputError(f"{name}: only a plane or a z-stack of one channel can be worked on")
    stack = np.ascontiguousarray(pixels.reshape(-1, *pixels.shape[-2:]))
    plain = "".join(letter if letter.isalnum() else "-" for letter in name)[:60]
    file = _home() / f"{plain} {hashlib.blake2b(stack.data).hexdigest()[:6]}" / f"{plain}.tif"
    if not file.exists():
        write_tiff(file, stack, pixel_um, z_um)
    return file


def _is_writable(folder: Path) -> bool:
    """By trying: on Windows, `os.access` says yes to any folder."""
    try:
        # Not `tempfile`, which on Windows tries name after name where it is refused.
        (probe := folder / f".napari-pnn-{secrets.token_hex(4)}").mkdir()
        probe.rmdir()
    except OSError:
        return False
    return True


def _home() -> Path:
    return Path.home().resolve() / "napari-pnn studies"
