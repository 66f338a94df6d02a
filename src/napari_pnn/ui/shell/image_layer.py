"""The current image as a layer. Pixels are read off the main thread, and the next image ahead."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Qt, QTimer, Signal

from napari_pnn.formats.images import PYRAMID_ABOVE_PX
from napari_pnn.study.records import Image, Kind
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.cohort.images import Scale, read_levels, read_pixels
from napari_pnn.workflows.cohort.previews import display_range

NEARBY_UM = 2.0
"""Points this far above or below the plane are still drawn, smaller."""

_MOST_PLANES_SAMPLED = 25
_TILE_PX = 2048
_Request = tuple[Path, str, object]


class Loaded(NamedTuple):
    stack: np.ndarray
    limits: tuple[float, float]
    plane_in_focus: int
    shown: Any
    """What a layer takes: without z for a single plane, and a pyramid if it is large."""


def placement(image: Image) -> dict[str, Any]:
    """The arguments that put a layer on the image. A single plane has no z axis."""
    scale = image.voxel_um[-(3 if image.planes > 1 else 2) :]
    return {"scale": scale, "units": ("um",) * len(scale), "metadata": {OWN_LAYER: True}}


def as_pyramid(levels: Sequence[Any], ndim: int) -> list[da.Array]:
    """Of the last `ndim` axes. napari cuts out the view before the plane, so both must be lazy."""
    arrays = []
    for level in levels:
        tiles = (1,) * (level.ndim - 2) + (_TILE_PX, _TILE_PX)
        empty = np.empty((0,) * level.ndim, level.dtype)
        array = da.from_array(level, tiles, name=False, fancy=False, meta=empty)
        arrays.append(array[(0,) * (level.ndim - ndim)])
    return arrays


def changed_scale(layer: layers.Image, before: Sequence[float]) -> Scale:
    """The sizes that differ from `before`. Without a unit they are µm, as all sizes here are."""
    sizes = [
        None if math.isclose(size, old) else size * unit_um
        for size, old, unit in zip(layer.scale.tolist(), before, layer.units, strict=True)
        for unit_um in [(1 * unit).m_as("um") if unit.is_compatible_with("um") else 1.0]
    ]
    z_um, y_um, x_um = [None, *sizes][-3:]
    has_unit = layer.units[-1].is_compatible_with("um")
    # A scale such as 5, 1, 1 only gives the stack its shape.
    return Scale(z_um, y_um, x_um) if x_um or has_unit else Scale(None, None, None)


def slice_thickness(image: Image) -> tuple[float, ...]:
    """Along each axis, so that nearby points are drawn from whichever side the stack is seen."""
    steps = image.voxel_um
    return tuple((2 * (np.maximum(1, np.round(NEARBY_UM / steps)) + 1) * steps).tolist())


class ImageLayer(QObject):
    """Follows the workspace. Layers that belong on the image follow `replaced`."""

    replaced = Signal()
    _arrived = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.layer: layers.Image | None = None
        self.stack: np.ndarray | None = None  # the layer's pixels as (z, y, x), at full size
        self._workspace = workspace
        self._viewer = workspace.viewer
        self._reader = ThreadPoolExecutor(1)
        self._loads: dict[_Request, Future[Loaded]] = {}
        self._wanted: _Request | None = None
        self._is_postponed = False
        self._looks: dict[tuple[Path, str, bool], dict[str, Any]] = {}
        self._looks_key: tuple[Path, str, bool] | None = None
        self._arrived.connect(self._show, Qt.ConnectionType.QueuedConnection)
        # A layer cannot be replaced while napari is still announcing its change.
        self._rescaled = QTimer(self, singleShot=True, interval=0, timeout=self._adopt_scale)
        workspace.changed.connect(self._follow)

    def restore(self) -> None:
        """Show the image again if the user has deleted its layer, or if it was postponed."""
        self.resume()
        if self.layer is not None and self.layer not in self._viewer.layers:
            self._wanted = None
            self._follow()

    def postpone(self) -> None:
        """While the canvas is covered, further images get no layers, which are slow to make."""
        self._is_postponed = True

    def resume(self) -> None:
        if self._is_postponed:
            self._is_postponed = False
            self._show()

    def read(self, image: Image) -> Future[Loaded]:
        """Any image's pixels. They are at hand if it is the next to be shown."""
        load = self._loads[self._request(image)] = self._load(image)
        return load

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def _follow(self) -> None:
        image, images = self._workspace.image, self._workspace.images
        wanted = self._request(image) if image else None
        if wanted == self._wanted:
            return
        self._wanted = wanted
        self._remove()
        ahead = images[images.index(image) :][:2] if image else []
        self._loads = {self._request(one): self._load(one) for one in ahead}
        if wanted and self._loads[wanted].done():
            self._show()
        elif wanted:
            self._loads[wanted].add_done_callback(lambda _: self._arrived.emit())

    def _request(self, image: Image) -> _Request:
        assert self._workspace.study is not None
        return (
            self._workspace.study.file_of(image),
            image.name,
            (image.pixel_identity, image.dark_on_light, *image.voxel_um),
        )

    def _load(self, image: Image) -> Future[Loaded]:
        request = self._request(image)
        return self._loads.get(request) or self._reader.submit(load_image, request[0], image)

    def _show(self) -> None:
        if self._is_postponed:
            return
        image, study = self._workspace.image, self._workspace.study
        load = self._loads.get(self._wanted) if self._wanted else None
        # A load that the user has moved on from also ends up here.
        if not (image and study and load and load.done()) or self.layer is not None:
            return
        with self._workspace.reporting():
            self.stack, limits, plane, shown = load.result()
            self._looks_key = study.folder, image.dtype, image.dark_on_light
            # Dark-on-light pixels come inverted, and are shown as they were recorded.
            look = {
                "contrast_limits": limits,
                "colormap": "gray_r" if image.dark_on_light else "gray",
            }
            self.layer = self._viewer.add_image(
                shown,
                multiscale=isinstance(shown, list),
                name=image.name,
                rgb=False,
                projection_mode="none",  # or the thick slice that shows nearby points would blur it
                **placement(image),
                **look | self._looks.get(self._looks_key, {}),
            )
            self.layer.events.scale.connect(lambda: self._rescaled.start())
            self.layer.contrast_limits_range = _slider_range(self.layer, image)
            if image.planes > 1:
                self._viewer.dims.set_axis_label(self._viewer.dims.ndim - 3, "z")
                dims = self._viewer.dims
                dims.thickness = (0,) * (dims.ndim - 3) + slice_thickness(image)
                dims.set_point(dims.ndim - 3, plane * image.voxel_um[0])
            self._viewer.canvas.overlays.scale_bar.visible = True
            self._viewer.reset_view()
            self.replaced.emit()

    def _adopt_scale(self) -> None:
        """The layer is only a view, so a scale that the user sets on it goes into the study."""
        layer, image, workspace = self.layer, self._workspace.image, self._workspace
        if layer is None or image is None:
            return
        z_um, y_um, x_um = changed_scale(layer, placement(image)["scale"])
        if not (z_um or y_um or x_um):
            return
        self._wanted = None  # so that it is drawn anew, also if the sizes are refused
        with workspace.editing() as study:
            sizes = {name: um for name, um in [("pixel_um", x_um), ("z_um", z_um)] if um}
            calibrate(study, [image], **sizes)
            if sizes:
                workspace.tell("The layer's scale is now this image's calibration, in µm.")

    def _remove(self) -> None:
        layer, self.layer, self.stack = self.layer, None, None
        if layer is None:
            return
        self.replaced.emit()
        if self._looks_key:
            # Brightness is the signal in nets, so their display range carries over.
            kept = ["colormap", "gamma"] + ["contrast_limits"] * (
                not self._workspace.holds(Kind.SPINES)
            )
            self._looks[self._looks_key] = {name: getattr(layer, name) for name in kept}
        if layer in self._viewer.layers:
            self._viewer.layers.remove(layer)
        # Ours have all gone, so what still has the mark is the user's copy, named after the file.
        for copy in self._viewer.layers:
            copy.metadata.pop(OWN_LAYER, None)


def load_image(file: Path, image: Image) -> Loaded:
    shown: Any
    stack = read_pixels(file, image)
    if max(image.height, image.width) > PYRAMID_ABOVE_PX:
        levels = read_levels(file, image)
        shown, smallest = as_pyramid(levels, 3 if image.planes > 1 else 2), levels[-1]
    else:
        shown, smallest = stack if image.planes > 1 else np.asarray(stack[0]), stack
    stride = max(1, max(smallest.shape[1:]) // 256)
    planes = np.unique(np.linspace(0, image.planes - 1, _MOST_PLANES_SAMPLED).astype(int)).tolist()
    samples = np.array([smallest[z, ::stride, ::stride] for z in planes], np.float32)
    low, high = limits = display_range(np.concatenate(samples))
    # Light that is in focus is the most unevenly spread.
    spread = np.nan_to_num(samples, nan=low).clip(low, high).std(axis=(1, 2))
    return Loaded(stack, limits, planes[spread.argmax()], shown)


def _slider_range(layer: layers.Image, image: Image) -> tuple[float, float]:
    low, high = layer.contrast_limits
    return min(low, 0), min(4 * high, max(high, 2**image.bits - 1)) if high > 0 else high
