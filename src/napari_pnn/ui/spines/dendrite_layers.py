"""The dendrites on the image, and the waypoints that the mouse adds, drags and deletes."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, QTimer

from napari_pnn.study.records import Image, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.workflows.spines.layout import Layout

_CURRENT, _COMPLETE, _TO_DO = "#F0E442", "#009E73", "#CC79A7"
_LINE_UM, _WAYPOINT_UM = 0.12, 0.9
_EVERY = 5  # of a centreline's points, which lie closer than a screen can show


class DendriteLayers(QObject):
    """Lines and waypoints show on every plane. Near the plane in view a line is bold, and tied to
    its spines."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.waypoints: layers.Points | None = None
        self._layers: list[layers.Layer] = []
        self._main_window = main_window
        self._viewer = main_window.viewer
        self._editor = main_window.part(DendriteEditor)
        self._drawn: tuple[Layout | None, object] = None, None
        self._is_dragging = False
        self._wanted_mode = ""
        # napari's tools go on using the layer after they announce a change.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._draw)
        main_window.image.replaced.connect(self._remove)
        for signal in (
            main_window.image.replaced,
            main_window.part(PointLayer).drawn,
            self._editor.changed,
        ):
            signal.connect(self._soon.start)

    def activate(self, mode: str) -> None:
        """Point the mouse at the waypoints, now or once the image has loaded."""
        self._wanted_mode = mode
        self._main_window.image.restore()
        self._draw()

    def _draw(self) -> None:
        layout, current = self._editor.layout, self._editor.current
        if layout is None or self._main_window.image.layer is None:
            self._remove()
            return
        if self.waypoints is None or any(one not in self._viewer.layers for one in self._layers):
            self._remove()
            self._add(layout.image)
        lines, near, waypoints = self._layers
        colours = [
            _CURRENT if one is current else _COMPLETE if layout.is_complete(one) else _TO_DO
            for one in layout.dendrites
        ]
        paths = [
            np.vstack([line.points[:-1:_EVERY], line.points[-1]]) / layout.image.voxel_um
            for line in layout.centrelines
        ]
        steps = [np.stack([path[:-1], np.diff(path, axis=0)], axis=1) for path in paths]
        if self._drawn[0] is not layout or self._drawn[1] is not current:
            self._drawn = layout, current
            _fill(lines, steps, colours)
        both = [np.vstack(pair) for pair in zip(steps, self._ties(layout), strict=True)]
        _fill(near, both, colours)
        places = self._editor.waypoints[:, 1:]
        if not self._is_dragging and not np.array_equal(waypoints.data, places):
            with waypoints.events.data.blocker():
                waypoints.selected_data = set()
                waypoints.data = places
        if self._wanted_mode:
            self._viewer.layers.selection.active = waypoints
            waypoints.visible, waypoints.mode, self._wanted_mode = True, self._wanted_mode, ""

    def _ties(self, layout: Layout) -> list[np.ndarray]:
        """For each dendrite, a vector from each of its spines to where that sits on it."""
        shown = [
            point
            for point in self._main_window.part(PointLayer).rows
            if point.status != Status.REJECTED
        ]
        spines = np.reshape([point.position for point in shown], (-1, 3))
        where, ties = layout.assign(spines), []
        for number, line in enumerate(layout.centrelines):
            own = where.dendrite == number
            feet = line.points[where.foot[own]] / layout.image.voxel_um
            # They start clear of the head, which is what the reviewer is looking at.
            ties.append(np.stack([(spines[own] + feet) / 2, (feet - spines[own]) / 2], axis=1))
        return ties

    def _add(self, image: Image) -> None:
        flat, active = placement(replace(image, planes=1)), self._viewer.layers.selection.active
        width = max(_LINE_UM / image.pixel_um, 1)
        self.waypoints = layers.Points(
            ndim=2,
            name="waypoints",
            symbol="square",
            size=_WAYPOINT_UM / image.pixel_um,
            face_color=_CURRENT,
            border_color="black",
            canvas_size_limits=(7, 14),
            **flat,
        )
        self.waypoints.events.data.connect(self._on_data)
        self.waypoints.events.mode.connect(self._keep_in_place)
        line = {"edge_width": width, "vector_style": "line"}
        deep = placement(image)
        self._layers = [
            layers.Vectors(ndim=2, name="dendrites", opacity=0.45, **line, **flat),
            layers.Vectors(ndim=len(deep["scale"]), name="dendrites here", **line, **deep),
            self.waypoints,
        ]
        for layer in self._layers:
            layer.editable = layer is self.waypoints
            self._viewer.add_layer(layer)
        self._viewer.layers.selection.active = active

    def _remove(self) -> None:
        gone, self._layers, self.waypoints = self._layers, [], None
        self._drawn, self._is_dragging = (None, None), False
        for layer in gone:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _keep_in_place(self) -> None:
        if self.waypoints is not None and self.waypoints.mode == "transform":
            self.waypoints.mode = "pan_zoom"

    def _on_data(self, event: Any) -> None:
        action = str(event.action)
        self._is_dragging = action == "changing"
        if self.waypoints is None or self._editor.layout is None:
            return
        places = self.waypoints.data
        if action == "added":
            self._editor.add_waypoint(*places[-1])
        elif action == "changed" and len(places) == len(self._editor.waypoints):
            self._editor.move_waypoints(places)
        elif action == "removed":
            self._editor.remove_waypoints(list(event.data_indices))
        self._soon.start()


def _fill(layer: layers.Vectors, vectors: list[np.ndarray], colours: list[str]) -> None:
    layer.data = np.vstack([np.empty((0, 2, 3)), *vectors])[..., -layer.ndim :]
    if vectors:
        layer.edge_color = np.repeat(transform_color(colours), list(map(len, vectors)), axis=0)
