"""Making a study, adding images to it and removing them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import files_of, find_images, image_path, list_series, sets_at
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Kind, Origin, Point, Position, Status
from napari_pnn.study.store import Study, refuse_existing
from napari_pnn.workflows.cohort.animals import census_by_name, with_animals_from
from napari_pnn.workflows.cohort.contrast import with_contrast
from napari_pnn.workflows.cohort.image_finder import ImageFinder
from napari_pnn.workflows.cohort.images import (
    ReadOptions,
    cell_channel_of,
    inspect_images,
    read_pixels,
    series_of,
)
from napari_pnn.workflows.cohort.name_parts import level_listings, settle_levels, with_levels
from napari_pnn.workflows.cohort.relinking import content_of, take_back_renamed
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, some_of
from napari_pnn.workflows.common.output import written_files


class _Newcomers(NamedTuple):
    images: list[Image]
    nets: dict[str, Position]  # by the image's name, where each is one cropped net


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
    if options.cell_channel and kind is not Kind.FIELDS:
        raise InputError(f"{path}: only a study of fields has a channel of cells")
    problems: list[str] = []
    files = files or _find(folder, options, problems)
    images, nets = _inspect(files, folder, kind, options, problems, progress)
    if not images:
        raise InputError(some_of(problems) or f"{folder}: no images in this folder")
    try:
        can_ask = options.interactive and table is None
        levels = settle_levels(folder, images, options.levels, can_ask=can_ask)
    except MissingChoiceError:
        if table is None:
            raise
        levels = None  # the table names the animals
    remarks = _identical_files(images)
    if table is not None:
        # Levels that were only assumed must not add to what a table says.
        named = [with_levels(image, levels or ()) for image in images] if options.levels else images
        images = with_animals_from(Path(table), named)
    elif levels is None and (unused := level_listings(images)):
        remarks += f" What are the folders {unused[0]}? Say so with `napari-pnn levels`."
    elif levels and options.levels is None:
        remarks += " If the folders are not group/animal, say what their levels are."
    images = [image if image.animal else with_levels(image, levels or ()) for image in images]
    with Study.create(path, kind, folder) as study:
        _admit(study, _Newcomers(images, nets), replace(options, levels=levels))
        return Outcome(f"Made {path}: {census_by_name(study.images())}{remarks}", problems)


def add_images(
    study: Study,
    files: Sequence[str | Path] | None = None,
    *,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Add `files`, or whatever is new, from the study's image folder.

    A file that was only renamed stays the image that it was. One that was removed comes back,
    with all the work on it, only if it is among `files`.
    """
    folder, settings = study.image_folder, study.settings
    options = options or ReadOptions()
    options = replace(
        options,
        channel=options.channel or settings.channel,
        cell_channel=settings.cell_channel,
        series=options.series or settings.series,
        time=options.time or settings.time,
        stack=settings.folders_are_stacks,
        dark_on_light=settings.dark_on_light,
    )
    problems: list[str] = []
    found = [_inside(folder, file) for file in files or ()] or _find(folder, options, problems)
    removed = study.removed_images()
    unwanted = {image.fingerprint for image in removed}
    known = {file for image in study.images() for file in files_of(study.file_of(image).resolve())}
    fresh = [file for file in found if known.isdisjoint(files_of(file.resolve()))]
    fresh, renamed = take_back_renamed(study, fresh, problems)
    remarks = f" Found {counted(renamed, 'renamed file')}." * bool(renamed)
    if files:  # one series of a file may have been removed, and the others not
        fresh += [file for file in found if content_of(file) in unwanted]
    elif left_out := [file for file in fresh if content_of(file) in unwanted]:
        fresh = [file for file in fresh if file not in left_out]
        remarks += f" Left out {counted(len(left_out), 'file')} that you had removed."

    present = study.images()
    images, nets = _inspect(fresh, folder, study.kind, options, problems, progress, present)
    levels = settings.levels
    if images and (levels is None or options.levels is not None):
        everyone = [*present, *images]
        levels = settle_levels(folder, everyone, options.levels, can_ask=False)
    images = [with_levels(image, levels or ()) for image in images]
    _admit(study, _Newcomers(images, nets), replace(options, levels=levels))
    return Outcome(f"Added {census_by_name(images) if images else '0 images.'}{remarks}", problems)


def remove_images(study: Study, images: Iterable[Image | str]) -> Outcome:
    """Leave images out of the study and of all its results, in one step of undo.

    Their files stay, and so does the work on them, which comes back if they are added again.
    """
    finder = ImageFinder(study.images())
    chosen = {
        image.id: image
        for one in images
        for image in (finder.in_one_file(one) if isinstance(one, str) else [one])
    }
    with study.history.edit(f"Remove {counted(len(chosen), 'image')}", ActionKind.SETUP) as edit:
        edit.image_ids.add(None)  # study-wide, so that undo finds it from any other image
        for image in chosen.values():
            edit.update(image, removed=True)
    return Outcome(f"Removed {counted(len(chosen), 'image')} from the study. No file was deleted.")


def set_cell_channel(study: Study, channel: str | None, *, progress: Progress = silent) -> Outcome:
    """Name the stain of the cells in a study of fields, by name or by number from 1."""
    chosen = []
    for image in track(study.images(), progress, "Reading images"):
        file = study.file_of(image)
        chosen.append(
            (image, cell_channel_of(file, series_of(file, image), image.channel, channel))
        )
    with study.history.edit("Set the channel of the cells", ActionKind.SETUP) as edit:
        edit.set(cell_channel=channel)
        for image, cell_channel in chosen:
            edit.update(image, cell_channel=cell_channel)
    return Outcome("The channel of the cells is set." if channel else "No cells are counted.")


def change_settings(study: Study, **values: object) -> None:
    with study.history.edit(
        ", ".join(f"Set {k} to {v}" for k, v in values.items()), ActionKind.RULE
    ) as edit:
        edit.set(**values)


def _inside(folder: Path, file: str | Path) -> Path:
    """The file's own name is kept, as it may be a link to another drive."""
    path = Path(os.path.abspath(file))  # noqa: PTH100
    path = path if path.is_relative_to(folder) else path.parent.resolve() / path.name
    if not path.is_relative_to(folder):
        raise InputError(f"{file}: is not in the study's image folder, {folder}")
    return path


def _find(folder: Path, options: ReadOptions, problems: list[str]) -> list[Path]:
    """Without the product's own exports, unless those are all that the folder holds."""
    if options.interactive and options.stack is None:
        for stack in _without_exports(folder, find_images(folder, folders_are_stacks=True)):
            if stack.is_dir() and (files := _could_be_planes(stack)):
                message = f"{stack}: holds numbered files, {files[0].name} to {files[-1].name}"
                raise MissingChoiceError(message, "stack")
    found = find_images(folder, folders_are_stacks=bool(options.stack), problems=problems)
    return _without_exports(folder, found) or found


def _without_exports(folder: Path, found: Iterable[Path]) -> list[Path]:
    written_to = cache(written_files)

    def is_exported(path: Path) -> bool:
        file = files_of(path)[0] if path.is_dir() else path
        return any(file in written_to(folder / up) for up in file.relative_to(folder).parents)

    return [path for path in found if not is_exported(path)]


def _could_be_planes(folder: Path) -> list[Path]:
    """Its numbered files, unless their sizes differ, as those of cropped nets do."""
    try:
        list_series(folder)
    except InputError:
        return []
    return next((members.files for members in sets_at(folder) if not members.is_certain), [])


def _inspect(
    files: Sequence[Path],
    folder: Path,
    kind: Kind,
    options: ReadOptions,
    problems: list[str],
    progress: Progress,
    present: Sequence[Image] = (),
) -> _Newcomers:
    newcomers, named = _Newcomers([], {}), {image.name: image for image in present}
    for file in track(list(dict.fromkeys(map(image_path, files))), progress, "Reading images"):
        path = file.relative_to(folder)
        with noting(problems):
            _check_name(file, path)
            for image in inspect_images(file, path.as_posix(), options, problems):
                if namesake := named.get(image.name):
                    if namesake.id and namesake.pixel_identity == image.pixel_identity:
                        continue
                    raise InputError(f"{file}: there is an image {image.name} already; rename it")
                if kind is Kind.NETS:
                    newcomers.nets[image.name] = _cropped_net(file, image)
                elif kind is Kind.SPINES:
                    image = with_contrast(file, image, options.dark_on_light)
                named[image.name] = image
                newcomers.images.append(image)
    return newcomers


def _identical_files(images: Sequence[Image]) -> str:
    names = defaultdict(list)
    for image in images:
        names[image.pixel_identity].append(image.name)
    copies = [" = ".join(same[:3]) for same in names.values() if len(same) > 1]
    return f" These files are identical, and each counts: {some_of(copies, 3)}." * bool(copies)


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


def _admit(study: Study, newcomers: _Newcomers, options: ReadOptions) -> None:
    action = f"Add {counted(len(newcomers.images), 'image')}"
    removed = study.removed_images()
    # Not undoable, as everything else hangs on the images. They can be removed.
    with study.history.edit(action, ActionKind.SETUP, undoable=False) as edit:
        edit.set(channel=options.channel, series=options.series, time=options.time)
        edit.set(cell_channel=options.cell_channel, levels=options.levels)
        edit.set(folders_are_stacks=bool(options.stack), dark_on_light=options.dark_on_light)
        for image in newcomers.images:
            reading = image.pixel_identity, image.planes
            same = [old for old in removed if (old.pixel_identity, old.planes) == reading]
            if same:
                returning = next((old for old in same if old.name == image.name), same[0])
                edit.update(returning, removed=False, path=image.path)
                removed.remove(returning)
                continue
            for old in (old for old in removed if old.name == image.name):
                edit.update(old, name=f"{old.name} [removed {old.id}]")
            stored = edit.insert(image)
            if net := newcomers.nets.get(image.name):
                edit.insert(Point.at(stored, net, origin=Origin.IMPORTED, status=Status.ACCEPTED))
