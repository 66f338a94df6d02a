"""The image's other channels, laid over it, so that a net can be tagged by what its cell holds."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Qt, Signal

from napari_pnn.study.records import Image
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.cohort.images import read_channels

_COLOURS = ("magenta", "green", "blue", "yellow", "cyan", "red")


class OtherChannels(QObject):
    _arrived = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.is_shown = False
        self._main_window = main_window
        self._layers: list[layers.Image] = []
        self._limits: dict[tuple[str, np.dtype], list[float]] = {}
        self._load: Future[dict[str, np.ndarray]] | None = None
        self._reader = ThreadPoolExecutor(1)
        self._arrived.connect(self._show, Qt.ConnectionType.QueuedConnection)
        main_window.image.replaced.connect(self._follow)

    def set_shown(self, is_shown: bool) -> None:
        self.is_shown = is_shown
        self._follow()

    def _follow(self) -> None:
        workspace, shown = self._main_window.workspace, self._main_window.viewer.layers
        for layer in self._layers:
            # Every image is judged at the same brightness.
            self._limits[layer.name, layer.dtype] = layer.contrast_limits
            if layer in shown:
                shown.remove(layer)
        if self._load is not None:
            self._load.cancel()
        self._layers, self._load = [], None
        study, image = workspace.study, workspace.image
        if self.is_shown and study and image and self._main_window.image.layer is not None:
            self._load = self._reader.submit(
                _read, study.file_of(image), image, workspace.is_masked
            )
            self._load.add_done_callback(lambda _: self._arrived.emit())

    def _show(self) -> None:
        load, workspace, viewer = self._load, self._main_window.workspace, self._main_window.viewer
        if load is None or not load.done() or (image := workspace.image) is None:
            return
        self._load, active = None, viewer.layers.selection.active
        with workspace.reporting():
            if not load.result():
                workspace.tell("This image has no other channel.")
            for number, (name, pixels) in enumerate(load.result().items()):
                layer = layers.Image(
                    pixels,
                    name=name,
                    rgb=False,
                    colormap=_COLOURS[number % len(_COLOURS)],
                    contrast_limits=self._limits.get((name, pixels.dtype)),
                    blending="additive",
                    projection_mode="none",
                    **placement(image),
                )
                under = self._main_window.image.layer
                place = viewer.layers.index(under) + 1 if under in viewer.layers else 0
                viewer.layers.insert(place, layer)
                self._layers.append(layer)
            viewer.layers.selection.active = active


def _read(file: Path, image: Image, is_blind: bool) -> dict[str, np.ndarray]:
    """A channel's label may name the group or the animal, so blind it goes by its number."""
    return {
        f"Channel {number + 1}" if is_blind else name: np.asarray(
            stack if image.planes > 1 else stack[0]
        )
        for number, (name, stack) in enumerate(read_channels(file, image).items())
        if number != image.channel
    }
