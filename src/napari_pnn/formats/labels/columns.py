"""Labels in tables, with units, axis order and plane counting settled and never guessed."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.labels.label import (
    Choices,
    Label,
    LabelFile,
    Units,
    ZUnits,
    ask_first_plane,
)
from napari_pnn.formats.tables import IMAGE_KEYS, Table, place, read_tables

# In order of preference. The last two say nothing about their units.
_POSITION_KEYS: dict[tuple[str, str], Units | None] = {
    ("y_px", "x_px"): "px",
    ("y_um", "x_um"): "um",
    ("y", "x"): None,
    ("ym", "xm"): None,
}
_DEPTH_KEYS = ("z_px", "z_um", "slice", "plane", "z_slice", "z_plane", "z")
_POSITION_WORD = r"(?:pos(?:ition)?|coord(?:inate)?|centroid|cent(?:er|re)|location)"
_WORDY_AXIS = re.compile(rf"(?:{_POSITION_WORD}_?)?([xyz])(?:_?{_POSITION_WORD})?(_px|_um)?")
_IMAGE_TITLE = re.compile(r"[^:]+(?=:)|.+\.[A-Za-z]\w{1,3}$")  # as in a.tif:0003-0015-0040
_DETAIL_KEYS = ("score", "status", "tag", "excluded", "plane_inferred")
_ROW_NUMBER_KEYS = ("", "index")
_EXPORTED_KEYS = ("id", "origin", "model", "animal", "group", "y_um", "x_um", "z_um")
_STATUSES = ("proposed", "accepted", "rejected")
_SUMMARIES = {"total", "sum", "mean", "average", "sd", "min", "max"}
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_AXIS_ORDERS = {2: ("xy", "yx"), 3: ("xyz", "zyx", "cyx"), 4: ("czyx", "zcyx", "tzyx")}


def read_label_tables(path: Path, choices: Choices) -> LabelFile:
    tables = read_tables(path, _is_header, "y and x (or y_px and x_px, or y_um and x_um)")
    if "points" in (table.sheet for table in tables):
        # In an exported workbook this sheet has the labels as they came, before any correction.
        tables = [table for table in tables if table.sheet != "imported"]
    file = LabelFile(path, [])
    for table in tables:
        if "axis_0" in table.keys:
            _read_napari(table, choices, file)
        else:
            _read(replace(table, keys=list(map(_plain_key, table.keys))), choices, file)
    return file


def read_bare_numbers(path: Path, rows: dict[int, list[str]], choices: Choices) -> LabelFile:
    """Rows by their lines, without a header, as from Fiji's XY Coordinates or numpy."""
    keys = _axis_keys(path, len(next(iter(rows.values()))), choices.axes)
    file = LabelFile(path, [])
    table = Table(path, keys, keys, list(rows), list(rows.values()))
    _read(table, replace(choices, trusts_zyx=False), file)
    return file


def _is_header(keys: set[str]) -> bool:
    keys = set(map(_plain_key, keys))
    return any(keys.issuperset(pair) for pair in (*_POSITION_KEYS, ("axis_0", "axis_1")))


def _plain_key(key: str) -> str:
    """`Position X (µm)` is `x_um`."""
    wordy = _WORDY_AXIS.fullmatch(key)
    return wordy[1] + (wordy[2] or "") if wordy else key


def _read_napari(table: Table, choices: Choices, file: LabelFile) -> None:
    """napari's last two axes are y and x, and it counts from 0. Its CSV loses the units."""
    if "shape_type" in table.keys:
        raise InputError(f"{table.path}: holds napari's shapes, not points")
    axes = [key for key in table.keys if re.fullmatch(r"axis_\d", key)]
    order = choices.axes or "zyx"[-len(axes) :]
    if len(axes) > 3 and not choices.axes:
        raise _ask_axes(table.path, len(axes))
    named = dict(zip(sorted(axes), _axis_keys(table.path, len(axes), order), strict=False))
    settled = replace(choices, z_units="um" if choices.units == "um" else "plane", first_plane=0)
    _read(replace(table, keys=[named.get(key, key) for key in table.keys]), settled, file)


def _axis_keys(path: Path, count: int, axes: str | None) -> list[str]:
    if axes is None:
        raise _ask_axes(path, count)
    keys = re.findall("[a-z]", axes.lower())
    if len(keys) != count or len(set(keys)) < count or not {"y", "x"} <= set(keys):
        raise InputError(
            f"{path}: has {count} axes, which {axes!r} does not name, x and y included"
        )
    return keys


def _ask_axes(path: Path, count: int) -> MissingChoiceError:
    message = f"{path}: does not say which of its {count} columns of numbers is which axis"
    return MissingChoiceError(message, "axes", _AXIS_ORDERS.get(count, ()))


def _read(table: Table, choices: Choices, file: LabelFile) -> None:
    y_key, x_key = next(pair for pair in _POSITION_KEYS if set(pair) <= set(table.keys))
    z_key = table.find(*_DEPTH_KEYS)
    table = _without_summaries(table, file)
    zs, ys, xs, scores = table.numbers(z_key, y_key, x_key, table.find("score"))
    units = _POSITION_KEYS[y_key, x_key] or choices.units
    if units is None:
        message = f"{table.path}: does not say whether x and y are in pixels or in µm"
        raise MissingChoiceError(message, "units", ("px", "um"))
    z_units = _z_units(table, z_key, zs, units, choices)
    if z_units == "plane" and z_key not in (None, "z_px"):
        zs = _counted_from_zero(table, z_key, zs, choices, file)

    used = {y_key, x_key, z_key, table.find(*IMAGE_KEYS), *_DETAIL_KEYS, *_ROW_NUMBER_KEYS}
    if {"y_px", "origin"} <= set(table.keys):
        used.update(_EXPORTED_KEYS)
    first = len(file.labels)
    texts = (table.text(table.find(key)) for key in ("tag", "excluded", "plane_inferred"))
    columns: list[list[Any]] = [table.lines, table.image_names(), zs, ys, xs, scores]
    rows = zip(*columns, _statuses(table), *texts, table.extras(used), strict=True)
    for line, image, z, y, x, score, status, tag, excluded, inferred, extras in rows:
        if y is None or x is None:
            missing = y_key if y is None else x_key
            file.bad_rows.append(f"{place(table.sheet, line)}: {missing} is missing")
            continue
        label = Label(line, image or None, z, y, x, units, z_units, score, status, tag=tag)
        label.sheet, label.plane_inferred = table.sheet, inferred.lower() in _YES
        label.excluded = "" if excluded.lower() in _NO else excluded
        label.extras = {name: cell for name, cell in extras.items() if cell}
        file.labels.append(label)
    if _is_from_imagej(table):
        _as_imagej_means_them(file.labels[first:])


def _is_from_imagej(table: Table) -> bool:
    """Its Results have their row numbers under a blank heading."""
    return not table.headings[0] and not {"X", "XM"}.isdisjoint(table.headings)


def _as_imagej_means_them(labels: list[Label]) -> None:
    for label in labels:
        # A point's position is its pixel's number, but an area's centroid is from the corner.
        label.from_corner = bool(re.search("[1-9]", label.extras.get("Area", "")))
        if (frame := label.extras.get("Frame", "")).isdecimal():
            label.time = int(frame) - 1
        if label.image is None and (title := _IMAGE_TITLE.match(label.extras.get("Label", ""))):
            label.image = title[0]


def _without_summaries(table: Table, file: LabelFile) -> Table:
    """A row of totals, or of Fiji's Summarize, has numbers that would pass for a point."""
    names = [n for n, key in enumerate(table.keys) if key in (*IMAGE_KEYS, "label", "id", "")]
    summaries = {
        line: row[n]
        for n in names
        for line, row in zip(table.lines, table.rows, strict=True)
        if row[n].lower() in _SUMMARIES
    }
    for line, name in summaries.items():
        file.bad_rows.append(f"{place(table.sheet, line)}: {name!r} is a summary, not a point")
    kept = [n for n, line in enumerate(table.lines) if line not in summaries]
    return replace(table, lines=[table.lines[n] for n in kept], rows=[table.rows[n] for n in kept])


def _is_array_order(table: Table, choices: Choices) -> bool:
    return choices.trusts_zyx and [key for key in table.keys if key in ("z", "y", "x")] == [*"zyx"]


def _z_units(
    table: Table, key: str | None, zs: list[float | None], units: Units, choices: Choices
) -> ZUnits:
    """Beside x and y in µm, people write a plain z in µm or as a plane number."""
    if key != "z":
        return "um" if key == "z_um" else "plane"
    if choices.z_units:
        return choices.z_units
    if units == "px" or not any(zs):
        return "plane"
    if not all(z is None or z.is_integer() for z in zs):
        return "um"
    if choices.first_plane is not None:
        return "plane"
    if choices.units == "um" and _is_array_order(table, choices):
        return "um"
    message = f"{table.path}: does not say whether z is the plane's number or a depth in µm"
    raise MissingChoiceError(message, "z_units", ("plane", "um"))


def _counted_from_zero(
    table: Table, key: str | None, planes: list[float | None], choices: Choices, file: LabelFile
) -> list[float | None]:
    first = choices.first_plane
    if first is None:
        if 0 in planes or not any(planes):
            return planes
        if key == "z" and _is_array_order(table, choices):
            file.notes.append("The columns z, y, x were read as an array's, with z from 0.")
            return planes
        if not (key == "slice" and _is_from_imagej(table)):
            raise ask_first_plane(table.path, str(key))
        first = 1
    if first == 1 and 0 in planes:
        raise table.error(table.lines[planes.index(0)], f"{key} is 0, so it cannot count from 1")
    return [None if plane is None else plane - first for plane in planes]


def _statuses(table: Table) -> list[str | None]:
    cells = table.text(table.find("status"))
    for line, cell in zip(table.lines, cells, strict=True):
        if cell and cell.lower() not in _STATUSES:
            raise table.error(
                line,
                f"status {cell!r} is none of {', '.join(_STATUSES)}; "
                "rename the column if it means something else",
            )
    return [cell.lower() or None for cell in cells]
