"""Excel and OpenDocument workbooks: their cells as text in, and XLSX out."""

from __future__ import annotations

import io
import math
import re
import zlib
from collections.abc import Mapping
from datetime import datetime, time
from itertools import chain, repeat
from pathlib import Path
from typing import IO, TYPE_CHECKING
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, is_zipfile

import numpy as np
from defusedxml.ElementTree import iterparse
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name, xl_rowcol_to_cell

from napari_pnn.errors import InputError
from napari_pnn.formats.access import check_unpacked_size
from napari_pnn.progress import Progress, silent, track

if TYPE_CHECKING:
    import pandas as pd

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_ROWS = 1_048_575  # Excel's, less the header
_FREE_CELLS = 2_000_000
_FREE_CHARACTERS = 1_000_000
_LONGEST_TEXT = 32_767  # Excel's
_ROWS_AT_ONCE = 20_000
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_SPACES = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}c"


def read_sheets(path: Path, content: bytes) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from the sheet's first row on."""
    try:
        if is_zipfile(io.BytesIO(content)):
            _check_size(path, ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _rows(book, sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except PasswordError as error:
        raise InputError(f"{path}: has a password; save a copy without one") from error
    except (CalamineError, BadZipFile, OSError, ParseError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: is cut short, damaged or not a workbook") from error


def write_xlsx(path: Path, tables: Mapping[str, pd.DataFrame], progress: Progress = silent) -> None:
    """A sheet for each table. Text is stored as text, so none of it can become a formula.

    XlsxWriter makes the workbook and the headings. It takes a call for each cell, so the rows
    below are made a column at a time and put in, which is several times as fast.
    """
    sheets = {f"xl/worksheets/sheet{n}.xml": item for n, item in enumerate(tables.items(), 1)}
    with (
        ZipFile(_with_headings_only(path, tables)) as empty,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for member in empty.namelist():
            if member not in sheets:
                book.writestr(member, empty.read(member))
                continue
            name, table = sheets[member]
            extent = f'<dimension ref="A1:{xl_rowcol_to_cell(len(table), table.shape[1] - 1)}"'
            text = re.sub('<dimension ref="[^"]*"', extent, empty.read(member).decode(), count=1)
            top, end, rest = text.rpartition("</sheetData>")
            with book.open(member, "w") as sheet:
                sheet.write(top.encode())
                for start in track(
                    range(0, len(table), _ROWS_AT_ONCE), progress, f"Writing {name}"
                ):
                    sheet.write(_rows_xml(table[start : start + _ROWS_AT_ONCE], start + 2).encode())
                sheet.write((end + rest).encode())


def _with_headings_only(path: Path, tables: Mapping[str, pd.DataFrame]) -> io.BytesIO:
    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            if len(table) > MAX_ROWS:
                raise InputError(f"{path.name}: {name} has more rows than a sheet holds; write CSV")
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(map(str, table.columns)):
                sheet.set_column(column, column, 30 if heading == "image" else len(heading) + 4)
                sheet.write_string(0, column, heading, bold)
    return file


def _rows_xml(table: pd.DataFrame, first_row: int) -> str:
    numbers = list(map(str, range(first_row, first_row + len(table))))
    columns = [[f'<row r="{number}">' for number in numbers]]
    for position, (_, values) in enumerate(table.items()):
        # Most columns repeat few values, and each is spelled out once. The last is a missing one.
        codes, distinct = values.factorize()
        are_numbers = distinct.dtype.kind in "iuf" and np.isfinite(distinct).all()
        cells = [*map("><v>{}</v>".format if are_numbers else _cell_xml, distinct.tolist()), ""]
        letter = xl_col_to_name(position)
        own = zip(numbers, map(cells.__getitem__, codes.tolist()), strict=True)
        columns.append([cell and f'<c r="{letter}{number}"{cell}</c>' for number, cell in own])
    return "".join(chain.from_iterable(zip(*columns, repeat("</row>"), strict=False)))


def _cell_xml(value: object) -> str:
    """What follows the cell's address."""
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    if isinstance(value, int | float) and math.isfinite(value):
        return f"><v>{value}</v>"
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)[:_LONGEST_TEXT])
    return text and f' t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is>'


def _check_size(path: Path, archive: ZipFile) -> None:
    """Sheets are read as whole rectangles, so a file of a few bytes could fill the memory."""
    check_unpacked_size(path, archive)
    for member in archive.infolist():
        if member.filename.lower() == "content.xml":
            extents = _ods_extents(path, archive.open(member), member.file_size)
        elif "worksheets/" in member.filename.lower():
            extents = [_xlsx_extent(archive.read(member))]
        else:
            continue
        if sum(rows * columns for rows, columns in extents) > max(_FREE_CELLS, member.file_size):
            rows, columns = max(extents, key=math.prod)
            cell = xl_rowcol_to_cell(rows - 1, min(columns, 16_384) - 1)
            raise InputError(f"{path}: a sheet reaches to {cell}; copy its table to a new file")


def _xlsx_extent(sheet: bytes) -> tuple[int, int]:
    rows, letters = 0, set()
    for cell in _FILLED_CELL.finditer(sheet):
        rows = max(rows, int(cell[2]))
        letters.add(cell[1].decode())
    return rows, max((xl_cell_to_rowcol(f"{letter}1")[1] + 1 for letter in letters), default=0)


def _ods_extents(path: Path, content: IO[bytes], size: int) -> list[tuple[int, int]]:
    """How far each sheet's values reach. A count in the file can repeat any row, cell or space."""
    extents, rows, last_row, last_column, characters = [], 0, 0, 0, 0
    for _, element in iterparse(content):
        if element.tag == f"{_ODS_TABLE}table":
            extents.append((last_row, last_column))
            rows = last_row = last_column = 0
        elif element.tag == f"{_ODS_TABLE}table-row":
            times, columns = _count(element, f"{_ODS_TABLE}number-rows-repeated"), 0
            rows += times
            for cell in element:
                width = _count(cell, f"{_ODS_TABLE}number-columns-repeated")
                columns += width
                if len(cell) or any("value" in name for name in cell.attrib):
                    last_row, last_column = rows, max(last_column, columns)
                    length = len("".join([*cell.itertext(), *cell.attrib.values()]))
                    length += sum(_count(part, _ODS_SPACES) for part in cell.iter())
                    characters += times * width * length
            element.clear()
        if characters > size + _FREE_CHARACTERS:
            raise InputError(f"{path}: repeats rows or cells too often; save its table as CSV")
    return extents


def _count(element: Element, attribute: str) -> int:
    return abs(int(element.get(attribute, 1)))


def _rows(book: CalamineWorkbook, name: str) -> list[list[str]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A group or an image is often written once, in a cell that is merged down its rows.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(value: object) -> str:
    """As Excel shows it: animal 7 is not 7.0, and a day has no midnight."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value).replace("\N{NO-BREAK SPACE}", " ").strip()
