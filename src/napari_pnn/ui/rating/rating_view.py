"""The rating view: who is rating, where they are, and the one layer that they see."""

from functools import partial

import numpy as np
from napari import layers
from qtpy.QtCore import QObject

from napari_pnn.study.ratings import ANSWERS, Rater, Round
from napari_pnn.study.store import Study
from napari_pnn.ui.shell import recent
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.workflows.nets.ratings import rounds as rating

ANSWER_KEYS = dict(zip(ANSWERS, (Key.WEAK, Key.MEDIUM, Key.STRONG, Key.UNSURE), strict=True))
COLOUR_MAPS = {"Magma (even steps)": "magma", "Jet (as in the paper)": "jet", "Grey": "gray"}
_GALLERY_COLUMNS = 2


class RatingView(QObject):
    def __init__(self, main_window: MainWindow) -> None:
        workspace = main_window.workspace
        super().__init__(workspace)
        self.rater: Rater | None = None
        self.position = 0
        self.colour_map = recent.chosen("colour map", "magma")
        self._workspace = workspace
        self._layers: list[layers.Layer] = []
        self._shown: tuple[int, int] | None = None
        self._study: Study | None = None
        workspace.changed.connect(self._follow)

    @property
    def is_at_galleries(self) -> bool:
        return self.rater is not None and self.position == len(self.rater.sequence)

    def enter(self, round_: Round, name: str) -> None:
        """Begin, or resume at the first net that this rater has not rated."""
        with self._workspace.editing() as self._study:
            self.rater = rater = rating.join_round(round_, name)
            self.position = len(rater.ratings())
            self._finish_without_galleries()

    def leave(self, *, finished: bool = False) -> None:
        with self._workspace.editing():
            if finished and self.rater:
                self.rater.finish()
            self.rater = None

    def rate(self, answer: str) -> None:
        if self.rater and not self.is_at_galleries:
            with self._workspace.editing():
                self.rater.rate(self.position, answer)
                self.position += 1
                self._finish_without_galleries()

    def go_back(self) -> None:
        # Not from the galleries, which show which nets belong together.
        if self.rater and self.position and not self.is_at_galleries:
            self.position -= 1
            self._workspace.refresh()

    def set_colour_map(self, name: str) -> None:
        self.colour_map = name
        recent.choose("colour map", name)
        for layer in self._layers[:1]:
            layer.colormap = name

    def _finish_without_galleries(self) -> None:
        """A round from a file has none, as they would tell which nets belong together."""
        if self.rater and self.is_at_galleries and not self.rater.galleries:
            self.leave(finished=not self.rater.finished)
            self._workspace.tell("That was the last net. Save the answers, and send them back.")

    def _follow(self) -> None:
        workspace, viewer = self._workspace, self._workspace.viewer
        if not workspace.is_rating_blind or workspace.study is not self._study:
            self.rater = None
        wanted = (self.rater.id, self.position) if self.rater else None
        intact = all(layer in viewer.layers for layer in self._layers)
        if wanted == self._shown and intact:
            return
        if (wanted is None) != (self._shown is None):
            for answer, key in ANSWER_KEYS.items():
                bind(viewer, key, partial(self.rate, answer) if wanted else None)
            bind(viewer, Key.BACK, self.go_back if wanted else None)
        self._shown = wanted
        if not (self.rater and intact) or self.is_at_galleries:
            for layer in self._layers:
                if layer in viewer.layers:
                    viewer.layers.remove(layer)
            self._layers = []
        if self.rater and self.is_at_galleries:
            self._show_galleries(self.rater)
        elif self.rater:
            round_ = self.rater.round
            self._show(round_, round_.pixels(self.rater.sequence[self.position]))

    def _show(self, round_: Round, pixels: np.ndarray, name: str = "net") -> None:
        viewer = self._workspace.viewer
        if not self._layers:
            self._layers = [viewer.add_image(pixels, name=name, rgb=False, **_placement(round_))]
            viewer.canvas.overlays.scale_bar.visible = True
            viewer.reset_view()
        layer = self._layers[0]
        layer.auto_contrast = False
        layer.data = pixels
        # Every net starts from the same display, whatever was done to the last.
        layer.contrast_limits_range = (0, 256)
        layer.contrast_limits = round_.display_range
        layer.gamma, layer.colormap, layer.visible = 1.0, self.colour_map, True

    def _show_galleries(self, rater: Rater) -> None:
        tile = rater.round.tile(rater.sequence[0]).shape
        height, width = (round(side * 1.02) for side in tile)
        rows = -(-max(map(len, rater.galleries.values())) // _GALLERY_COLUMNS)
        pitch = round((_GALLERY_COLUMNS + 0.25) * width)
        top = height // 4
        shape = top + rows * height, (len(rater.galleries) - 1) * pitch + _GALLERY_COLUMNS * width
        wall = np.full(shape, np.nan, np.float32)
        for gallery, nets in enumerate(rater.galleries.values()):
            for place, net in enumerate(nets):
                row, column = divmod(place, _GALLERY_COLUMNS)
                y, x = top + row * height, gallery * pitch + column * width
                wall[y : y + tile[0], x : x + tile[1]] = rater.round.pixels(net)
        self._show(rater.round, wall, "galleries")
        names = [f"Pattern {name}" for name in rater.galleries]
        titles = self._workspace.viewer.add_points(
            [(top / 2, n * pitch + _GALLERY_COLUMNS * width / 2) for n in range(len(names))],
            name="titles",
            face_color="transparent",
            border_width=0,
            features={"title": names},
            text={"string": "{title}", "size": 14, "color": "#E69F00"},
            **_placement(rater.round),
        )
        titles.editable = False
        self._layers.append(titles)


def _placement(round_: Round) -> dict[str, object]:
    return {"scale": (round_.pixel_um,) * 2, "units": ("um",) * 2, "metadata": {OWN_LAYER: True}}
