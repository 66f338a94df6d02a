"""Labels in tables. What neither the table nor its dialect settles is asked, and not guessed."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images.units import microns
from napari_pnn.formats.labels.dialects import DIALECTS, FIJI, Dialect, column, dialect_of, wordy
from napari_pnn.formats.labels.label import (
    FLAGS,
    Choices,
    Label,
    LabelFile,
    Units,
    ZUnits,
    as_tag,
    ask_first_plane,
)
from napari_pnn.formats.tables import Table, place, read_tables

_ANY_Z = f"{wordy('z', '_px')} {wordy('z', '_um')} slice plane z_slice z_plane {wordy('z')}"
_ANY_SERIES = "frame t time time_?point image_?(number|id)"
_FIJI_SIZES = ("Area", "Perim.", "Width", "Major", "Feret", "StdDev")
_IMAGE_TITLE = re.compile(r"[^:]+(?=:)|.+\.[A-Za-z]\w{1,3}$")  # as in a.tif:0003-0015-0040
_DETAIL_KEYS = ("score", "status", "excluded", *FLAGS)
_ROW_NUMBER_KEYS = ("", "index")
_EXPORTED_KEYS = ("id", "origin", "model", "animal", "group", "y_um", "x_um", "z_um")
_LONG_FORM = {"variable", "value", "unit", "id"}
_STATUSES = ("proposed", "accepted", "rejected")
_SUMMARIES = {"total", "sum", "mean", "average", "sd", "min", "max"}
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_AXIS_ORDERS = {2: ("xy", "yx"), 3: ("xyz", "zyx", "cyx"), 4: ("czyx", "zcyx", "tzyx")}
_NAPARI = Dialect("napari", "x", "y", depth="z", first_plane=0)
_PLAIN = Dialect("", "x", "y")


def read_label_tables(path: Path, choices: Choices) -> LabelFile:
    tables = read_tables(path, _is_header, "y and x (or y_px and x_px, or y_um and x_um)")
    if {"points", "imported"} <= {table.sheet for table in tables}:
        # In an exported workbook the others hold labels before any correction, cells or measures.
        tables = [t for t in tables if t.sheet in ("points", "proposals", "rejected")]
    file = LabelFile(path, [])
    known = [_with_dialect(table, choices) for table in tables]
    # Imaris has a sheet each for a spine's centre and its tip, which are not two spines.
    imaris = next((d for d in DIALECTS if d.program == "Imaris" and d in dict(known)), None)
    for dialect, table in known:
        if dialect.program != "Imaris" or dialect == imaris:
            _read(table, dialect, choices, file)
    return file


def read_bare_numbers(path: Path, rows: dict[int, list[str]], choices: Choices) -> LabelFile:
    """Rows by their lines, without a header, as from Fiji's XY Coordinates or numpy."""
    keys = _axis_keys(path, len(next(iter(rows.values()))), choices.axes)
    file = LabelFile(path, [])
    table = Table(path, keys, keys, list(rows), list(rows.values()))
    _read(table, _PLAIN, replace(choices, trusts_zyx=False), file)
    return file


def _is_header(keys: set[str]) -> bool:
    return keys >= _LONG_FORM or keys >= {"axis_0", "axis_1"} or dialect_of(keys) is not None


def _with_dialect(table: Table, choices: Choices) -> tuple[Dialect, Table]:
    if "axis_0" in table.keys:
        return _NAPARI, _with_named_axes(table, choices)
    if dialect_of(table.keys) is None:
        table = _widened(table)
    dialect = dialect_of(table.keys)
    if dialect is None:
        raise InputError(f"{table.path}: has no Position X and Y of spines or spots")
    is_fijis = not (dialect.program or dialect.units) and _looks_like_fijis(table)
    return FIJI if is_fijis else dialect, table


def _looks_like_fijis(table: Table) -> bool:
    """Its Results number their rows from 1 under a blank heading, unless that is switched off."""
    is_numbered = not table.headings[0] and "0" not in (row[0] for row in table.rows)
    has_positions = not {"X", "XM"}.isdisjoint(table.headings)
    return has_positions and (is_numbered or {"Area", "Mean"} <= set(table.headings))


def _widened(table: Table) -> Table:
    """Imaris's table with a row for each statistic, as one with a row for each object."""
    names = table.text("variable")
    what = next((w for w in ("Spine ", "", "Spine Terminal Pt ") if f"{w}Position X" in names), "")
    axes = {f"{what}Position {axis}": axis.lower() for axis in "XYZ"}
    kept = [key for key in ("id", "time", "unit", table.image_key) if key in table.keys]
    identities = zip(*map(table.text, kept), strict=True)
    objects: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    lines: dict[tuple[str, ...], int] = {}
    columns = (table.lines, names, table.text("value"), identities)
    for line, name, value, identity in zip(*columns, strict=True):
        if name in axes:
            objects[identity][axes[name]] = value
            lines.setdefault(identity, line)
    keys = [*map(str, kept), *(f"position_{axis}" for axis in "xyz" if objects)]
    rows = [[*one, *(at.get(axis, "") for axis in "xyz")] for one, at in objects.items()]
    headings = ["Imaris ID", *keys[1:]]
    return replace(table, headings=headings, keys=keys, lines=list(lines.values()), rows=rows)


def _with_named_axes(table: Table, choices: Choices) -> Table:
    """napari's last two axes are y and x. Its CSV loses the units."""
    if "shape_type" in table.keys:
        raise InputError(f"{table.path}: holds napari's shapes, not points")
    axes = [key for key in table.keys if re.fullmatch(r"axis_\d", key)]
    order = choices.axes or "zyx"[-len(axes) :]
    if len(axes) > 3 and not choices.axes:
        raise _ask_axes(table.path, len(axes))
    named = dict(zip(sorted(axes), _axis_keys(table.path, len(axes), order), strict=False))
    return replace(table, keys=[named.get(key, key) for key in table.keys])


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


def _read(table: Table, dialect: Dialect, choices: Choices, file: LabelFile) -> None:
    y_key, x_key = column(dialect.y, table.keys), column(dialect.x, table.keys)
    z_key = column(f"{dialect.plane} {dialect.depth}", table.keys)
    if dialect is FIJI or not dialect.program:
        z_key = z_key or column(_ANY_Z, table.keys)
    time_key, tag_key = column(dialect.time, table.keys), column(dialect.tag, table.keys)
    table, stated_unit = _without_unit_rows(_without_summaries(table, file), x_key)
    table = _of_one_series(table, choices, known=time_key)
    zs, ys, xs, scores, times = table.numbers(z_key, y_key, x_key, table.find("score"), time_key)
    units, factor = _units(table, dialect, stated_unit, choices)

    z_units, zs = _depths(table, dialect, z_key, zs, units, choices, file)

    used = {y_key, x_key, z_key, time_key, tag_key, table.image_key}
    used |= {key for key in table.keys if column(dialect.ignored, [key])}
    used |= {*_DETAIL_KEYS, *_ROW_NUMBER_KEYS, "unit" if stated_unit else ""}
    if {"y_px", "origin"} <= set(table.keys):
        used.update(_EXPORTED_KEYS)
    flags = zip(*(table.text(table.find(key)) for key in FLAGS), strict=True)
    columns: list[Any] = [table.lines, table.image_names(), zs, ys, xs, scores, times, flags]
    columns += [_statuses(table), table.text(tag_key), table.text(table.find("excluded"))]
    rows = zip(*columns, table.extras(used), strict=True)
    for line, image, z, y, x, score, time, answers, status, tag, excluded, extras in rows:
        if y is None or x is None:
            missing = y_key if y is None else x_key
            file.bad_rows.append(f"{place(table.sheet, line)}: {missing} is missing")
            continue
        if z and z_units == "um":
            z *= factor
        label = Label(line, image or None, z, y * factor, x * factor, units, z_units, score, status)
        label.sheet, label.tag = table.sheet, as_tag(tag) if dialect.program else tag
        label.from_corner = dialect.from_corner
        label.from_stage = dialect.program == "Imaris" and units == "um"
        label.time = None if time is None else int(time) - dialect.first_time
        label.flags = tuple(
            f for f, cell in zip(FLAGS, answers, strict=True) if cell.lower() in _YES
        )
        label.excluded = "" if excluded.lower() in _NO else excluded
        label.extras = {name: cell for name, cell in extras.items() if cell}
        if dialect is FIJI:
            _as_fiji_means_it(label)
        file.labels.append(label)
    if dialect.program:
        file.notes.append(f"Read as a table from {dialect.program}.")


def _as_fiji_means_it(label: Label) -> None:
    """A point's position is its pixel's number, but an area's centroid is from the corner."""
    sizes = [label.extras[name] for name in _FIJI_SIZES if name in label.extras]
    if sizes:
        label.from_corner = bool(re.match("[0.,]*[1-9]", sizes[0]))
    elif "Counter" not in label.extras:
        label.may_be_centroid = True
    label.from_fijis_origin = True
    if label.image is None and (title := _IMAGE_TITLE.match(label.extras.get("Label", ""))):
        label.image = title[0]


def _without_summaries(table: Table, file: LabelFile) -> Table:
    """A row of totals, or of Fiji's Summarize, has numbers that would pass for a point."""
    names = [n for n, key in enumerate(table.keys) if key in (table.image_key, "label", "id", "")]
    summaries = {
        line: row[n]
        for n in names
        for line, row in zip(table.lines, table.rows, strict=True)
        if row[n].lower() in _SUMMARIES
    }
    for line, name in summaries.items():
        file.bad_rows.append(f"{place(table.sheet, line)}: {name!r} is a summary, not a point")
    return table.where([line not in summaries for line in table.lines])


def _without_unit_rows(table: Table, x_key: str | None) -> tuple[Table, str]:
    """And the unit, which TrackMate gives under three rows of names, and Imaris in a column."""
    cells = table.text(x_key)
    stated = {cell[1:-1] for cell in cells if cell[:1] + cell[-1:] == "()"}
    table = table.where([cell != "X" and cell[:1] + cell[-1:] != "()" for cell in cells])
    stated |= {unit.lower() for unit in table.text(table.find("unit")) if _is_unit(unit)}
    if len(stated) > 1:
        raise InputError(f"{table.path}: mixes the units {' and '.join(sorted(stated))}")
    return table, "".join(stated)


def _is_unit(text: str) -> bool:
    return text.lower() in ("px", "pixel", "pixels") or microns(1, text) is not None


def _units(table: Table, dialect: Dialect, stated: str, choices: Choices) -> tuple[Units, float]:
    """With the factor that brings the table's numbers to them."""
    if dialect.units and not dialect.units_can_differ:
        return dialect.units, 1
    if _is_unit(stated):
        return ("um", factor) if (factor := microns(1, stated)) else ("px", 1)
    if units := choices.units or dialect.units:
        return units, 1
    message = f"{table.path}: does not say whether x and y are in pixels or in µm"
    raise MissingChoiceError(message, "units", ("px", "um"))


def _of_one_series(table: Table, choices: Choices, known: str | None) -> Table:
    """Rows of several time points, or of numbered images, must not all land on one image."""
    keys = [key for key in table.keys if key != known and column(_ANY_SERIES, [key])]
    for key in keys if choices.only != "all" else ():
        cells, images = table.text(key), table.image_names()
        is_varied = len(set(zip(images, cells, strict=True))) > len(set(images))
        if not (is_varied and all(map(str.isdecimal, cells))):
            continue
        values = tuple(sorted(set(cells), key=int))
        if choices.only not in values:
            heading = table.headings[table.keys.index(key)]
            cause = f"has rows for {len(values)} values of {heading}, and an image has only one"
            raise MissingChoiceError(f"{table.path}: {cause}", "only", (*values, "all"))
        return table.where([cell == choices.only for cell in cells])
    return table


def _depths(
    table: Table,
    dialect: Dialect,
    key: str | None,
    zs: list[float | None],
    units: Units,
    choices: Choices,
    file: LabelFile,
) -> tuple[ZUnits, list[float | None]]:
    """In µm, or as planes from 0."""
    if key is None or (dialect.zero_means_flat and not any(zs)):
        return "plane", [None] * len(zs)
    if column(dialect.depth, [key]) and units == "um":
        return "um", zs
    if column(f"{dialect.plane} {dialect.depth}", [key]) and not (dialect is FIJI and 0 in zs):
        first = dialect.first_plane or 0
    elif _z_units(table, key, zs, units, choices) == "um":
        return "um", zs
    else:
        first = _first_plane(table, key, zs, choices, file)
    if first == 1 and 0 in zs:
        raise table.error(table.lines[zs.index(0)], f"{key} is 0, so it cannot count from 1")
    return "plane", [None if plane is None else plane - first for plane in zs]


def _is_array_order(table: Table, choices: Choices) -> bool:
    return choices.trusts_zyx and [key for key in table.keys if key in ("z", "y", "x")] == [*"zyx"]


def _z_units(
    table: Table, key: str, zs: list[float | None], units: Units, choices: Choices
) -> ZUnits:
    """Beside x and y in µm, people write a plain z in µm or as a plane number."""
    if not column(wordy("z"), [key]):
        return "um" if key.endswith("_um") else "plane"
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


def _first_plane(
    table: Table, key: str, planes: list[float | None], choices: Choices, file: LabelFile
) -> int:
    if key.endswith("_px"):
        return 0
    if choices.first_plane is not None:
        return choices.first_plane
    if 0 in planes or not any(planes):
        return 0
    if key == "z" and _is_array_order(table, choices):
        file.notes.append("The columns z, y, x were read as an array's, with z from 0.")
        return 0
    raise ask_first_plane(table.path, key)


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
