"""The table that says which animal and group each image belongs to."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from napari_pnn.errors import InputError
from napari_pnn.formats.tables import IMAGE_KEYS, Table, read_table

_ANIMAL_KEYS = ("animal", "animal_id")
_GROUP_KEYS = ("group",)
_NO_IMAGE = re.compile(r"(totals?|sum|mean|average)?\W*", re.IGNORECASE)  # units, or a footer
_REQUIRED = (IMAGE_KEYS, _ANIMAL_KEYS)


@dataclass(frozen=True)
class AnimalRow:
    """`row` is the line in the file, and `extras` holds all other columns by their headings."""

    row: int
    image: str
    animal: str
    group: str
    extras: dict[str, str]


def read_animal_table(path: Path) -> list[AnimalRow]:
    """One row for each image. A row that only repeats an earlier one is dropped.

    Other columns, such as genotype and hemisphere, may take the place of `group`.
    """
    table = read_table(
        path,
        is_header=lambda keys: all(keys.intersection(spellings) for spellings in _REQUIRED),
        needs="image, animal and group",
    )
    # A Mac and Windows spell ü differently, which must not make two groups of one.
    animals, groups = (
        [unicodedata.normalize("NFC", name) for name in table.text(table.find(*keys))]
        for keys in (_ANIMAL_KEYS, _GROUP_KEYS)
    )
    extras = table.extras(used={table.find(*keys) for keys in (*_REQUIRED, _GROUP_KEYS)})
    has_groups = table.find(*_GROUP_KEYS) is not None
    if extras and not (has_groups or extras[0]):
        raise InputError(f"{path}: has no column group, nor any other by which to compare animals")
    columns = (table.lines, table.image_names(), animals, groups, extras)
    by_image: dict[str, AnimalRow] = {}
    for row in map(AnimalRow, *columns):
        if not (row.animal or row.group) and _NO_IMAGE.fullmatch(row.image):
            continue
        for field in ("image", "animal", *["group"] * has_groups):
            if not getattr(row, field):
                raise table.error(row.row, f"{field} is empty")
        earlier = by_image.setdefault(row.image, row)
        if replace(row, row=earlier.row) != earlier:
            raise table.error(row.row, f"{row.image!r} has other values in row {earlier.row}")
    if not (rows := list(by_image.values())):
        raise InputError(f"{path}: has no rows under its header")
    _check_spelling(table, rows)
    return rows


def _check_spelling(table: Table, rows: list[AnimalRow]) -> None:
    """`M1` beside `m1` is more likely a slip than a second animal, and would inflate n."""
    first_use: dict[tuple[str, ...], tuple[str, int]] = {}
    for row in rows:
        for kind, scope, name in (("group", "", row.group), ("animal", row.group, row.animal)):
            plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            known, line = first_use.setdefault((kind, scope, plain), (name, row.row))
            if name != known:
                raise table.error(
                    row.row,
                    f"{kind} {name!r} differs from {known!r} in row {line} only in spelling; "
                    "use one spelling, or clearly different names",
                )
