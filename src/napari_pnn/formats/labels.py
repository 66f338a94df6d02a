"""Point labels from a table, with units and plane counting settled and never guessed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_pnn.errors import MissingChoiceError
from napari_pnn.formats.tables import IMAGE_KEYS, Table, read_table

Units = Literal["px", "um"]
ZUnits = Literal["plane", "um"]

# In order of preference. Plain y and x say nothing about their units.
_POSITION_KEYS: dict[tuple[str, str], Units | None] = {
    ("y_px", "x_px"): "px",
    ("y_um", "x_um"): "um",
    ("y", "x"): None,
}
_DEPTH_KEYS = ("z_px", "z_um", "slice", "plane", "z_slice", "z_plane", "z")
_STATUSES = ("proposed", "accepted", "rejected")
_ROW_NAME_KEYS = (*IMAGE_KEYS, "label", "id", "")
_SUMMARIES = {"total", "sum", "mean", "average", "sd", "min", "max"}


@dataclass(frozen=True, slots=True)
class Label:
    """A point. `row` is its line in the file, and a `z` in planes counts from 0."""

    row: int
    image: str | None
    z: float | None
    y: float
    x: float
    units: Units
    z_units: ZUnits
    score: float | None
    status: str | None


def read_labels(
    path: Path, *, units: Units | None = None, first_plane: int | None = None
) -> list[Label]:
    """Read every point of a table. The options apply only where its headings leave them open."""
    table = read_table(
        path,
        is_header=lambda keys: any(keys.issuperset(pair) for pair in _POSITION_KEYS),
        needs="y and x (or y_px and x_px, or y_um and x_um)",
    )
    _refuse_summaries(table)
    y_key, x_key = next(pair for pair in _POSITION_KEYS if set(pair) <= set(table.keys))
    z_key = table.find(*_DEPTH_KEYS)
    zs, ys, xs, scores = table.numbers(z_key, y_key, x_key, table.find("score"))
    xy_units = _POSITION_KEYS[y_key, x_key] or units
    if xy_units is None:
        raise _ask_units(path, "x and y are in pixels or in µm")
    if z_key == "z" and xy_units == "um":
        z_units = _plain_z_units(path, zs, units, first_plane)
    else:
        z_units = "um" if z_key == "z_um" else "plane"
    if z_units == "plane" and z_key not in (None, "z_px"):
        zs = _counted_from_zero(table, z_key, zs, first_plane)

    labels = []
    columns = (table.lines, table.image_names(), zs, ys, xs, scores, _statuses(table))
    for line, image, z, y, x, score, status in zip(*columns, strict=True):
        if y is None or x is None:
            raise table.error(line, f"{y_key if y is None else x_key} is missing")
        labels.append(Label(line, image or None, z, y, x, xy_units, z_units, score, status))
    return labels


def _refuse_summaries(table: Table) -> None:
    """A row of totals, or of Fiji's Summarize, has numbers that would pass for a point."""
    positions = [i for i, key in enumerate(table.keys) if key in _ROW_NAME_KEYS]
    for position in positions:
        for line, row in zip(table.lines, table.rows, strict=True):
            if row[position].lower() in _SUMMARIES:
                raise table.error(line, f"{row[position]!r} is a summary, not a point; delete it")


def _ask_units(path: Path, question: str) -> MissingChoiceError:
    return MissingChoiceError(f"{path}: does not say whether {question}", "units", ("px", "um"))


def _plain_z_units(
    path: Path, zs: list[float | None], units: Units | None, first_plane: int | None
) -> ZUnits:
    """Beside x and y in µm, people write z in µm or as a plane number."""
    if first_plane is not None and all(z is None or z.is_integer() for z in zs):
        return "plane"
    if units is None:
        raise _ask_units(path, "z is in planes (px) or in µm")
    return "um" if units == "um" else "plane"


def _counted_from_zero(
    table: Table, key: str | None, planes: list[float | None], first_plane: int | None
) -> list[float | None]:
    if first_plane is None:
        if key == "z" or 0 in planes or not any(planes):
            return planes
        message = f"{table.path}: does not say whether {key} counts from 0 or, as in Fiji, from 1"
        raise MissingChoiceError(message, "first_plane", ("0", "1"))
    if first_plane == 1 and 0 in planes:
        raise table.error(table.lines[planes.index(0)], f"{key} is 0, so it cannot count from 1")
    return [None if plane is None else plane - first_plane for plane in planes]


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
