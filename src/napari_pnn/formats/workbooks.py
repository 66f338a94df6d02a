"""Excel and OpenDocument workbooks: their cells as text in, and XLSX out."""

from __future__ import annotations

import io
import math
import re
import zlib
from collections.abc import Mapping
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)

from napari_pnn.errors import InputError
from napari_pnn.formats.access import check_unpacked_size
from napari_pnn.formats.atomic import replacing
from napari_pnn.progress import Progress, silent, track

if TYPE_CHECKING:
    import pandas as pd

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_ROWS = 1_048_575  # Excel's, less the header
_MAX_CELLS = 30_000_000
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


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
    except (CalamineError, BadZipFile, OSError, zlib.error) as error:
        raise InputError(f"{path}: is cut short, damaged or not a workbook") from error


def write_xlsx(path: Path, tables: Mapping[str, pd.DataFrame], progress: Progress = silent) -> None:
    """A sheet for each table. Text is stored as text, so none of it can become a formula."""
    from xlsxwriter import Workbook

    for name, table in tables.items():
        if len(table) > MAX_ROWS:
            raise InputError(f"{path.name}: {name} has more rows than a sheet holds; write CSV")
    with (
        replacing(path) as temporary,
        temporary.open("wb") as file,
        Workbook(file, {"constant_memory": True}) as book,
    ):
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(map(str, table.columns)):
                sheet.set_column(column, column, 30 if heading == "image" else len(heading) + 4)
                sheet.write_string(0, column, heading, bold)
            rows = table.astype(object).where(table.notna(), "").to_numpy().tolist()
            for row, values in enumerate(track(rows, progress, f"Writing {name}"), start=1):
                for column, value in enumerate(values):
                    if value != "":
                        _write_cell(sheet, row, column, value)


def _check_size(path: Path, archive: ZipFile) -> None:
    """Sheets are read as whole rectangles, so one stray cell far away would fill the memory."""
    check_unpacked_size(path, archive)
    for name in archive.namelist():
        if last := _LAST_CELL.search(archive.open(name).read(4096)):
            columns = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(last[1])))
            if columns * int(last[2]) > _MAX_CELLS:
                cell = (last[1] + last[2]).decode()
                raise InputError(f"{path}: a sheet reaches to {cell}; copy its table to a new file")


def _write_cell(sheet: Any, row: int, column: int, value: object) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(row, column, value)
    else:
        sheet.write_string(row, column, str(value))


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
