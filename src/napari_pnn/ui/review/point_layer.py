"""The adapter between the store and an ordinary points layer.

The layer is only a view. What napari's tools do to it is turned into an edit of the study, and
the layer is then drawn again from the study, all before Qt next paints. Which row is which point
is kept here, because napari copies and truncates a layer's features as rows come and go.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Signal

from napari_pnn.study.records import Image, Kind, Point, Position, as_position
from napari_pnn.ui.review import point_rows, point_style
from napari_pnn.ui.review.ring import Ring
from napari_pnn.ui.shell import keys, recent
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.points import review

_NAME_AND_SIZE_UM = {Kind.SPINES: ("spines", 1.5), Kind.FIELDS: ("nets", 4.0)}
_PASTE_OFFSET_UM = 1.0


class PointLayer(QObject):
    drawn = Signal()
    selection_changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        workspace, image_layer = main_window.workspace, main_window.image
        super().__init__(workspace)
        for signal in (self.drawn, self.selection_changed):
            signal.connect(main_window.marks_changed)
        self.layer: layers.Points | None = None
        self.threshold = 0.0
        self.shows_rejected = recent.chosen("show rejected", False)
        self._workspace = workspace
        self._image_layer = image_layer
        self._viewer = workspace.viewer
        self._stored = self._drawn = point_rows.rows_of([])
        self._drawing = False
        self._dragging = False
        self._mode: dict[Kind, str] = {Kind.SPINES: "pan_zoom", Kind.FIELDS: "add"}
        self._copied: list[Position] = []
        self._ring: Ring | None = None
        self._ringed_id = 0
        image_layer.replaced.connect(self._replace)
        workspace.changed.connect(self._reload)
        workspace.points_changed.connect(self._update)
        self._viewer.dims.events.point.connect(self._deselect_unseen)
        for event in (self._viewer.dims.events.order, self._viewer.dims.events.ndisplay):
            event.connect(self._draw_ring)

    @property
    def stored(self) -> list[Point]:
        """All points of the current image."""
        return self._stored["point"].tolist()

    @property
    def rows(self) -> list[Point]:
        """The points that are drawn, in the layer's order."""
        return self._drawn["point"].tolist()

    @property
    def noted(self) -> list[Point]:
        """Those with a tag, or a reason for being excluded."""
        return self._stored["point"][self._stored["is_noted"]].tolist()

    def counts(self) -> dict[point_style.Look, int]:
        """How many points have each look: the undecided that are drawn, and all the rejected."""
        rows = point_rows.shown(self._stored, self.threshold, with_rejected=True)
        numbers = np.bincount(rows["look"], minlength=len(point_style.LOOKS))
        return dict(zip(point_style.LOOKS, numbers.tolist(), strict=True))

    @property
    def selected(self) -> list[Point]:
        rows = sorted(self.layer.selected_data) if self.layer is not None else []
        return [self._drawn["point"][row] for row in rows if row < len(self._drawn)]

    @property
    def chosen(self) -> list[Point]:
        """What a key acts on. The ringed point stays so while the user looks at other planes."""
        return self.selected or self._ringed()

    def select(self, points: Sequence[Point], *, ringed: bool = False) -> None:
        self._ringed_id = points[0].id if ringed else 0
        self._select(points)
        self._draw_ring()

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
        recent.choose("show rejected", shown)
        self._draw()

    def _replace(self) -> None:
        old, self.layer, self._dragging = self.layer, None, False
        self._ring, self._ringed_id = None, 0
        self._drawn = point_rows.rows_of([])
        if old is not None:
            old.events.data.disconnect(self._on_data)
            if old in self._viewer.layers:
                self._viewer.layers.remove(old)
        study, image = self._workspace.study, self._workspace.image
        if study and image and self._image_layer.layer is not None and study.kind in self._mode:
            self.layer = self._new_layer(study.kind, image)
            self._ring = Ring(self._viewer, self.layer)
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
        self._stored = point_rows.rows_of(study.points(image) if study and image else [])
        self.threshold = study.settings.threshold if study else 0.0
        self._draw()

    def _update(self) -> None:
        study, image, ids = (
            self._workspace.study,
            self._workspace.image,
            self._workspace.touched_points,
        )
        if study and image:
            here = [point for point in study.points_with_ids(ids) if point.image_id == image.id]
            self._stored = point_rows.updated(self._stored, ids, here)
            self._draw()

    def _draw(self) -> None:
        if self._dragging:
            return  # Rows must stay put under a drag. Its end is an edit, which comes back here.
        if (layer := self.layer) is not None:
            selected, before = self.selected, self._drawn["id"]
            self._drawn = point_rows.shown(self._stored, self.threshold, self.shows_rejected)
            with self._quietly():
                if selected and not np.array_equal(before, self._drawn["id"]):
                    layer.selected_data = set()
                point_rows.fill(layer, self._drawn)
                self._select(selected)
                self._draw_ring()
        self.drawn.emit()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """What happens to the layer in here is not the user's doing."""
        self._drawing = True
        try:
            yield
        finally:
            self._drawing = False

    def _select(self, points: Sequence[Point]) -> None:
        if self.layer is not None:
            chosen = np.isin(self._drawn["id"], [point.id for point in points])
            if (rows := set(np.flatnonzero(chosen).tolist())) != set(self.layer.selected_data):
                self.layer.selected_data = rows

    def _ringed(self) -> list[Point]:
        return self._drawn["point"][self._drawn["id"] == self._ringed_id].tolist()

    def _draw_ring(self) -> None:
        if self._ring and self.layer in self._viewer.layers:
            self._ring.show_at(next((point.position for point in self._ringed()), None))

    def _on_data(self, event: Any) -> None:
        image, action = self._workspace.image, str(event.action)
        if self._drawing or self.layer is None or image is None:
            return
        self._dragging = action == "changing"
        if action not in ("added", "changed", "removed"):
            return
        data = self.layer.data
        if action == "removed" and len(data):
            edit: dict[str, Any] = {
                "delete": self._drawn["point"][list(event.data_indices)].tolist()
            }
        else:
            edit = point_rows.difference(self._drawn, data)
        if len(data) != len(self._drawn) and self.layer.selected_data:
            with self._quietly():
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
            if self.chosen != self._ringed():
                self._ringed_id = 0
                self._draw_ring()
            self.selection_changed.emit()

    def _deselect_unseen(self) -> None:
        """napari keeps a selection across planes, where Delete would hit what is out of sight."""
        if self.layer is not None and self.layer.ndim == 3 and self.layer.selected_data:
            plane = self._plane()
            self._select([point for point in self.selected if abs(point.z - plane) <= 0.5])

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
