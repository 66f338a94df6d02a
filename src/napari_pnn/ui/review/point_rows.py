"""An image's points as arrays, so that redrawing thousands of them takes no Python loop."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color

from napari_pnn.study.records import Point, as_position
from napari_pnn.ui.review.point_style import LOOKS, REJECTED, UNDECIDED, look_of
from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.internals import Symbol

_FEATURES = [("id", int), ("origin", object), ("status", object), ("score", float), ("tag", object)]
_ROW = np.dtype(
    [
        *[("point", object), ("zyx", float, 3), ("look", int)],
        *[("is_tagged", bool), ("is_excluded", bool), *_FEATURES],
    ]
)
_SYMBOLS = np.array([Symbol(look.symbol) for look in LOOKS], object)
_COLOURS = transform_color([look.colour for look in LOOKS])


def rows_of(points: Sequence[Point]) -> np.ndarray:
    return np.array(list(map(_row_of, points)), _ROW)


def _row_of(p: Point) -> tuple[object, ...]:
    look, notes = LOOKS.index(look_of(p)), (bool(p.tag), bool(p.excluded))
    return p, p.position, look, *notes, p.id, p.origin, p.status, p.score, p.tag


def updated(rows: np.ndarray, ids: Collection[int], points: Sequence[Point]) -> np.ndarray:
    """The rows with those of `ids` replaced by `points`, which lack the ones that were deleted."""
    rows = np.concatenate([rows[~np.isin(rows["id"], list(ids))], rows_of(points)])
    return rows[np.argsort(rows["id"])]


def shown(rows: np.ndarray, threshold: float, with_rejected: bool) -> np.ndarray:
    fails = (rows["score"] < threshold) | rows["is_excluded"]
    near_miss = (rows["look"] == LOOKS.index(UNDECIDED)) & fails
    hidden = (rows["look"] == LOOKS.index(REJECTED)) & (not with_rejected)
    return rows[~(near_miss | hidden)]


def _features(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(rows[name], dtype=kind) for name, kind in _FEATURES})


def fill(layer: layers.Points, rows: np.ndarray) -> None:
    data, colours = rows["zyx"][:, -layer.ndim :], _COLOURS[rows["look"]]
    is_in_place = np.array_equal(layer.data, data)
    if is_in_place and np.array_equal(layer.border_color, colours):
        layer.features = _features(rows)  # napari's own tool has drawn the rest
        return
    with internals.redrawing_once(layer):
        if not is_in_place:
            layer.data = data.copy()
        layer.features = _features(rows)
        if len(rows):
            layer.symbol[:] = _SYMBOLS[rows["look"]]
            layer.border_color[:] = colours


def difference(rows: np.ndarray, data: np.ndarray) -> dict[str, Any]:
    """The arguments of `review.revise` that turn the drawn rows into a layer's data."""
    both = min(len(rows), len(data))
    stayed = np.flatnonzero((rows["zyx"][:both, -data.shape[1] :] == data[:both]).all(axis=1))
    unclaimed = defaultdict(list)
    for row in np.delete(np.arange(len(rows)), stayed).tolist():
        unclaimed[rows["point"][row].position].append(row)
    new = {}
    for row in np.delete(np.arange(len(data)), stayed).tolist():
        position = as_position(data[row].tolist())
        if unclaimed[position]:
            unclaimed[position].pop()  # the same point, in another row
        else:
            new[row] = position
    gone = sorted(row for twins in unclaimed.values() for row in twins)
    if gone == list(new):
        return {"move": {rows["point"][row]: position for row, position in new.items()}}
    return {"add": list(new.values()), "delete": rows["point"][gone].tolist()}
