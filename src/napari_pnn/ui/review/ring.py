"""The ring around the point under review."""

import numpy as np
from napari import Viewer, layers
from vispy.scene.visuals import Markers

from napari_pnn.study.records import Position
from napari_pnn.ui.shell import internals

_ACROSS_PX = 84


class Ring:
    """It keeps its size at any zoom and shows on every plane. As a layer of its own it would
    crowd the layer list, and slow every step to the next image."""

    def __init__(self, viewer: Viewer, layer: layers.Points) -> None:
        self._viewer, self._layer = viewer, layer
        self._markers = Markers(parent=internals.visual(viewer, layer))
        self._markers.set_gl_state("translucent", depth_test=False)
        self._markers.visible = False

    def show_at(self, position: Position | None) -> None:
        dims, axes = self._viewer.dims, self._layer.ndim
        self._markers.visible = position is not None
        if position is not None:
            place = np.r_[np.zeros(dims.ndim - axes), position[-axes:]][list(dims.displayed)][::-1]
            self._markers.set_data(
                np.array([place, place]),
                size=np.array([_ACROSS_PX + 6, _ACROSS_PX]),
                edge_width=3,
                edge_color=["black", "white"],  # to be seen on any brightness
                face_color="transparent",
            )
