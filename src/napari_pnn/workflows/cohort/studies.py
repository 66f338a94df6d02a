"""Making a study, and adding images to it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import find_images, image_path, list_series, sets_at
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Kind, Origin, Point, Position, Status
from napari_pnn.study.store import Study, refuse_existing
from napari_pnn.workflows.cohort.animals import census, with_animals_from
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_images, read_pixels
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, some_of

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
    newcomers = _inspect(files or _find(folder, options), folder, kind, options, problems, progress)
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
        time=options.time or settings.time,
        stack=settings.folders_are_stacks,
    )
    present = study.images()
    known = {image_path(study.file_of(image).resolve()) for image in present}
    found = files or _find(folder, options)
    fresh = [file for file in found if image_path(file.resolve()) not in known]
    problems: list[str] = []
    names = {image.name for image in present}
    newcomers = _inspect(fresh, folder, study.kind, options, problems, progress, names)
    _admit(study, newcomers, options)
    return Outcome(f"Added {counted(len(newcomers), 'image')}.", problems)


def change_settings(study: Study, **values: object) -> None:
    with study.history.edit(
        ", ".join(f"Set {k} to {v}" for k, v in values.items()), ActionKind.RULE
    ) as edit:
        edit.set(**values)


def _find(folder: Path, options: ReadOptions) -> list[Path]:
    if options.interactive and options.stack is None:
        for stack in filter(Path.is_dir, find_images(folder, folders_are_stacks=True)):
            if files := _could_be_planes(stack):
                message = f"{stack}: holds numbered files, {files[0].name} to {files[-1].name}"
                raise MissingChoiceError(message, "stack")
    return find_images(folder, folders_are_stacks=bool(options.stack))


def _could_be_planes(folder: Path) -> list[Path]:
    """Its numbered files, unless their sizes differ, as those of cropped nets do."""
    try:
        list_series(folder)
    except InputError:
        return []
    return next(list(planes.files.values()) for planes in sets_at(folder) if not planes.is_tagged)


def _inspect(
    files: Sequence[Path],
    folder: Path,
    kind: Kind,
    options: ReadOptions,
    problems: list[str],
    progress: Progress,
    names_in_use: Iterable[str] = (),
) -> list[_Newcomer]:
    newcomers, names = [], set(names_in_use)
    for file in track(list(dict.fromkeys(map(image_path, files))), progress, "Reading images"):
        path = file.relative_to(folder)
        group, animal = path.parts[:2] if len(path.parts) > 2 else ("", "")
        with noting(problems):
            _check_name(file, path)
            for image in inspect_images(file, path.as_posix(), options, problems):
                if image.name in names:
                    raise InputError(f"{file}: there is an image {image.name} already; rename it")
                names.add(image.name)
                net = _cropped_net(file, image) if kind is Kind.NETS else None
                newcomers.append((replace(image, group=group, animal=animal), net))
    return newcomers


def _check_name(file: Path, path: Path) -> None:
    """Archives from Windows can leave bytes in a name that are no text, and cannot be stored."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        shown = str(file).encode(errors="replace").decode()
        raise InputError(f"{shown}: its name has an unreadable character; rename it") from None


def _cropped_net(file: Path, image: Image) -> Position:
    """The middle of the image, on the brightest plane."""
    plane = 0
    if image.planes > 1:
        stack = read_pixels(file, image)
        plane = max(range(image.planes), key=lambda z: stack[z].mean())
    return plane, (image.height - 1) / 2, (image.width - 1) / 2


def _admit(study: Study, newcomers: Sequence[_Newcomer], options: ReadOptions) -> None:
    # Not undoable, as everything else hangs on the images.
    with study.history.edit(
        f"Add {counted(len(newcomers), 'image')}", ActionKind.SETUP, undoable=False
    ) as edit:
        edit.set(channel=options.channel, series=options.series, time=options.time)
        edit.set(folders_are_stacks=bool(options.stack))
        for image, net in newcomers:
            stored = edit.insert(image)
            if net is not None:
                edit.insert(Point.at(stored, net, origin=Origin.IMPORTED, status=Status.ACCEPTED))
