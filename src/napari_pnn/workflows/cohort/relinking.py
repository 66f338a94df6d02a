"""Bringing a study and its images together again after files were moved, renamed or replaced."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from napari_pnn.errors import InputError
from napari_pnn.formats.images import find_images, fingerprint, list_series
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.image_finder import ImageFinder
from napari_pnn.workflows.cohort.images import is_in_place
from napari_pnn.workflows.common.outcome import Outcome, counted, noting

_Use = tuple[Path, tuple[str | int, ...]]
"""A file, and the pixels in it."""


def relink(
    study: Study,
    folder: str | Path,
    *,
    accept_changed: Iterable[str] = (),
    progress: Progress = silent,
) -> Outcome:
    """Find the images that are not where they were under `folder`, by their content.

    Those named in `accept_changed` are taken by their path instead, whatever their content.
    """
    folder, images = Path(folder).resolve(), study.images()
    finder = ImageFinder(images)
    accepted = {finder.in_one_file(name)[0].path for name in accept_changed}
    checked = track(images, progress, "Checking images")
    lost = [image for image in checked if not is_in_place(study.file_of(image), image)]
    files = dict.fromkeys([*find_images(folder), *find_images(folder, folders_are_stacks=True)])
    if not lost:
        return Outcome("Every image is where it should be.")
    by_content, by_name = defaultdict(list), defaultdict(list)
    for file in track(list(files), progress, "Looking through the folder"):
        by_content[content_of(file)].append(file)
        by_name[file.name].append(file)
    places: dict[int, Path] = {}
    changed, problems, remarks = [], list[str](), list[str]()
    users = {(study.file_of(i).resolve(), i.pixel_identity): i for i in images if i not in lost}
    for image in lost:
        with noting(problems):
            if copies := by_content[image.fingerprint]:
                places[image.id] = _unused_copy(image, copies, users)
                continue
            file = _namesake(study, image, by_name[PurePosixPath(image.path).name], folder)
            if image.path not in accepted:
                raise InputError(f"{file}: is not the same as {image.name} was; accept it if it is")
            changed.append((image, _new_content(file, image, remarks)))
            places[image.id] = file
    if places:
        _move(study, images, places, folder, keep_root=len(lost) < len(images))
    for image, content in changed:
        _accept(study, image, content)
    summary = f"Relinked {len(places):,} of {counted(len(lost), 'image')}."
    return Outcome(summary + "".join(remarks[:3]), problems)


def accept_changed_file(study: Study, image: Image, *, progress: Progress = silent) -> Outcome:
    """Use the file that now lies in an image's place. Points stay, so its shape must not differ."""
    file, remarks = study.file_of(image), list[str]()
    sharing = [other for other in study.images() if other.path == image.path]
    for other, content in [(other, _new_content(file, other, remarks)) for other in sharing]:
        _accept(study, other, content)
    summary = f"{image.name} now shows the changed file. Check that its points still fit."
    return Outcome(summary + "".join(remarks[:1]))


def take_back_renamed(
    study: Study, files: Sequence[Path], problems: list[str]
) -> tuple[list[Path], int]:
    """Of files that seem new, those that are, and how many were lost images and are relinked.

    A copy of an image that is still there would count twice, so it is noted and left out.
    """
    images, owners = study.images(), defaultdict(list)
    for image in images:
        owners[image.fingerprint].append(image)
    new, places = [], dict[int, Path]()
    for file in files:
        same = owners.get(content_of(file) or "", [])
        lost = [i for i in same if i.id not in places and not is_in_place(study.file_of(i), i)]
        if lost:
            nearest = max(lost, key=lambda image: _shared_ending(file, image))
            places |= {image.id: file for image in lost if image.path == nearest.path}
        elif same:
            problems.append(f"{file}: is a copy of {same[0].name}, which is in the study")
        else:
            new.append(file)
    if places:
        _move(study, images, places, study.image_folder, keep_root=True)
    return new, len(set(places.values()))


def _unused_copy(image: Image, copies: Sequence[Path], users: dict[_Use, Image]) -> Path:
    """Two images on one file would count it twice."""
    for file in sorted(copies, key=lambda file: -_shared_ending(file, image)):
        if (user := users.setdefault((file.resolve(), image.pixel_identity), image)) is image:
            return file
    raise InputError(f"{image.name}: its file is now that of {user.name}; remove one of the two")


def content_of(file: Path) -> str | None:
    with suppress(InputError):
        return fingerprint(file)
    return None


def _shared_ending(file: Path, image: Image) -> int:
    """How many of the last parts of the path are as they were."""
    backwards = map(eq, reversed(file.parts), reversed(PurePosixPath(image.path).parts))
    return sum(takewhile(bool, backwards))


def _namesake(study: Study, image: Image, named_alike: Sequence[Path], folder: Path) -> Path:
    """The file in the image's old place, or else the one whose path is most like it."""
    if (in_place := study.file_of(image)).exists():
        return in_place
    best = max((_shared_ending(file, image) for file in named_alike), default=0)
    likely = [file for file in named_alike if _shared_ending(file, image) == best]
    if len(likely) != 1:
        raise InputError(f"{image.name}: not found in {folder}")
    return likely[0]


def _new_content(file: Path, image: Image, remarks: list[str]) -> dict[str, object]:
    series = next(
        (one for one in list_series(file, image.planes_from) if one.index == image.series), None
    )
    if series is None or image.channel >= len(series.channels) or image.time >= series.times:
        raise InputError(f"{file}: lacks the series, channel or time point of {image.name}")
    if series.pixel_um and not math.isclose(series.pixel_um, image.pixel_um, rel_tol=0.01):
        remarks.append(
            f" {image.name} keeps its pixel size of {image.pixel_um:.4g} µm, although the file "
            f"now states {series.pixel_um:.4g} µm."
        )
    now, then = (f"{one.width} × {one.height} × {one.planes}" for one in (series, image))
    if now != then:
        raise InputError(
            f"{file}: is {now}, but the points of {image.name} are on {then}; "
            "remove the image, and add the file as a new one"
        )
    return {
        "fingerprint": fingerprint(file),
        "dtype": series.dtype,
        "bits": series.bits,
        "acquisition": series.acquisition[image.channel],
    }


def _accept(study: Study, image: Image, content: dict[str, object]) -> None:
    if content["fingerprint"] != image.fingerprint:
        with study.history.edit("Accept a changed file", ActionKind.SETUP) as edit:
            edit.update(image, **content)
            # A detection of format 1 has no key by which to notice that its pixels are gone.
            if (detection := study.detection(image)) and not detection.key:
                edit.delete(detection)


def _move(
    study: Study, images: Sequence[Image], places: dict[int, Path], folder: Path, keep_root: bool
) -> None:
    """If none is left in the image folder, the place that most have moved to becomes it."""
    root = study.image_folder
    if not keep_root:
        roots = Counter(
            places[image.id].parents[depth - 1]
            for image in images
            if image.id in places
            and _shared_ending(places[image.id], image)
            == (depth := len(PurePosixPath(image.path).parts))
            > 0
        )
        root = roots.most_common(1)[0][0] if roots else folder
    # Not undoable, like the move of the folder: it records where the files are.
    with study.history.edit("Relink images", ActionKind.SETUP, undoable=False) as edit:
        for image in images:
            if file := places.get(image.id):
                path = Path(os.path.relpath(file, root)) if file.drive == root.drive else file
                edit.update(image, path=path.as_posix())
        if not keep_root:
            study.move_image_folder(root)
