"""Outlines and callipers on the image, and the mouse that drags them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, QTimer

from napari_pnn.spines.morphology.outlines import Outline
from napari_pnn.study.records import Image, Point
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.ui.spines.shapes.editor import ShapeEditor, handles_of, lines_of

_LINE_PX, _HANDLE_PX, _STILL_PX = 1.2, 4, 3
_NEAR_UM = 1.0
_SQUARE = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])


class OutlineLayer(QObject):
    """A spine is drawn on the planes that it reaches, and in its own place in the 3-D view."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._main_window = main_window
        self._viewer = viewer = main_window.viewer
        self._editor = main_window.part(ShapeEditor)
        self._seeing = main_window.part(Seeing)
        self._own: OwnLayer[layers.Vectors] = OwnLayer(viewer)
        self._soon = QTimer(self, singleShot=True, interval=15, timeout=self._draw)
        main_window.image.replaced.connect(self._own.remove)
        for signal in (
            main_window.image.replaced,
            main_window.part(PointLayer).selection_changed,
            main_window.part(Stage).changed,
            self._editor.changed,
            self._editor.dragged,
            self._seeing.changed,
        ):
            signal.connect(self._draw_soon)
        dims, camera = viewer.dims.events, viewer.scene.camera.events
        for event in (dims.point, dims.order, dims.ndisplay, camera.zoom):
            event.connect(self._draw_soon)
        viewer.mouse_drag_callbacks.append(self._on_press)

    @property
    def _is_from_above(self) -> bool:
        dims = self._viewer.dims
        return set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}

    def _plane(self, image: Image) -> int:
        dims = self._viewer.dims
        return image.plane_at(dims.point[-3] / image.voxel_um[0]) if image.planes > 1 else 0

    def _shown(self, image: Image) -> list[Point]:
        if self._seeing.is_projected or not self._is_from_above:
            return self._editor.here
        z_um, shown = image.voxel_um[0], []
        for point in self._editor.here:
            outline = self._editor.outline_of(point)
            depths = np.append(outline.axis[:, 0] if outline else [], point.z * z_um)
            if np.abs(depths - self._plane(image) * z_um).min() <= max(_NEAR_UM, z_um):
                shown.append(point)
        return shown

    def _draw_soon(self) -> None:
        if not self._soon.isActive() and (self._editor.shapes or self._own.layer is not None):
            self._soon.start()

    def _draw(self) -> None:
        image, editor = self._main_window.workspace.image, self._editor
        is_covered = self._main_window.part(Stage).content is not None
        if not (image and editor.shapes) or self._main_window.image.layer is None or is_covered:
            self._own.remove()
            return
        px_um, chosen = 1 / self._viewer.scene.camera.zoom, editor.chosen[:1]
        vectors, colours = [np.empty((0, 2, 3))], [np.empty((0, 4))]
        for point in self._shown(image):
            if outline := editor.outline_of(point):
                paths = lines_of(outline)
                if point in chosen:
                    paths += [at + _SQUARE * _HANDLE_PX * px_um for _, at in handles_of(outline)]
                vectors.append(self._vectors(image, outline, paths))
                colour = transform_color("white" if point in chosen else editor.colour_of(point))
                colours.append(np.repeat(colour, len(vectors[-1]), axis=0))
        layer = self._own.ensure(lambda: _new_layer(image))
        layer.data = np.vstack(vectors)[..., -layer.ndim :]
        if len(vectors) > 1:
            layer.edge_width = _LINE_PX * px_um / image.pixel_um
            layer.edge_color = np.vstack(colours)

    def _vectors(self, image: Image, outline: Outline, paths: list[np.ndarray]) -> np.ndarray:
        z = outline.axis[outline.head, 0] / image.voxel_um[0]
        z = self._plane(image) if self._is_from_above else z
        pixels = [np.insert(path / image.voxel_um[1:], 0, z, axis=1) for path in paths]
        return np.vstack([np.stack([one[:-1], np.diff(one, axis=0)], axis=1) for one in pixels])

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        image, active = self._main_window.workspace.image, viewer.layers.selection.active
        is_free = active is None or active.mode == "pan_zoom"  # and not one of napari's tools
        layer, camera = self._own.layer, viewer.scene.camera
        if not (image and is_free and self._is_from_above and event.button == 1):
            return
        if layer is None or not layer.visible:
            return
        start, has_moved = np.array(event.pos), False
        held = self._editor.handle_at(np.array(event.position[-2:]), camera.zoom)
        camera.mouse_pan = held is None
        try:
            yield
            while event.type == "mouse_move":
                has_moved |= math.dist(event.pos, start) > _STILL_PX
                if held and has_moved:
                    self._editor.drag(*held, np.array(event.position[-2:]), False)
                yield
        finally:
            camera.mouse_pan = True
        if not has_moved:
            self._editor.select_near(self._shown(image), np.array(event.position[-2:]))
        elif held:
            self._editor.drag(*held, np.array(event.position[-2:]), True)


def _new_layer(image: Image) -> layers.Vectors:
    where = placement(image)
    layer = layers.Vectors(
        ndim=len(where["scale"]), name="spine outlines", vector_style="line", opacity=0.9, **where
    )
    layer.editable = False
    return layer
