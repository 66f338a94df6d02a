"""Tables: read as people save them, and written for Excel, R and pandas alike."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import TYPE_CHECKING

import ftfy

from napari_pnn.errors import InputError
from napari_pnn.formats import workbooks
from napari_pnn.formats.access import read_whole
from napari_pnn.formats.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

IMAGE_KEYS = tuple(
    joint.join(filter(None, (what, name)))
    for what in ("image", "img", "file", "image_file")
    for name in ("", "name", "path", "title")
    for joint in ("_", "")
)
_IMAGE_FILE = re.compile(r".+\.(tiff?|png|jpe?g|czi|lif|lsm|nd2|oi[bfr]|ims)", re.IGNORECASE)

_HEADER_WITHIN_ROWS = 50
_NO_NUMBER = frozenset(["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "-", "–"])
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+−-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+−-]?[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_TO_PLAIN = str.maketrans(",−", ".-")
_UNIT_SPELLINGS = {
    "um": re.compile(r"(?<=_)(\u03bcm|microns?|micromet(er|re)s?)$"),
    "px": re.compile(r"(?<=_)pixels?$"),
}
# Signs alone, as in +/+, have no operand and so make no formula, nor does a negative number.
# Leading apostrophes count, so that text which already looks escaped comes back as it was.
_FORMULA = re.compile(r"(?![+\-/ ]+\Z|-\d+([.,]\d+)?([eE]-?\d+)?\Z)['\s]*[=+\-@]")


@dataclass(frozen=True)
class Table:
    """Cells as trimmed text. Columns go by their keys, such as `x_um` for the heading `X (µm)`."""

    path: Path
    headings: list[str]
    keys: list[str]
    lines: list[int]
    rows: list[list[str]]
    separator: str = ""
    sheet: str = ""

    def find(self, *keys: str) -> str | None:
        """The first of these columns that the table has."""
        return next((key for key in keys if key in self.keys), None)

    def text(self, key: str | None) -> list[str]:
        """A column's cells. All are blank for None, which `find` gives for an absent column."""
        if key is None:
            return [""] * len(self.rows)
        if self.keys.count(key) > 1:
            raise InputError(f"{self.path}: has more than one column {key}; rename or remove one")
        position = self.keys.index(key)
        return [row[position] for row in self.rows]

    @cached_property
    def image_key(self) -> str | None:
        """The column that is named for the image, or else the first that holds image files."""
        with_files = (
            key
            for n, key in enumerate(self.keys)
            if self.rows and all(_IMAGE_FILE.fullmatch(row[n]) for row in self.rows)
        )
        return self.find(*IMAGE_KEYS) or next(with_files, None)

    def where(self, is_kept: list[bool]) -> Table:
        lines, rows = list(compress(self.lines, is_kept)), list(compress(self.rows, is_kept))
        return replace(self, lines=lines, rows=rows)

    def image_names(self) -> list[str]:
        """The image column, with paths that were typed on Windows in the portable form."""
        return [name.replace("\\", "/") for name in self.text(self.image_key)]

    def numbers(self, *keys: str | None) -> list[list[float | None]]:
        """Columns as numbers, None where blank. Together they show what the decimal mark is."""
        columns = [self.text(key) for key in keys]
        mark = self._decimal_mark(columns)
        numbers: list[list[float | None]] = [[] for _ in keys]
        for key, cells, column in zip(keys, columns, numbers, strict=True):
            for line, cell in zip(self.lines, cells, strict=True):
                try:
                    column.append(None if cell in _NO_NUMBER else _parse_number(cell, mark))
                except ValueError as error:
                    raise self.error(line, f"{key} {cell!r} {error}") from None
        return numbers

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {place(self.sheet, line)}: {cause}")

    def extras(self, used: Collection[str | None]) -> list[dict[str, str]]:
        """Each row's cells in the other columns, by their headings."""
        positions: dict[str, int] = {}
        for position, (heading, key) in enumerate(zip(self.headings, self.keys, strict=True)):
            if key in used or not (heading or any(row[position] for row in self.rows)):
                continue
            if not heading or heading in positions:
                heading = f"{heading} (column {position + 1})".strip()
            positions[heading] = position
        return [{name: row[at] for name, at in positions.items()} for row in self.rows]

    def _decimal_mark(self, columns: list[list[str]]) -> str | None:
        if not any("," in "".join(cells) for cells in columns):
            return "."
        marks = _decimal_marks(chain(*columns))
        if not marks and self.separator == ";":  # Excel's separator where the comma is decimal.
            return ","
        return marks.pop() if len(marks) == 1 else None


def place(sheet: str, line: int) -> str:
    return f"sheet {sheet!r}, row {line}" if sheet else f"row {line}"


def read_table(path: Path, is_header: Callable[[set[str]], bool], needs: str) -> Table:
    """As `read_tables`, of a file that must hold just one."""
    table, *others = read_tables(path, is_header, needs)
    if others:
        raise InputError(
            f"{path}: the sheets {table.sheet!r} and {others[0].sheet!r} both have the columns "
            f"{needs}; put all rows on one sheet, or hide the others"
        )
    return table


def read_tables(path: Path, is_header: Callable[[set[str]], bool], needs: str) -> list[Table]:
    """The rows under the first one whose keys satisfy `is_header`, for each sheet that has one.

    That test also finds the separator and skips any title. `needs` puts it in words.
    """
    content = read_whole(path)
    if content.startswith(workbooks.SIGNATURES):
        sheets = workbooks.read_sheets(path, content)
        found = (_on_sheet(path, name, rows, is_header) for name, rows in sheets.items())
        if tables := [table for table in found if table]:
            return tables
        raise InputError(f"{path}: needs the columns {needs}, but no sheet has them")
    text = decoded(path, content)
    # Spaces come last, as a title has them too.
    header = _find_header(text, is_header, ",;\t|") or _find_header(text, is_header, " ")
    if header is None:
        first = text.strip().partition("\n")[0].strip()[:80]
        raise InputError(f"{path}: needs the columns {needs}, but starts with {first!r}")
    separator, line, headings = header
    return [_table(path, headings, _records(path, text, separator, after=line), separator)]


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table without its index. Text that Excel would run gets an apostrophe in front."""
    safe = table.rename(columns=_escaped)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind not in "biuf":
            safe.isetitem(position, column.astype(object).map(_escaped, na_action="ignore").array)
    text = safe.to_csv(index=False, lineterminator="\r\n")
    # Excel needs the byte-order mark to show µ or ü. Without those it only gets in scripts' way.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode(encoding, errors="replace"))


def decoded(path: Path, content: bytes) -> str:
    try:
        text, _ = ftfy.guess_bytes(content)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is cut short, or is not a text table") from error
    if "\0" in text:
        raise InputError(f"{path}: is not a text table; save it as CSV UTF-8")
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\N{NO-BREAK SPACE}", " ")


def _on_sheet(
    path: Path, sheet: str, rows: list[list[str]], is_header: Callable[[set[str]], bool]
) -> Table | None:
    for line, cells in enumerate(rows[:_HEADER_WITHIN_ROWS], start=1):
        if is_header(set(map(_key, cells))):
            below = enumerate(rows[line:], start=line + 1)
            return _table(path, cells, ((n, row) for n, row in below if any(row)), sheet=sheet)
    return None


def _table(
    path: Path,
    headings: list[str],
    records: Iterable[tuple[int, list[str]]],
    separator: str = "",
    sheet: str = "",
) -> Table:
    table = Table(path, headings, list(map(_key, headings)), [], [], separator, sheet)
    width = len(headings)
    for line, cells in records:
        if any(cells[width:]):
            raise table.error(
                line,
                f"has more cells than the {width} of the header; "
                f"put quotes around values that contain {separator!r}",
            )
        if cells != headings:  # Files that were joined repeat their header.
            table.lines.append(line)
            table.rows.append(cells + [""] * (width - len(cells)))
    return table


def _find_header(
    text: str, is_header: Callable[[set[str]], bool], separators: str
) -> tuple[str, int, list[str]] | None:
    """The header's separator, line number and headings."""
    # Line by line, so that a stray quote in a title cannot swallow the header.
    top = islice(io.StringIO(text, newline=None), _HEADER_WITHIN_ROWS)
    for number, line in enumerate(top, start=1):
        for separator in separators:
            start = line[: csv.field_size_limit()]
            headings = _tidied(
                next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            )
            if is_header({_key(heading) for heading in headings}):
                return separator, number, headings
    return None


def _records(path: Path, text: str, separator: str, after: int) -> Iterator[tuple[int, list[str]]]:
    """The rows below a line that are not empty, each with the number of its first line."""
    below = islice(io.StringIO(text, newline=None), after, None)
    reader = csv.reader(below, delimiter=separator, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for record in reader:
            if any(cells := _tidied(record)):
                yield line, cells
            line = after + reader.line_num + 1
    except csv.Error as error:
        cause = f"has an unmatched quote or a cell that is too long ({error})"
        raise InputError(f"{path}, row {line}: {cause}") from error


def _tidied(cells: list[str]) -> list[str]:
    return [
        (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell).strip()
        for cell in cells
    ]


def _escaped(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _key(heading: str) -> str:
    key = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).casefold()))
    for unit, spelling in _UNIT_SPELLINGS.items():
        key = spelling.sub(unit, key)
    return key


def _decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks, of "." and ",", that some of these texts can only have as a decimal mark."""
    settled = "".join(_ungrouped(text) for text in texts)
    return {mark for mark in ".," if mark in settled}


def _parse_number(text: str, decimal_mark: str | None) -> float:
    """A finite number, or ValueError with the cause.

    `decimal_mark` is that of the whole table, if it has just one. It decides what 1,234 means.
    """
    is_plain = decimal_mark == "." and _PLAIN.fullmatch(text)
    number = float(text if is_plain else _made_plain(text, decimal_mark))
    if not math.isfinite(number):
        raise ValueError("is too large a number")
    return number


def _made_plain(text: str, decimal_mark: str | None) -> str:
    either = _EITHER_WAY.fullmatch(text)
    if either and either[1] != decimal_mark:
        raise ValueError(
            f"may mean {text.replace(',', '.')} or {text.replace(either[1], '')}; "
            "save the table with decimal points and no thousands separators"
        )
    plain = (text if either else _ungrouped(text)).translate(_TO_PLAIN)
    if not _PLAIN.fullmatch(plain):
        raise ValueError("is not a number")
    return plain


def _ungrouped(text: str) -> str:
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text
