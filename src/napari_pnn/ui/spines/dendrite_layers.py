"""The numbered dendrites on the image, and the waypoints that the mouse adds, drags and deletes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, QTimer

from napari_pnn.spines.centrelines import Centreline
from napari_pnn.study.records import Image, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.workflows.spines.layout import Layout

_CURRENT, _COMPLETE, _TO_DO, _SOMA = "#F0E442", "#009E73", "#CC79A7", "#56B4E9"
_LINE_PX, _AFTER_ZOOM_MS = 1.5, 80
_WAYPOINT_UM, _SOMA_UM = 0.9, 12.0
_NUMBER_ASIDE_UM = 3.5  # from the centreline, to be clear of the spines
_EVERY = 5  # of a centreline's points, which lie closer than a screen can show


class DendriteLayers(QObject):
    """Near the plane in view a line is bold and, while it is edited, tied to its spines.

    Seen from above, a faint line, its number and its waypoints show on every plane. These have no
    depth, so they are left out of side views and of the 3-D view.
    """

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._main_window = main_window
        self._viewer = viewer = main_window.viewer
        self._editor = main_window.part(DendriteEditor)
        self._lines, self._near = (OwnLayer[layers.Vectors](viewer) for _ in range(2))
        self._numbers, self._waypoints = (OwnLayer[layers.Points](viewer) for _ in range(2))
        self._drawn: tuple[object, ...] = ()
        self._is_editing = self._is_dragging = False
        self._wanted_mode = ""
        # napari's tools go on using the layer after they announce a change.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._draw)
        main_window.image.replaced.connect(self._remove)
        for signal in (
            main_window.image.replaced,
            main_window.part(PointLayer).drawn,
            main_window.part(Stage).changed,
            self._editor.changed,
        ):
            signal.connect(self._soon.start)
        for event in (viewer.dims.events.order, viewer.dims.events.ndisplay):
            event.connect(self._on_turn)
        self._after_zoom = QTimer(
            self, singleShot=True, interval=_AFTER_ZOOM_MS, timeout=self._fit_zoom
        )
        viewer.scene.camera.events.zoom.connect(self._on_zoom)

    @property
    def takes_clicks(self) -> bool:
        layer = self._waypoints.layer
        return layer is not None and layer.mode == "add" and layer in self._viewer.layers.selection

    def set_editing(self, is_editing: bool) -> None:
        """Whether there are waypoints to click on."""
        self._is_editing = is_editing
        self._draw()

    def activate(self, mode: str) -> None:
        """Point the mouse at the waypoints, now or once the image has loaded."""
        self._wanted_mode, dims = mode, self._viewer.dims
        if not self._is_from_above():
            dims.ndisplay, dims.order = 2, tuple(range(dims.ndim))
        self._main_window.image.restore()
        self._draw()

    def _is_from_above(self) -> bool:
        dims = self._viewer.dims
        return set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}

    def _on_turn(self) -> None:
        self._soon.start()

    def _on_zoom(self) -> None:
        self._after_zoom.start()

    def _fit_zoom(self) -> None:
        """napari's lines grow with the zoom, and would soon cover the shaft."""
        for layer in (self._lines.layer, self._near.layer):
            if layer is not None:
                width = _LINE_PX / self._viewer.scene.camera.zoom / layer.scale[-1]
                if layer.edge_width != width:
                    layer.edge_width = width

    def _draw(self) -> None:
        layout, current = self._editor.layout, self._editor.current
        is_covered = self._main_window.part(Stage).content is not None
        if layout is None or self._main_window.image.layer is None or is_covered:
            self._remove()
            return
        image, is_flat = layout.image, self._is_from_above()
        colours = [
            _CURRENT if one is current else _COMPLETE if layout.is_complete(one) else _TO_DO
            for one in layout.dendrites
        ]
        steps = [_steps(line) / image.voxel_um for line in layout.centrelines]
        if not (is_flat and (steps or layout.somata)):
            self._lines.remove()
            self._numbers.remove()
        else:
            lines = self._lines.ensure(partial(_line_layer, "dendrites", _flat(image), 0.45))
            numbers = self._numbers.ensure(partial(_number_layer, image))
            state = layout, current, lines, numbers
            if list(map(id, state)) != list(map(id, self._drawn)):
                self._drawn = state
                _fill(lines, steps, colours)
                _number(numbers, layout, colours)
        if steps:
            near = self._near.ensure(partial(_line_layer, "dendrites here", image, 1.0))
            if self._is_editing:  # elsewhere they would lie on the necks that are being judged
                steps = [np.vstack(pair) for pair in zip(steps, self._ties(layout), strict=True)]
            _fill(near, steps, colours)
        else:
            self._near.remove()
        self._fit_zoom()
        if is_flat and self._is_editing:
            self._draw_waypoints(self._waypoints.ensure(partial(self._waypoint_layer, image)))
        else:
            self._waypoints.remove()

    def _draw_waypoints(self, layer: layers.Points) -> None:
        places = self._editor.waypoints[:, 1:]
        if not self._is_dragging and not np.array_equal(layer.data, places):
            with layer.events.data.blocker():
                layer.selected_data = set()
                layer.data = places
        if self._wanted_mode:
            self._viewer.layers.selection.active = layer
            layer.visible, layer.mode, self._wanted_mode = True, self._wanted_mode, ""

    def _ties(self, layout: Layout) -> list[np.ndarray]:
        """For each dendrite, a vector from each of its spines to where that sits on it."""
        rows = self._main_window.part(PointLayer).rows
        shown = [point for point in rows if point.status != Status.REJECTED]
        spines = np.reshape([point.position for point in shown], (-1, 3))
        where, ties = layout.assign_points(shown), []
        for number, line in enumerate(layout.centrelines):
            own = where.dendrite == number
            feet = line.points[where.foot[own]] / layout.image.voxel_um
            # They start clear of the head, which is what the reviewer is looking at.
            ties.append(np.stack([(spines[own] + feet) / 2, (feet - spines[own]) / 2], axis=1))
        return ties

    def _waypoint_layer(self, image: Image) -> layers.Points:
        layer = layers.Points(
            ndim=2,
            name="waypoints",
            symbol="square",
            size=_WAYPOINT_UM / image.pixel_um,
            face_color="transparent",
            border_color=_CURRENT,
            border_width=0.15,
            canvas_size_limits=(7, 14),
            **placement(_flat(image)),
        )
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(self._on_mode)
        return layer

    def _remove(self) -> None:
        self._drawn, self._is_dragging = (), False
        for each in (self._lines, self._numbers, self._near, self._waypoints):
            each.remove()

    def _on_mode(self, event: Any) -> None:
        if event.source.mode == "transform":
            event.source.mode = "pan_zoom"  # it would slide the waypoints off their image

    def _on_data(self, event: Any) -> None:
        action = str(event.action)
        self._is_dragging = action == "changing"
        if self._waypoints.layer is None or self._editor.layout is None:
            return
        places = self._waypoints.layer.data
        if action == "added":
            self._editor.click(*places[-1])
        elif action == "changed" and len(places) == len(self._editor.waypoints):
            self._editor.move_waypoints(places)
        elif action == "removed":
            self._editor.remove_waypoints(list(event.data_indices))
        self._soon.start()


def _flat(image: Image) -> Image:
    return replace(image, planes=1)


def _steps(line: Centreline) -> np.ndarray:
    """Vectors along it, but not where it runs along another one's trunk."""
    at = np.append(np.arange(0, len(line.points) - 1, _EVERY), len(line.points) - 1)
    path = line.points[at]
    return np.stack([path[:-1], np.diff(path, axis=0)], axis=1)[line.is_own[at[1:]]]


def _line_layer(name: str, image: Image, opacity: float) -> layers.Vectors:
    where = placement(image)
    layer = layers.Vectors(
        ndim=len(where["scale"]),
        name=name,
        opacity=opacity,
        vector_style="line",
        **where,
    )
    layer.editable = False
    return layer


def _number_layer(image: Image) -> layers.Points:
    layer = layers.Points(
        ndim=2,
        name="dendrite numbers",
        face_color="transparent",
        border_color=_SOMA,
        border_width=0.005,
        canvas_size_limits=(0, 10_000),
        **placement(_flat(image)),
    )
    layer.editable = False
    return layer


def _fill(layer: layers.Vectors, vectors: list[np.ndarray], colours: list[str]) -> None:
    layer.data = np.vstack([np.empty((0, 2, 3)), *vectors])[..., -layer.ndim :]
    if len(layer.data):
        layer.edge_color = np.repeat(transform_color(colours), list(map(len, vectors)), axis=0)


def _number(layer: layers.Points, layout: Layout, colours: list[str]) -> None:
    """A number beside each dendrite's middle, and a ring around each soma."""
    image, places = layout.image, []
    middle_um = np.array([image.height, image.width]) * image.voxel_um[1:] / 2
    for line in layout.centrelines:
        at = int(np.median(np.flatnonzero(line.is_own | ~line.is_own.any())))
        aside = line.directions[at, :0:-1] * (1, -1) * _NUMBER_ASIDE_UM
        inward = np.copysign(1, aside @ (middle_um - line.points[at, 1:]))
        places.append((line.points[at, 1:] + inward * aside) / image.voxel_um[1:])
    somata = [(soma.y, soma.x) for soma in layout.somata]
    layer.data = np.array([*places, *somata])
    layer.size = [0] * len(places) + [_SOMA_UM / image.pixel_um] * len(somata)
    layer.text = {
        "string": [str(one.number) for one in layout.dendrites] + ["soma"] * len(somata),
        "color": {"array": transform_color(colours + [_SOMA] * len(somata))},
        "size": 13,
    }
