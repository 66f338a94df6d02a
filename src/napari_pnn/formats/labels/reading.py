"""The one way into every label format. Content decides, as Fiji's `.xls` is plain text."""

import io
import re
from pathlib import Path

from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.formats import workbooks
from napari_pnn.formats.access import read_whole
from napari_pnn.formats.labels import boxes, imagej, qupath
from napari_pnn.formats.labels.columns import read_bare_numbers, read_label_tables
from napari_pnn.formats.labels.label import Choices, LabelFile
from napari_pnn.formats.labels.markup import read_xml
from napari_pnn.formats.tables import decoded

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*TABLE_SUFFIXES, ".roi", ".zip", ".xml", ".geojson")
"""Of the files that are read in a folder. A TIFF's overlay is read only when it is chosen."""

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
# What microscopes, editors and training tools keep beside their images.
_NOT_LABELS = re.compile(
    r"[.~].*|__macosx|metadata|imagesets|.*\.oif\.files|(classes|readme.*|train|val|test)\.txt"
)


def find_label_files(folder: Path) -> list[Path]:
    """In the folder and its subfolders, in natural order."""
    return natsorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(_NOT_LABELS.fullmatch(part.lower()) for part in file.relative_to(folder).parts)
        and file.is_file()
    )


def read_label_file(path: Path, choices: Choices) -> LabelFile:
    if _is_yolo_without_boxes(path):
        return LabelFile(path, [])
    if path.suffix.lower() in imagej.TIFF_SUFFIXES:
        return imagej.read_overlay(path)
    content = read_whole(path)
    if content.startswith(imagej.SIGNATURE) or path.suffix.lower() in (".roi", ".zip"):
        return imagej.read_rois(path, content)
    if content.startswith(workbooks.SIGNATURES):
        return read_label_tables(path, choices)
    text = decoded(path, content)
    if text.lstrip().startswith("<") or path.suffix.lower() == ".xml":
        return read_xml(path, text)
    if qupath.is_geojson(path, text):
        return qupath.read_labels(path, text)
    if rows := _bare_numbers(path, text):
        if boxes.is_yolo(list(rows.values())):
            return boxes.read_yolo(path, rows)
        return read_bare_numbers(path, rows, choices)
    return read_label_tables(path, choices)


def _is_yolo_without_boxes(path: Path) -> bool:
    return (
        path.suffix == ".txt"
        and path.is_file()
        and path.stat().st_size == 0
        and ("labels" in path.parts or (path.parent / boxes.CLASSES_FILE).is_file())
    )


def _bare_numbers(path: Path, text: str) -> dict[int, list[str]]:
    """The cells by their line, if the text starts with a row of numbers and has no header."""
    rows: dict[int, list[str]] = {}
    width = 0
    for line, content in enumerate(io.StringIO(text, newline=None), start=1):
        separator = next((mark for mark in "\t;," if mark in content), None)
        cells = [cell for cell in map(str.strip, content.split(separator)) if cell]
        if not cells:
            continue
        width = width or len(cells)
        if not all(map(_NUMBER.fullmatch, cells)) or width < 2:
            return {}
        if len(cells) != width:
            raise InputError(f"{path}, row {line}: has {len(cells)} numbers, and not {width}")
        rows[line] = cells
    return rows
