"""The adapter between the store's polygons of one role and an ordinary shapes layer."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, QTimer

from napari_pnn.formats.regions import as_polygon
from napari_pnn.study.records import Image, Shape
from napari_pnn.study.store import Study
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.points import shapes

_LINE_PX = 2


class ShapeLayer(QObject):
    """Subclass it for a role, and get the instance from `MainWindow.part`."""

    role: ClassVar[str]
    name: ClassVar[str]
    colour: ClassVar[str]

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._own: OwnLayer[layers.Shapes] = OwnLayer(main_window.viewer)
        self.rows: list[Shape] = []
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._is_shown = False
        self._is_mid_gesture = False
        self._is_stale = False  # whether the layer may differ from `rows`
        # napari's drawing tools go on using the layer after they announce a change.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._draw)
        self._after_zoom = QTimer(self, singleShot=True, interval=100, timeout=self._fit_zoom)
        main_window.viewer.scene.camera.events.zoom.connect(self._on_zoom)
        main_window.image.replaced.connect(self._remove)
        for signal in (main_window.image.replaced, self._workspace.changed):
            signal.connect(self._soon.start)

    @property
    def layer(self) -> layers.Shapes | None:
        return self._own.layer

    @property
    def selected(self) -> list[Shape]:
        rows = sorted(self.layer.selected_data) if self.layer is not None else []
        return [self.rows[row] for row in rows if row < len(self.rows)]

    def set_shown(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._draw()

    def activate(self, mode: str = "add_polygon_lasso") -> None:
        self.set_shown(True)
        if self.layer is not None:
            self.layer.visible = True
            self._workspace.viewer.layers.selection.active = self.layer
            self.layer.mode = mode

    def shapes_on(self, image: Image) -> list[Shape]:
        assert self._workspace.study is not None
        return self._workspace.study.shapes(self.role, image)

    def new_shape(self, image: Image, outline: list[list[float]]) -> Shape:
        return Shape(image_id=image.id, role=self.role, outline=outline)

    def store(self, study: Study, after: list[Shape]) -> None:
        """Keep what the user has made of `rows`."""
        shapes.redraw(study, self.rows, after)

    def caption(self, shape: Shape) -> str:
        return ""

    def _line_width(self, pixel_um: float) -> float:
        return _LINE_PX / self._workspace.viewer.scene.camera.zoom / pixel_um

    def _on_zoom(self) -> None:
        self._after_zoom.start()

    def _fit_zoom(self) -> None:
        """napari's lines grow with the zoom, and would soon cover what they outline."""
        if (layer := self.layer) is not None and not self._is_mid_gesture:
            layer.edge_width = layer.current_edge_width = self._line_width(layer.scale[-1])
            layer.refresh()

    def _draw(self) -> None:
        image, viewer = self._workspace.image, self._workspace.viewer
        if not (self._is_shown and image) or self._main_window.image.layer is None:
            self._remove()
            return
        if self.layer is None:
            self._remove()
            # On the image layer the mouse has nothing to edit.
            is_idle = viewer.layers.selection.active is self._main_window.image.layer
            layer = self._own.ensure(lambda: self._new_layer(image), activate=is_idle)
            layer.mode = "select" if is_idle else layer.mode
        assert self.layer is not None
        # Dragging a corner is not announced, so the layer is left alone unless there is news.
        rows = self.shapes_on(image)
        if self._is_mid_gesture or (rows == self.rows and not self._is_stale):
            return
        self.rows, self._is_stale = rows, False
        if [shape.outline for shape in rows] != _outlines(self.layer):
            with self.layer.events.data.blocker():
                self.layer.selected_data = set()
                self.layer.data = []
                self.layer.add_polygons([np.array(shape.outline) for shape in rows])
        self.layer.features = {"caption": np.array(list(map(self.caption, rows)), object)}
        self.layer.feature_defaults = {"caption": ""}
        self.layer.refresh_text()

    def _new_layer(self, image: Image) -> layers.Shapes:
        layer = layers.Shapes(
            ndim=2,
            name=self.name,
            face_color="transparent",
            edge_color=self.colour,
            edge_width=self._line_width(image.pixel_um),
            features={"caption": np.array([], object)},
            text={"string": "{caption}", "color": self.colour, "anchor": "upper_left", "size": 10},
            **placement(replace(image, planes=1)),
        )
        layer.events.data.connect(self._on_data)
        layer.events.mode.connect(self._on_mode)
        bind(layer, Key.PASTE, lambda: None)  # napari's paste tells nobody, so it would be lost
        return layer

    def _remove(self) -> None:
        self.rows, self._is_mid_gesture = [], False
        if (layer := self.layer) is not None:
            layer.events.data.disconnect(self._on_data)
            shown, points = self._workspace.viewer.layers, self._main_window.part(PointLayer).layer
            was_active = shown.selection.active is layer
            self._own.remove()
            if was_active and points is not None:
                shown.selection.active = points

    def _on_mode(self) -> None:
        if self.layer is not None and self.layer.mode == "transform":
            self.layer.mode = "pan_zoom"  # it would slide all shapes off their image

    def _on_data(self, event: Any) -> None:
        image, action = self._workspace.image, str(event.action)
        self._is_mid_gesture = action in ("adding", "changing")
        if action not in ("added", "changed", "removed") or image is None or self.layer is None:
            return
        outlines = _outlines(self.layer)
        # Taking a corner from a triangle removes it, but is announced as a change.
        gone = set(event.data_indices) if len(outlines) < len(self.rows) else set()
        rows = [shape for row, shape in enumerate(self.rows) if row not in gone]
        after = [
            replace(rows[row], outline=outline)
            if row < len(rows)
            else self.new_shape(image, outline)
            for row, outline in enumerate(outlines)
            if len(outline) >= 3
        ]
        self._is_stale = True
        self._soon.start()
        if after != self.rows:
            with self._workspace.editing() as study:
                self.store(study, after)
            self.rows = self.shapes_on(image)


def _outlines(layer: layers.Shapes) -> list[list[list[float]]]:
    polygons = map(as_polygon, layer.data, layer.shape_type)
    return [np.asarray(polygon, float).round(2).tolist() for polygon in polygons]
