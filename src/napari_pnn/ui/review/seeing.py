"""How the image is seen: with or without marks, projected, brighter, with its other channels."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QSlider, QWidget
from superqt.utils import signals_blocked

from napari_pnn.study.records import Image, Kind, Role
from napari_pnn.ui.review.point_layer import ALL_PLANES, NEARBY_PLANES, PointLayer
from napari_pnn.ui.shell.image_layer import load_image, placement, slice_thickness
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OWN_LAYER, OwnLayer
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.workflows.cohort.images import series_of
from napari_pnn.workflows.cohort.previews import display_range

CHANNEL_COLOURS = ("magenta", "green", "blue", "yellow", "cyan", "red")
_MOST_STEPS = 9
_STEP = math.cbrt(2)


class _Extra(NamedTuple):
    """Pixels to lay over the image: another channel, or a projection."""

    channel: int
    name: str
    pixels: Any
    """As a layer takes them."""
    limits: tuple[float, float]


class Seeing(QObject):
    """Get it from `MainWindow.part`. Strips and galleries follow `changed` as the layers do."""

    changed = Signal()
    _arrived = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.shows_marks = True
        self.is_projected = False
        self.shows_channels = False
        self.contrast = 0
        """In steps from the automatic one."""
        self._main_window = main_window
        self._viewer = viewer = main_window.viewer
        self._points = main_window.part(PointLayer)
        self._hidden: list[layers.Layer] = []
        self._extras: list[OwnLayer[layers.Image]] = []
        self._limits: dict[tuple[str, str], list[float]] = {}
        self._load: Future[list[_Extra]] | None = None
        self._reader = reader = ThreadPoolExecutor(1)
        main_window.workspace.window.destroyed.connect(lambda: reader.shutdown(cancel_futures=True))
        self._arrived.connect(self._show_extras, Qt.ConnectionType.QueuedConnection)
        main_window.image.replaced.connect(self._on_image)
        self._points.role_changed.connect(self._read_extras)
        viewer.layers.events.inserted.connect(self._on_layer)
        for key, action in {
            Key.HIDE_MARKS: lambda: self.show_marks(not self.shows_marks),
            Key.PROJECTION: lambda: self.project(not self.is_projected),
            Key.CHANNELS: lambda: self.show_channels(not self.shows_channels),
            Key.BRIGHTER: lambda: self.set_contrast(self.contrast + 1),
            Key.DARKER: lambda: self.set_contrast(self.contrast - 1),
        }.items():
            bind(viewer, key, action)

    @property
    def gain(self) -> float:
        """How many times brighter than by the automatic contrast."""
        return _STEP**self.contrast

    def show_marks(self, shown: bool) -> None:
        if shown != self.shows_marks:
            self.shows_marks = shown
            hidden, self._hidden = self._hidden, []
            for layer in self._viewer.layers:
                if layer in hidden:
                    layer.events.visible.disconnect(self._on_visible)
                    layer.visible = True
                self._hide_if_mark(layer)
            self.changed.emit()

    def project(self, is_projected: bool) -> None:
        self.is_projected = is_projected
        self._read_extras()

    def show_channels(self, shown: bool) -> None:
        self.shows_channels = shown
        self._read_extras()

    def set_contrast(self, steps: int) -> None:
        before, self.contrast = self.gain, min(max(steps, -_MOST_STEPS), _MOST_STEPS)
        for layer in (self._main_window.image.layer, *(own.layer for own in self._extras)):
            _brighten(layer, self.gain / before)
        self.changed.emit()

    def _on_layer(self, event: Any) -> None:
        self._hide_if_mark(event.value)

    def _hide_if_mark(self, layer: layers.Layer) -> None:
        is_mark = OWN_LAYER in layer.metadata and not isinstance(layer, layers.Image)
        if is_mark and layer.visible and not self.shows_marks:
            layer.visible = False
            layer.events.visible.connect(self._on_visible)
            self._hidden.append(layer)

    def _on_visible(self) -> None:
        """Whoever starts to edit needs the marks."""
        self.show_marks(True)

    def _on_image(self) -> None:
        # Without its marks, the next image would look as if nothing had been found in it.
        self.show_marks(True)
        if self._main_window.workspace.holds(Kind.SPINES):  # nets keep their display range
            _brighten(self._main_window.image.layer, self.gain)
        self._read_extras()

    def _read_extras(self) -> None:
        workspace = self._main_window.workspace
        for own in self._extras:
            if own.layer is not None and not workspace.holds(Kind.SPINES):
                # Every field is judged at the same brightness.
                self._limits[own.layer.name, own.layer.dtype.name] = own.layer.contrast_limits
            own.remove()
        if self._load is not None:
            self._load.cancel()
        self._load = None
        study, image = workspace.study, workspace.image
        if study and image and self._main_window.image.layer is not None:
            is_projected = self.is_projected and image.planes > 1
            self._show_points_of_all_planes(image, is_projected)
            wanted = {image.stained(self._points.role).channel, image.channel}
            if self.shows_channels or is_projected or self._points.role == Role.CELL:
                read = partial(_read, study.file_of(image), image, workspace.is_counting_blind)
                channels = None if self.shows_channels else wanted
                self._load = self._reader.submit(read, channels, is_projected)
                self._load.add_done_callback(lambda _: self._arrived.emit())
        self.changed.emit()

    def _show_points_of_all_planes(self, image: Image, is_projected: bool) -> None:
        points, dims = self._points.layer, self._viewer.dims
        mode = ALL_PLANES if is_projected else NEARBY_PLANES
        if points is not None and points.projection_mode != mode:
            points.projection_mode = mode
            depth, *others = slice_thickness(image)
            depth = 2 * image.planes * image.voxel_um[0] if is_projected else depth
            dims.thickness = (0,) * (dims.ndim - 3) + (depth, *others)

    def _show_extras(self) -> None:
        load, workspace = self._load, self._main_window.workspace
        image, under = workspace.image, self._main_window.image.layer
        if load is None or not load.done() or image is None or under is None:
            return
        self._load, shown = None, self._viewer.layers
        with workspace.reporting():
            extras = load.result()
            if self.shows_channels and all(extra.channel == image.channel for extra in extras):
                workspace.tell("This image has no other channel.")
            self._extras += [OwnLayer(self._viewer) for _ in extras[len(self._extras) :]]
            for place, (own, extra) in enumerate(zip(self._extras, extras, strict=False), start=1):
                layer = own.ensure(partial(self._new_layer, image, extra))
                if under in shown:  # beneath the marks
                    active = shown.selection.active
                    shown.move(shown.index(layer), shown.index(under) + place)
                    shown.selection.active = active

    def _new_layer(self, image: Image, extra: _Extra) -> layers.Image:
        is_own, (low, high) = extra.channel == image.channel, extra.limits
        limits = self._limits.get((extra.name, image.dtype))
        return layers.Image(
            extra.pixels,
            name=extra.name,
            rgb=False,
            multiscale=isinstance(extra.pixels, list),
            colormap="gray" if is_own else colour_of(extra.channel, image),
            contrast_limits=limits or (low, low + (high - low) / self.gain),
            blending="translucent_no_depth" if is_own else "additive",
            projection_mode="none",
            **placement(replace(image, planes=1) if self.is_projected else image),
        )


def colour_of(channel: int, image: Image) -> str:
    """For a channel that is laid over the image's own."""
    return CHANNEL_COLOURS[(channel - (channel > image.channel)) % len(CHANNEL_COLOURS)]


def _read(
    file: Path, image: Image, is_blind: bool, channels: set[int] | None, is_projected: bool
) -> list[_Extra]:
    """The image's own channel comes first, and only as a projection."""
    extras = []
    for number, name in enumerate(series_of(file, image).channels):
        if number == image.channel:
            if not is_projected:
                continue
            name = "projection"
        elif channels is not None and number not in channels:
            continue
        elif is_blind:  # its label may name the group or the animal
            name = f"Channel {number + 1}"
        stack, limits, _, pixels = load_image(file, replace(image, channel=number))
        if is_projected:
            pixels = np.asarray(reduce(np.fmax, (stack[z] for z in range(len(stack)))))
            limits = display_range(pixels)
        extras.append(_Extra(number, name, pixels, limits))
    return sorted(extras, key=lambda extra: extra.channel != image.channel)


def _brighten(layer: layers.Image | None, times: float) -> None:
    if layer is not None and times != 1:
        low, high = layer.contrast_limits
        layer.contrast_limits = low, low + (high - low) / times


class SeeingBar(QWidget):
    """The switches for all of that, for any page that shows an image."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._seeing = seeing = panel.main_window.part(Seeing)
        self._switches = [
            panel.switch(f"{title} ({key.label})", False, action, tip)
            for title, key, action, tip in [
                ("Marks", Key.HIDE_MARKS, seeing.show_marks, "Hide them to see the image alone"),
                ("Projection", Key.PROJECTION, seeing.project, "The maximum over all planes"),
                ("Channels", Key.CHANNELS, seeing.show_channels, "Overlay the other channels"),
            ]
        ]
        self._contrast = QSlider(Qt.Orientation.Horizontal, focusPolicy=Qt.FocusPolicy.TabFocus)
        self._contrast.setRange(-_MOST_STEPS, _MOST_STEPS)
        self._contrast.setPageStep(1)
        self._contrast.setToolTip(
            f"For display only. Keys: {Key.DARKER.label} and {Key.BRIGHTER.label}"
        )
        self._contrast.valueChanged.connect(seeing.set_contrast)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        marks, projection, channels = self._switches
        grid.addWidget(marks, 0, 0)
        grid.addWidget(projection, 0, 1, 1, 2)
        grid.addWidget(channels, 1, 0)
        grid.addWidget(QLabel("Contrast"), 1, 1)
        grid.addWidget(self._contrast, 1, 2)
        seeing.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        seeing = self._seeing
        states = seeing.shows_marks, seeing.is_projected, seeing.shows_channels
        for switch, is_on in zip(self._switches, states, strict=True):
            switch.setChecked(is_on)
        with signals_blocked(self._contrast):
            self._contrast.setValue(seeing.contrast)
