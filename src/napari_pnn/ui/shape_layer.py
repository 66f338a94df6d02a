"""The adapter between the store's polygons of one role and an ordinary shapes layer."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, QTimer

from napari_pnn.study.records import Image, Shape
from napari_pnn.ui.bench import Bench
from napari_pnn.ui.image_layer import placement
from napari_pnn.workflows import shapes

_ELLIPSE_CORNERS = 48


class ShapeLayer(QObject):
    """Subclass it for a role, and get the instance from `Bench.part`."""

    role: ClassVar[str]
    name: ClassVar[str]
    colour: ClassVar[str]

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.layer: layers.Shapes | None = None
        self.rows: list[Shape] = []
        self._bench = bench
        self._workspace = bench.workspace
        self._is_shown = False
        self._is_mid_gesture = False
        # napari's drawing tools go on using the layer after they announce a change.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._draw)
        bench.image.replaced.connect(self._remove)
        for signal in (bench.image.replaced, self._workspace.changed):
            signal.connect(self._soon.start)

    def set_shown(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._draw()

    def activate(self, mode: str = "add_polygon_lasso") -> None:
        self.set_shown(True)
        if self.layer is not None:
            self._workspace.viewer.layers.selection.active = self.layer
            self.layer.mode = mode

    def shapes_on(self, image: Image) -> list[Shape]:
        assert self._workspace.study is not None
        return self._workspace.study.shapes(self.role, image)

    def new_shape(self, image: Image, outline: list[list[float]]) -> Shape:
        return Shape(image_id=image.id, role=self.role, outline=outline)

    def _draw(self) -> None:
        image, viewer = self._workspace.image, self._workspace.viewer
        if not (self._is_shown and image) or self._bench.image.layer is None:
            self._remove()
            return
        if self.layer not in viewer.layers:
            self._remove()
            self.layer = self._new_layer(image)
        assert self.layer is not None
        if not self._is_mid_gesture:
            self.rows = self.shapes_on(image)
            if [shape.outline for shape in self.rows] != _outlines(self.layer):
                with self.layer.events.data.blocker():
                    self.layer.data = []
                    self.layer.add_polygons([np.array(shape.outline) for shape in self.rows])

    def _new_layer(self, image: Image) -> layers.Shapes:
        viewer = self._workspace.viewer
        active = viewer.layers.selection.active
        layer = viewer.add_shapes(
            ndim=2,
            name=self.name,
            face_color="transparent",
            edge_color=self.colour,
            edge_width=max(image.height, image.width) / 300,
            **placement(replace(image, planes=1)),
        )
        layer.events.data.connect(self._on_data)
        viewer.layers.selection.active = active
        return layer

    def _remove(self) -> None:
        layer, self.layer, self._is_mid_gesture = self.layer, None, False
        if layer in self._workspace.viewer.layers:
            self._workspace.viewer.layers.remove(layer)

    def _on_data(self, event: Any) -> None:
        image, action = self._workspace.image, str(event.action)
        self._is_mid_gesture = action in ("adding", "changing")
        if action not in ("added", "changed", "removed") or image is None or self.layer is None:
            return
        gone = set(event.data_indices) if action == "removed" else set()
        rows = [shape for row, shape in enumerate(self.rows) if row not in gone]
        after = [
            replace(rows[row], outline=outline)
            if row < len(rows)
            else self.new_shape(image, outline)
            for row, outline in enumerate(_outlines(self.layer))
            if len(outline) >= 3
        ]
        if self.rows or after:
            with self._workspace.editing() as study:
                shapes.redraw(study, self.rows, after)
            self.rows = self.shapes_on(image)


def _outlines(layer: layers.Shapes) -> list[list[list[float]]]:
    outlines = []
    for corners, kind in zip(layer.data, layer.shape_type, strict=True):
        if kind == "ellipse":  # napari gives the corners of its box
            turn = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
            axes = (corners[[1, 3]] - corners[0]) / 2
            corners = corners.mean(axis=0) + np.column_stack([np.cos(turn), np.sin(turn)]) @ axes
        outlines.append(np.asarray(corners, float).round(2).tolist())
    return outlines
