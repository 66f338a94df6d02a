"""The adapter between the store and an ordinary points layer.

The layer is only a view. What napari's tools do to it is turned into an edit of the study, and
the layer is then drawn again from the study, all before Qt next paints. Which row is which point
is kept here, because napari copies and truncates a layer's features as rows come and go.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari import Viewer, layers
from qtpy.QtCore import QObject, QTimer, Signal
from vispy.scene.visuals import Line

from napari_pnn.study.records import Image, Kind, Point, Position, Role, as_position
from napari_pnn.ui.review import point_rows, point_style
from napari_pnn.ui.shell import internals, keys, recent
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.looking import brightest_on_line

NEARBY_PLANES, ALL_PLANES = "rescale_spherical", "all"
"""The layer's projection mode beside a single plane, and beside a projection of the stack."""

_PASTE_OFFSET_UM = 1.0
_LINE_PX, _SMALLEST_MARK_PX, _TICK_PX = 1.2, 6, 14
_AFTER_ZOOM_MS = 40


class PointLayer(QObject):
    """It holds the points of one role at a time."""

    drawn = Signal()
    selection_changed = Signal()
    role_changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        workspace, image_layer = main_window.workspace, main_window.image
        super().__init__(workspace)
        for signal in (self.drawn, self.selection_changed):
            signal.connect(main_window.marks_changed)
        self.threshold = 0.0
        self.shows_rejected = recent.chosen("show rejected", False)
        self._workspace = workspace
        self._image_layer = image_layer
        self._viewer = viewer = workspace.viewer
        self._own: OwnLayer[layers.Points] = OwnLayer(viewer)
        self._role = Role.PRIMARY
        self._stored = self._drawn = point_rows.rows_of([])
        self._drawing = False
        self._dragging = False
        self._mode: dict[Kind, str] = {Kind.SPINES: "pan_zoom", Kind.FIELDS: "add"}
        self._copied: list[Position] = []
        self._ticks: _Ticks | None = None
        self._current_id = 0
        after_zoom = QTimer(self, singleShot=True, interval=_AFTER_ZOOM_MS, timeout=self._fit_zoom)
        self._after_zoom = after_zoom
        image_layer.replaced.connect(self._replace)
        workspace.changed.connect(self._reload)
        workspace.points_changed.connect(self._update)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        viewer.dims.events.point.connect(self._deselect_unseen)
        for event in (viewer.dims.events.order, viewer.dims.events.ndisplay):
            event.connect(self._draw_ticks)

    @property
    def layer(self) -> layers.Points | None:
        return self._own.layer

    @property
    def role(self) -> Role:
        image = self._workspace.image
        return self._role if image and self._role in image.roles else Role.PRIMARY

    @property
    def subject(self) -> point_style.Subject:
        study = self._workspace.study
        return point_style.subject_of(study.kind if study else Kind.FIELDS, self.role)

    @property
    def stored(self) -> list[Point]:
        """All points of the current image."""
        return self._stored["point"].tolist()

    @property
    def rows(self) -> list[Point]:
        """The points that are drawn, in the layer's order."""
        return self._drawn["point"].tolist()

    @property
    def on_screen(self) -> list[Point]:
        if self.layer is None:
            return []
        return self._drawn["point"][internals.rows_on_screen(self._viewer, self.layer)].tolist()

    @property
    def noted(self) -> list[Point]:
        """Those with a tag, or a reason for being excluded."""
        rows = self._stored
        return rows["point"][rows["is_tagged"] | rows["is_excluded"]].tolist()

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
        """What a key acts on. The current point stays so while the user looks at other planes."""
        return self.selected or self._current()

    def select(self, points: Sequence[Point], *, as_current: bool = False) -> None:
        """Four ticks point at the current one, on every plane."""
        self._current_id = points[0].id if as_current else 0
        with self._quietly():
            self._select(points)
        self._draw_ticks()
        self.selection_changed.emit()

    def activate(self, mode: str | None = None) -> None:
        """Point the mouse and the keys at this layer, bringing it back if it was deleted."""
        self._image_layer.restore()
        if self.layer is None:
            self._replace()
        if self.layer is not None:
            self.layer.visible = True
            self._viewer.layers.selection.active = self.layer
            self.layer.mode = mode or self.layer.mode

    def set_role(self, role: Role) -> None:
        if role != self._role:
            self._role = role
            self._replace()
            self.role_changed.emit()

    def preview_threshold(self, threshold: float) -> None:
        self.threshold = threshold
        self._draw()

    def show_rejected(self, shown: bool) -> None:
        self.shows_rejected = shown
        recent.choose("show rejected", shown)
        self._draw()

    def _replace(self) -> None:
        self._dragging, self._ticks, self._current_id = False, None, 0
        self._drawn = point_rows.rows_of([])
        if self.layer is not None:
            self.layer.events.data.disconnect(self._on_data)
            self._own.remove()
        study, image = self._workspace.study, self._workspace.image
        if study and image and self._image_layer.layer is not None and study.kind in self._mode:
            layer = self._own.ensure(lambda: self._new_layer(study.kind, image), activate=True)
            layer.mode = self._mode[study.kind]
            self._ticks = _Ticks(self._viewer, layer, self.subject.radius_um)
            self._reload()

    def _new_layer(self, kind: Kind, image: Image) -> layers.Points:
        where = placement(image)
        size, border_width = self._mark_sizes(image.pixel_um)
        layer = layers.Points(
            ndim=len(where["scale"]),
            name=f"{self.subject.noun}s",
            size=size,
            face_color="transparent",
            border_color=point_style.ACCEPTED.colour,
            border_width_is_relative=False,
            border_width=border_width,
            projection_mode=NEARBY_PLANES,
            **where,
        )
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(lambda _: self._on_mode(kind, layer))
        layer.selected_data.events.items_changed.connect(self._on_selection)
        # napari's own paste fails on stacks, and on planes tells nobody.
        keys.bind(layer, keys.Key.COPY, self._copy)
        keys.bind(layer, keys.Key.PASTE, self._paste)
        return layer

    def _mark_sizes(self, pixel_um: float) -> tuple[float, float]:
        """The width of a mark and of its line in the image's pixels, at the present zoom."""
        screen_px_um = 1 / self._viewer.scene.camera.zoom
        width_um = max(self.subject.mark_um, _SMALLEST_MARK_PX * screen_px_um)
        return width_um / pixel_um, _LINE_PX * screen_px_um / pixel_um

    def _on_zoom(self) -> None:
        if not self._after_zoom.isActive():
            self._after_zoom.start()

    def _fit_zoom(self) -> None:
        """napari's lines grow with the zoom, and would soon cover what they mark."""
        if (layer := self.layer) is not None:
            size, border_width = self._mark_sizes(layer.scale[-1])
            with internals.redrawing_once(layer):
                layer.size[:], layer.border_width[:] = size, border_width
                layer.current_size, layer.current_border_width = size, border_width
            self._draw_ticks()

    def _reload(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        self._stored = point_rows.rows_of(study.points(image, self.role) if study and image else [])
        self.threshold = study.rule(self.role).threshold if study else 0.0
        self._draw()

    def _update(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        if study and image:
            ids, own = self._workspace.touched_points, (image.id, self.role)
            here = [p for p in study.points_with_ids(ids) if (p.image_id, p.role) == own]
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
                self._draw_ticks()
        self.drawn.emit()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """What happens to the layer in here is not the user's doing."""
        before, self._drawing = self._drawing, True
        try:
            yield
        finally:
            self._drawing = before

    def _select(self, points: Sequence[Point]) -> None:
        if self.layer is not None:
            chosen = np.isin(self._drawn["id"], [point.id for point in points])
            if (rows := set(np.flatnonzero(chosen).tolist())) != set(self.layer.selected_data):
                self.layer.selected_data = rows

    def _current(self) -> list[Point]:
        return self._drawn["point"][self._drawn["id"] == self._current_id].tolist()

    def _draw_ticks(self) -> None:
        if self._ticks and self.layer is not None:
            self._ticks.point_at(next((point.position for point in self._current()), None))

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
        if action == "added" and self.layer.mode == "add":
            edit["add"] = [self._at_depth(self.layer, image, at) for at in edit["add"]]
        if len(data) != len(self._drawn) and self.layer.selected_data:
            with self._quietly():
                self.layer.selected_data = set()  # it counts rows that are no longer ours
        self._revise(image, **edit)

    def _at_depth(self, layer: layers.Points, image: Image, clicked: Position) -> Position:
        """A click in 3-D or on a projection gives only a line of sight. What shows there is the
        brightest thing on that line."""
        stack = self._image_layer.stack
        if layer.ndim < 3 or stack is None:
            return clicked
        dims, line = self._viewer.dims, np.zeros(self._viewer.dims.ndim)
        if dims.ndisplay == 3:
            line[list(dims.displayed)] = self._viewer.scene.camera.view_direction
        elif layer.projection_mode == ALL_PLANES:
            line[dims.ndim - 3] = 1
        else:
            return clicked
        size_um = 0.3 * self.subject.radius_um
        return brightest_on_line(stack, image.voxel_um, clicked, line[-3:], size_um)

    def _revise(self, image: Image, **edit: Any) -> None:
        if "add" in edit:
            edit["add"] = [(round(z), y, x) for z, y, x in edit["add"]]
        added: list[Point] = []
        with self._workspace.editing(only_points=True) as study:
            added = review.revise(study, image, role=self.role, **edit)
        if added:
            self.select(added)

    def _on_mode(self, kind: Kind, layer: layers.Points) -> None:
        if layer.mode == "transform":
            layer.mode = "pan_zoom"  # it would slide all points off their image
        self._mode[kind] = layer.mode

    def _on_selection(self, *_: object) -> None:
        if not self._drawing:
            if self.chosen != self._current():
                self._current_id = 0
                self._draw_ticks()
            self.selection_changed.emit()

    def _deselect_unseen(self) -> None:
        """napari keeps a selection across planes, where Delete would hit what is out of sight."""
        layer, dims = self.layer, self._viewer.dims
        if layer is not None and layer.selected_data and layer.projection_mode != ALL_PLANES:
            here = np.rint(layer.world_to_data(dims.point))
            hidden = [n - dims.ndim for n in dims.not_displayed if dims.ndim - n <= layer.ndim]
            self._select(
                [
                    point
                    for point in self.selected
                    if all(abs(point.position[axis] - here[axis]) <= 0.5 for axis in hidden)
                ]
            )

    def _copy(self) -> None:
        self._copied = [point.position for point in self.selected]

    def _paste(self) -> None:
        if (image := self._workspace.image) and self.layer is not None:
            plane = image.plane_at(
                as_position(self.layer.world_to_data(self._viewer.dims.point))[0]
            )
            places: list[Position] = [(plane, y, x) for _, y, x in self._copied]
            taken = {point.position for point in self.rows}
            # A copy exactly on its original would be counted but never seen.
            while taken.intersection(places):
                places = [(z, y, x + _PASTE_OFFSET_UM / image.pixel_um) for z, y, x in places]
            self._revise(image, add=places)


class _Ticks:
    """Four short lines that point at the current point from outside, on every plane. As a layer
    of their own they would crowd the layer list, and slow every step to the next image."""

    def __init__(self, viewer: Viewer, layer: layers.Points, radius_um: float) -> None:
        self._viewer, self._layer, self._radius_um = viewer, layer, radius_um
        parent = internals.visual(viewer, layer)
        self._lines = Line(connect="segments", color="white", width=2, parent=parent)
        self._lines.set_gl_state("translucent", depth_test=False)
        self._lines.visible = False

    def point_at(self, position: Position | None) -> None:
        self._lines.visible = position is not None
        if position is not None:
            dims, axes = self._viewer.dims, self._layer.ndim
            shown, others = list(dims.displayed)[::-1], np.ones(dims.ndim - axes)
            place = np.r_[others - 1, position[-axes:]][shown]
            ways = (np.eye(len(shown)) / np.r_[others, self._layer.scale][shown])[:2]
            screen_px_um = 1 / self._viewer.scene.camera.zoom
            near = max(self._radius_um, _SMALLEST_MARK_PX * screen_px_um)
            ends = near, near + _TICK_PX * screen_px_um
            corners = np.zeros((8, 3))  # vispy cannot change between two columns and three
            corners[:, : len(shown)] = [place + way * um for way in (*ways, *-ways) for um in ends]
            self._lines.set_data(corners)
