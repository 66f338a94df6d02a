"""Filling in animal, group and other columns from the parts of the images' names."""

import re
from collections.abc import Mapping

from napari_pnn.errors import InputError
from napari_pnn.formats.images import SUFFIXES
from napari_pnn.study.history import ActionKind
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import census, set_columns
from napari_pnn.workflows.common.outcome import Outcome

SEPARATORS = "_- "
_SUFFIX = re.compile(rf"(\.ome)?({'|'.join(map(re.escape, SUFFIXES))})(?=$| \[)", re.IGNORECASE)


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
    parts, values = name_parts(name, separators), dict[str, list[str]]()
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
    return Outcome(f"The study has {census(study.images())}.", problems)


def _column_name(typed: str) -> str:
    name = typed.strip()
    return name.casefold() if name.casefold() in ("animal", "group") else name
