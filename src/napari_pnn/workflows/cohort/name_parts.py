"""Filling in animal, group and other columns from the images' folders and names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import SUFFIXES
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import (
    census_by_name,
    listing,
    set_columns,
    store_columns,
    with_columns,
)
from napari_pnn.workflows.common.outcome import Outcome, counted

SEPARATORS = "_- "
SKIP = "skip"
USUAL_LEVELS = ("group", "animal")
_SUFFIX = re.compile(rf"(\.ome)?({'|'.join(map(re.escape, SUFFIXES))})(?=$| \[)", re.IGNORECASE)


def folders_of(image: Image) -> tuple[str, ...]:
    """Without the folder that a microscope makes for the files of one stack, and names after it."""
    name = PurePosixPath(image.name)
    own_name = name.name.partition(" [")[0]
    has_own_folder = own_name == name.parent.name and own_name != PurePosixPath(image.path).name
    return name.parent.parts[:-1] if has_own_folder else name.parent.parts


def level_listings(images: Sequence[Image]) -> list[str]:
    """For each level of folders, some of its names."""
    folders = list(map(folders_of, images))
    depth = max(map(len, folders), default=0)
    return [listing(one[level] for one in folders if len(one) > level) for level in range(depth)]


def settle_levels(
    folder: Path, images: Sequence[Image], given: Sequence[str] | None, *, can_ask: bool
) -> list[str] | None:
    """The column for each level of folders. Only group/animal is taken without asking.

    Where there is no one to ask, a single level is left unused, as it misnames no animal.
    """
    listings = level_listings(images)
    shown = "; ".join(f"{level} = {names}" for level, names in enumerate(listings, start=1))
    depth = f"{folder}: the images lie {counted(len(listings), 'folder')} deep"
    if given is not None:
        # `group animal`, `group/animal` and `group,animal` say the same.
        words = given.split() if isinstance(given, str) else given
        given = [level for word in words for level in re.split("[/,]", word.strip("/,"))]
        if len(given) != len(listings):
            where = f"{depth} ({shown})" if listings else f"{folder}: has no folders of images"
            raise InputError(f"{where}, but the levels given are: {' '.join(given)}")
        return [_column_name(level) or SKIP for level in given]
    if len(listings) == len(USUAL_LEVELS):
        return list(USUAL_LEVELS)
    if len(listings) > 1 or (listings and can_ask):
        question = f"say what each level is: group, animal, {SKIP} or a column of your own"
        raise MissingChoiceError(f"{depth} ({shown}); {question}", "levels", tuple(listings))
    return None


def with_levels(image: Image, levels: Sequence[str]) -> Image:
    """An image that lies too high for the levels, or deeper than they go, stays as it is."""
    columns = {level: column for level, column in enumerate(levels) if column != SKIP}
    folders = folders_of(image)
    values = _joined(folders, columns) if len(folders) <= len(levels) else None
    return with_columns(image, values or {})


def assign_from_folders(study: Study, levels: Sequence[str]) -> Outcome:
    """Say anew what each level of folders is. One step of undo."""
    images, before = study.images(), study.settings.levels or USUAL_LEVELS
    settled = settle_levels(study.image_folder, images, levels, can_ask=False) or []
    with study.history.edit("Read animals from folders", ActionKind.SETUP) as edit:
        edit.set(levels=settled)
        for image in images:
            store_columns(edit, with_levels(_without_levels(image, before), settled))
    return Outcome(f"The study has {census_by_name(study.images())}")


def _without_levels(image: Image, levels: Sequence[str]) -> Image:
    """Take back what the folders filled in, but nothing that was typed or read from a table."""
    filled = with_levels(replace(image, animal="", group="", extras={}), levels)
    return replace(
        image,
        animal="" if image.animal == filled.animal else image.animal,
        group="" if image.group == filled.group else image.group,
        extras=dict(item for item in image.extras.items() if item not in filled.extras.items()),
    )


def name_parts(name: str, separators: str = SEPARATORS) -> list[str]:
    """Folders and a series' name are parts too: `wt/m1_CA1.tif` has `wt`, `m1` and `CA1`."""
    bare = _SUFFIX.sub("", name)
    parts = re.split(f"[{re.escape(separators + '/[]')}]", bare)
    return [part.strip() for part in parts if part.strip()]


def columns_from_name(
    name: str, columns: Mapping[int, str], separators: str = SEPARATORS
) -> dict[str, str] | None:
    """`columns` says which part, from 0, goes where; several for one column are joined.

    None if the name has too few parts.
    """
    return _joined(name_parts(name, separators), columns)


def _joined(parts: Sequence[str], columns: Mapping[int, str]) -> dict[str, str] | None:
    values = dict[str, list[str]]()
    for place, column in sorted(columns.items()):
        if place >= len(parts):
            return None
        values.setdefault(_column_name(column), []).append(parts[place])
    return {column: "_".join(pieces) for column, pieces in values.items()}


def assign_from_names(
    study: Study,
    columns: Mapping[int, str],
    separators: str = SEPARATORS,
) -> Outcome:
    """One step of undo. Images whose names have too few parts stay as they are."""
    if not columns:
        raise InputError("Say which part of the names goes into which column.")
    problems = []
    with study.history.edit("Fill in from the file names", ActionKind.SETUP) as edit:
        for image in study.images():
            if values := columns_from_name(image.name, columns, separators):
                set_columns(edit, image, values)
            else:
                problems.append(f"{image.name}: its name has too few parts")
    return Outcome(f"The study has {census_by_name(study.images())}", problems)


def _column_name(typed: str) -> str:
    name = typed.strip()
    return name.casefold() if name.casefold() in (*USUAL_LEVELS, SKIP) else name
