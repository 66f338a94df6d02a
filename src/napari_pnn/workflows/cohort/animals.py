"""Which animal and group each image belongs to, and its calibration."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from natsort import natsorted

from napari_pnn.calibration import check_size
from napari_pnn.errors import InputError
from napari_pnn.formats.animals import read_animal_table
from napari_pnn.study.history import ActionKind, Edit
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.image_finder import ImageFinder
from napari_pnn.workflows.common.outcome import Outcome, counted, some_of

_MOST_NAMED = 6


def assign(study: Study, images: Sequence[Image], /, **names: str) -> None:
    """Set the `animal`, the `group` or columns of the lab's own."""
    with study.history.edit(f"Set {' and '.join(names)}", ActionKind.SETUP) as edit:
        for image in images:
            set_columns(edit, study.image(image.id), names)


def set_columns(edit: Edit, image: Image, values: Mapping[str, str]) -> None:
    store_columns(edit, with_columns(image, values))


def with_columns(image: Image, values: Mapping[str, str]) -> Image:
    extras = {column: value.strip() for column, value in values.items()}
    animal, group = extras.pop("animal", image.animal), extras.pop("group", image.group)
    return replace(image, animal=animal, group=group, extras=image.extras | extras)


def store_columns(edit: Edit, image: Image) -> None:
    edit.update(image, animal=image.animal, group=image.group, extras=image.extras)


def calibrate(study: Study, images: Sequence[Image], **sizes_um: float) -> None:
    """Correct the `pixel_um`, the `z_um` or both. Points keep their pixels."""
    for size in sizes_um.values():
        check_size("size", size)
    with study.history.edit("Set the pixel size", ActionKind.SETUP) as edit:
        for image in images:
            edit.update(image, **sizes_um)


def assign_from_table(study: Study, table: str | Path) -> Outcome:
    with study.history.edit("Read animals from a table", ActionKind.SETUP) as edit:
        for image in with_animals_from(Path(table), study.images()):
            store_columns(edit, image)
    return Outcome(f"The study has {census_by_name(study.images())}")


def with_animals_from(table: Path, images: Sequence[Image]) -> list[Image]:
    """The images with the table's animals. It may list more images, but then must list all."""
    finder, strays = ImageFinder(images), list[str]()
    listed: dict[str, Image] = {}
    for row in read_animal_table(table):
        try:
            named = finder.in_one_file(row.image)
        except InputError as error:
            strays.append(f"row {row.row}: {error}")
            continue
        for image in named:
            extras = image.extras | row.extras
            image = replace(image, animal=row.animal, group=row.group or image.group, extras=extras)
            if listed.setdefault(image.name, image) != image:
                where = f"{table}: row {row.row}"
                raise InputError(f"{where}: {image.name} is listed twice, differently")
    # A stray row beside an image without one is most likely a slip in its name.
    if strays and len(listed) < len(images):
        raise InputError(f"{table}: {some_of(strays)}")
    return [listed.get(image.name, image) for image in images]


def column_named(name: str, columns: Collection[str]) -> str | None:
    """The column of exactly that name, or else one that differs only in letter case."""
    alike = (column for column in columns if column.casefold() == name.casefold())
    return name if name in columns else next(alike, None)


def census_by_name(images: Sequence[Image]) -> str:
    """The census and the names in it, from which a user sees what was taken for what."""
    columns = {"Groups": [i.group for i in images], "Animals": [i.animal for i in images]}
    for column in dict.fromkeys(column for image in images for column in image.extras):
        columns[column] = [image.extras.get(column, "") for image in images]
    lines = (f" {column}: {listing(names)}." for column, names in columns.items() if any(names))
    return f"{census(images)}.{''.join(islice(lines, _MOST_NAMED))}"


def listing(names: Iterable[str]) -> str:
    distinct = natsorted(set(names) - {""})
    rest = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)


def census(images: Sequence[Image]) -> str:
    animals = {(image.group, image.animal) for image in images if image.animal}
    groups = {image.group for image in images if image.group}
    text = counted(len(images), "image")
    if not animals:
        return f"{text}, with no animals named yet"
    text += f" of {counted(len(animals), 'animal')}"
    text += f" in {counted(len(groups), 'group')}" * bool(groups)
    if unnamed := sum(not image.animal for image in images):
        text += f", {unnamed:,} without an animal"
    if len({animal for _, animal in animals}) < len(animals):
        text += " (a name that is used in two groups counts as two animals)"
    return text
