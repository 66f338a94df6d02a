"""The adapter between the store and an ordinary points layer.

The layer is only a view. What napari's tools do to it is turned into an edit of the study, and
the layer is then drawn again from the study, all before Qt next paints. Which row is which point
is kept here, because napari copies and truncates a layer's features as rows come and go.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, Signal

from napari_pnn.study.records import Image, Kind, Point, Position, Status, as_position
from napari_pnn.ui import keys, point_style
from napari_pnn.ui.image_layer import ImageLayer, placement
from napari_pnn.ui.workspace import Workspace
from napari_pnn.workflows import review

_NAME_AND_SIZE_UM = {Kind.SPINES: ("spines", 1.5), Kind.FIELDS: ("nets", 4.0)}
_PASTE_OFFSET_UM = 1.0
_FEATURES = ("id", "origin", "status", "score")


class PointLayer(QObject):
    drawn = Signal()
    selection_changed = Signal()

    def __init__(self, workspace: Workspace, image_layer: ImageLayer) -> None:
        super().__init__(workspace)
        self.layer: layers.Points | None = None
        self.stored: list[Point] = []
        self.rows: list[Point] = []
        self.threshold = 0.0
        self.shows_rejected = False
        self._workspace = workspace
        self._image_layer = image_layer
        self._viewer = workspace.viewer
        self._drawing = False
        self._dragging = False
        self._mode: dict[Kind, str] = {Kind.SPINES: "pan_zoom", Kind.FIELDS: "add"}
        self._copied: list[Position] = []
        image_layer.replaced.connect(self._replace)
        workspace.changed.connect(self._reload)
        workspace.points_changed.connect(self._reload)
        self._viewer.dims.events.point.connect(self._deselect_unseen)

    @property
    def selected(self) -> list[Point]:
        rows = sorted(self.layer.selected_data) if self.layer is not None else []
        return [self.rows[row] for row in rows if row < len(self.rows)]

    def select(self, points: Sequence[Point]) -> None:
        if self.layer is not None:
            ids = {point.id for point in points}
            self.layer.selected_data = {n for n, point in enumerate(self.rows) if point.id in ids}

    def activate(self, mode: str | None = None) -> None:
        """Point the mouse and the keys at this layer, bringing it back if it was deleted."""
        self._image_layer.restore()
        if self.layer is not None and self.layer not in self._viewer.layers:
            self._replace()
        if self.layer is not None:
            self.layer.visible = True
            self._viewer.layers.selection.active = self.layer
            self.layer.mode = mode or self.layer.mode

    def preview_threshold(self, threshold: float) -> None:
        self.threshold = threshold
        self._draw()

    def show_rejected(self, shown: bool) -> None:
        self.shows_rejected = shown
        self._draw()

    def _replace(self) -> None:
        old, self.layer, self.rows, self._dragging = self.layer, None, [], False
        if old is not None:
            old.events.data.disconnect(self._on_data)
            if old in self._viewer.layers:
                self._viewer.layers.remove(old)
        study, image = self._workspace.study, self._workspace.image
        if study and image and self._image_layer.layer is not None and study.kind in self._mode:
            self.layer = self._new_layer(study.kind, image)
            self._reload()

    def _new_layer(self, kind: Kind, image: Image) -> layers.Points:
        name, size_um = _NAME_AND_SIZE_UM[kind]
        where = placement(image)
        layer = self._viewer.add_points(
            ndim=len(where["scale"]),
            name=name,
            size=size_um / image.pixel_um,
            face_color="transparent",
            border_color=point_style.ACCEPTED.colour,
            border_width=0.1,
            projection_mode="rescale_linear",
            canvas_size_limits=(4, 200),
            **where,
        )
        layer.mode = self._mode[kind]
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(lambda _: self._on_mode(kind, layer))
        layer.selected_data.events.items_changed.connect(self._on_selection)
        # napari's own paste fails on stacks, and on planes tells nobody.
        keys.bind(layer, keys.Key.COPY, self._copy)
        keys.bind(layer, keys.Key.PASTE, self._paste)
        return layer

    def _reload(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        # Rows must stay put under a drag. Its end is an edit, which comes back here.
        if not self._dragging:
            self.stored = study.points(image) if study and image else []
            self.threshold = study.settings.threshold if study else 0.0
            self._draw()

    def _draw(self) -> None:
        if (layer := self.layer) is not None:
            selected = self.selected
            self.rows = [point for point in self.stored if self._is_shown(point)]
            self._drawing = True
            try:
                layer.selected_data = set()
                _fill(layer, self.rows)
                self.select(selected)
            finally:
                self._drawing = False
        self.drawn.emit()

    def _is_shown(self, point: Point) -> bool:
        if point.status == Status.PROPOSED:
            return point.is_undecided(self.threshold)
        return point.status == Status.ACCEPTED or self.shows_rejected

    def _on_data(self, event: Any) -> None:
        image, action = self._workspace.image, str(event.action)
        if self._drawing or self.layer is None or image is None:
            return
        self._dragging = action == "changing"
        if action not in ("added", "changed", "removed"):
            return
        positions = [as_position(row) for row in self.layer.data.tolist()]
        if action == "removed" and positions:
            gone = set(event.data_indices)
            edit: dict[str, Any] = {"delete": [p for n, p in enumerate(self.rows) if n in gone]}
        else:
            edit = _difference(self.rows, positions)
        if len(positions) != len(self.rows):
            self.layer.selected_data = set()  # it counts rows that are no longer ours
        self._revise(image, **edit)

    def _revise(self, image: Image, **edit: Any) -> None:
        if "add" in edit:
            edit["add"] = [(image.plane_at(z), y, x) for z, y, x in edit["add"]]
        added: list[Point] = []
        with self._workspace.editing(only_points=True) as study:
            added = review.revise(study, image, **edit)
        if added:
            self.select(added)

    def _on_mode(self, kind: Kind, layer: layers.Points) -> None:
        if layer.mode == "transform":
            layer.mode = "pan_zoom"  # it would slide all points off their image
        self._mode[kind] = layer.mode

    def _on_selection(self, *_: object) -> None:
        if not self._drawing:
            self.selection_changed.emit()

    def _deselect_unseen(self) -> None:
        """napari keeps a selection across planes, where Delete would hit what is out of sight."""
        if self.layer is not None and self.layer.ndim == 3 and self.layer.selected_data:
            plane = self._plane()
            self.select([point for point in self.selected if abs(point.z - plane) <= 0.5])

    def _plane(self) -> float:
        assert self.layer is not None
        return round(as_position(self.layer.world_to_data(self._viewer.dims.point))[0])

    def _copy(self) -> None:
        self._copied = [point.position for point in self.selected]

    def _paste(self) -> None:
        if image := self._workspace.image:
            plane, taken = self._plane(), {point.position for point in self.rows}
            places = [(plane, y, x) for _, y, x in self._copied]
            # A copy exactly on its original would be counted but never seen.
            while taken.intersection(places):
                places = [(z, y, x + _PASTE_OFFSET_UM / image.pixel_um) for z, y, x in places]
            self._revise(image, add=places)


def _difference(rows: Sequence[Point], positions: Sequence[Position]) -> dict[str, Any]:
    """The edit that turns the drawn points into these positions."""
    unclaimed = defaultdict(list)
    for row, point in enumerate(rows):
        unclaimed[point.position].append(row)
    # Rows that stayed in place go first, so that coincident points are not mistaken for each other.
    order = sorted(enumerate(positions), key=lambda pair: pair[0] not in unclaimed.get(pair[1], ()))
    new = {}
    for row, position in order:
        if twins := unclaimed.get(position):
            twins.remove(row if row in twins else twins[0])
        else:
            new[row] = position
    gone = {row for twins in unclaimed.values() for row in twins}
    if gone == set(new):
        return {"move": {rows[row]: position for row, position in new.items()}}
    return {"add": list(new.values()), "delete": [rows[row] for row in sorted(gone)]}


def _fill(layer: layers.Points, points: Sequence[Point]) -> None:
    layer.data = np.array([point.position for point in points]).reshape(-1, 3)[:, -layer.ndim :]
    layer.features = pd.DataFrame({f: [getattr(point, f) for point in points] for f in _FEATURES})
    if points:
        looks = [point_style.LOOKS.index(point_style.look_of(point)) for point in points]
        layer.symbol = np.array([look.symbol for look in point_style.LOOKS])[looks]
        layer.border_color = transform_color([look.colour for look in point_style.LOOKS])[looks]
