"""Making a study, and adding images to it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from napari_pnn.errors import InputError
from napari_pnn.formats.images import find_images
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.records import Image, Kind, Origin, Point, Position, Status
from napari_pnn.study.store import Study, refuse_existing
from napari_pnn.workflows.animals import census, with_animals_from
from napari_pnn.workflows.images import ReadOptions, inspect_image, read_pixels
from napari_pnn.workflows.outcome import Outcome, counted, noting, some_of

_Newcomer = tuple[Image, Position | None]
"""An image and, if it is a cropped net, that net's place."""


def new_study(
    path: str | Path,
    image_folder: str | Path,
    kind: Kind | str,
    *,
    table: str | Path | None = None,
    files: Sequence[Path] | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Outcome:
    """A study of the images under a folder, or of just `files` there. Bad input makes nothing."""
    path, folder, kind = Path(path), Path(image_folder), Kind(kind)
    options = options or ReadOptions()
    refuse_existing(path)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    problems: list[str] = []
    newcomers = _inspect(files or find_images(folder), folder, kind, options, problems, progress)
    if not newcomers:
        raise InputError(some_of(problems) or f"{folder}: no images in this folder")
    if table is not None:
        images = with_animals_from(Path(table), [image for image, _ in newcomers])
        newcomers = [(image, net) for image, (_, net) in zip(images, newcomers, strict=True)]
    with Study.create(path, kind, folder) as study:
        _admit(study, newcomers, options)
        return Outcome(f"Made {path}: {census(study.images())}.", problems)


def add_images(
    study: Study,
    files: Sequence[Path] | None = None,
    *,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Add `files`, or whatever is new, from the study's image folder."""
    folder, settings = study.image_folder, study.settings
    options = options or ReadOptions()
    options = replace(
        options,
        channel=options.channel or settings.channel,
        series=options.series or settings.series,
    )
    known = {folder / image.path for image in study.images()}
    fresh = [file for file in files or find_images(folder) if file not in known]
    problems: list[str] = []
    newcomers = _inspect(fresh, folder, study.kind, options, problems, progress)
    _admit(study, newcomers, options)
    return Outcome(f"Added {counted(len(newcomers), 'image')}.", problems)


def change_settings(study: Study, **values: object) -> None:
    with study.history.edit(", ".join(f"Set {k} to {v}" for k, v in values.items())) as edit:
        edit.set(**values)


def _inspect(
    files: Sequence[Path],
    folder: Path,
    kind: Kind,
    options: ReadOptions,
    problems: list[str],
    progress: Progress,
) -> list[_Newcomer]:
    newcomers = []
    for file in track(files, progress, "Reading images"):
        with noting(problems):
            image = inspect_image(file, file.relative_to(folder).as_posix(), options)
            if len(folders := PurePosixPath(image.path).parent.parts) >= 2:
                image = replace(image, group=folders[0], animal=folders[1])
            newcomers.append((image, _cropped_net(file, image) if kind is Kind.NETS else None))
    return newcomers


def _cropped_net(file: Path, image: Image) -> Position:
    """The middle of the image, on the brightest plane."""
    plane = 0
    if image.planes > 1:
        stack = read_pixels(file, image)
        plane = max(range(image.planes), key=lambda z: stack[z].mean())
    return plane, (image.height - 1) / 2, (image.width - 1) / 2


def _admit(study: Study, newcomers: Sequence[_Newcomer], options: ReadOptions) -> None:
    # Not undoable, as everything else hangs on the images.
    with study.history.edit(f"Add {counted(len(newcomers), 'image')}", undoable=False) as edit:
        edit.set(channel=options.channel, series=options.series)
        for image, net in newcomers:
            stored = edit.insert(image)
            if net is not None:
                edit.insert(Point.at(stored, net, origin=Origin.IMPORTED, status=Status.ACCEPTED))
