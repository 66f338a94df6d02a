"""Spot checks of nets: one tile at a time, on the image as in ordinary review."""

from dataclasses import replace
from itertools import compress

import numpy as np
from napari import layers
from qtpy.QtWidgets import QWidget

from napari_pnn.study.records import Image, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.ui.learning.spot_check_page import SpotCheckPage
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.nets.spot_checks import Tile, net_spot_checks, tiles_of
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.spot_checks import Unit, complete_unit

_ROOM_AROUND = 1.2


class TileFrame:
    """Dims all of the image but one tile, and turns the camera to that."""

    def __init__(self, main_window: MainWindow) -> None:
        self._main_window = main_window
        self._tile: Tile | None = None
        self.own: OwnLayer[layers.Shapes] = OwnLayer(main_window.viewer)
        main_window.image.replaced.connect(self.redraw)

    def show(self, tile: Tile | None) -> None:
        if tile != self._tile:
            self._tile = tile
            self.redraw()

    def redraw(self) -> None:
        self.own.remove()
        window, tile = self._main_window, self._tile
        image = window.workspace.image
        if not (tile and image and image.id == tile.image_id and window.image.layer is not None):
            return
        self.own.ensure(lambda: _shade(tile, image))
        if image.planes > 1:  # A net on another plane would be accepted unseen.
            window.part(Seeing).project(True)
        um, camera = image.voxel_um[1:], window.viewer.scene.camera
        canvas = internals.canvas(window.viewer)
        camera.center = tuple(np.add(tile.low, tile.high) / 2 * um)
        extent_um = np.subtract(tile.high, tile.low) * um * _ROOM_AROUND
        camera.zoom = min((canvas.height(), canvas.width()) / extent_um)


class NetSpotCheckPage(SpotCheckPage):
    survey = net_spot_checks
    noun = "tile"
    how_to = (
        "Count the nets whose centre is inside the grey frame. Click on a missed one to add it. "
        f"To reject a mark, press {Key.SELECT.label}, click on it and press {Key.REJECT.label}."
    )

    def build(self) -> None:
        self._frame = self.main_window.part(TileFrame)
        super().build()

    def set_active(self, is_active: bool) -> None:
        bind(
            self.main_window.viewer, Key.REJECT, self._reject if is_active else self.reviewer.reject
        )
        super().set_active(is_active)

    def tools(self) -> list[QWidget]:
        reviewer = self.reviewer
        return [
            self.button("Add", reviewer.start_adding, Key.ADD),
            self.button("Select", reviewer.start_selecting, Key.SELECT),
            self.button("Reject", self._reject, Key.REJECT),
        ]

    def present(self, unit: Unit | None) -> bool:
        image = self.workspace.image
        exists = bool(image and unit in tiles_of(image))
        self._frame.show(unit if exists and isinstance(unit, Tile) else None)
        return exists

    def is_in_view(self) -> bool:
        shown = {point.id for point in self.points.on_screen}
        if self._frame.own.layer is None or any(p.id not in shown for p in self._inside()):
            self._frame.redraw()
            return False
        return self.points.layer is not None

    def complete(self, study: Study, unit: Unit) -> None:
        complete_unit(study, unit, self._inside())

    def _inside(self) -> list[Point]:
        assert isinstance(self.unit, Tile)
        drawn = self.points.rows
        return list(compress(drawn, self.unit.holds([point.position for point in drawn])))

    def _reject(self) -> None:
        """Unlike in ordinary review, the view stays where it is."""
        with self.workspace.editing(only_points=True) as study:
            review.decide(study, self.points.chosen, Status.REJECTED)


def _shade(tile: Tile, image: Image) -> layers.Shapes:
    (top, left), (bottom, right) = tile.low, tile.high
    height, width = image.height - 0.5, image.width - 0.5
    around = [
        [(-0.5, -0.5), (top, width)],
        [(bottom, -0.5), (height, width)],
        [(top, -0.5), (bottom, left)],
        [(top, right), (bottom, width)],
    ]
    layer = layers.Shapes(
        [corners for corners in np.array(around) if np.ptp(corners, axis=0).all()],
        ndim=2,
        name="spot check",
        face_color="#303030",
        edge_width=0,
        opacity=0.7,
        **placement(replace(image, planes=1)),
    )
    layer.editable = False
    return layer
