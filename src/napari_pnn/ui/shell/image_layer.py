"""The current image as a layer. Pixels are read off the main thread, and the next image ahead."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Qt, Signal

from napari_pnn.study.records import Image, Kind
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.cohort.previews import display_range

NEARBY_UM = 2.0
"""Points this far above or below the plane are still drawn, smaller."""

_MOST_PLANES_SAMPLED = 25
_Request = tuple[Path, str, object]


class Loaded(NamedTuple):
    stack: np.ndarray
    limits: tuple[float, float]
    plane_in_focus: int


def placement(image: Image) -> dict[str, Any]:
    """The arguments that put a layer on the image. A single plane has no z axis."""
    scale = image.voxel_um[-(3 if image.planes > 1 else 2) :]
    return {"scale": scale, "units": ("um",) * len(scale), "metadata": {OWN_LAYER: True}}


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
        self._workspace = workspace
        self._viewer = workspace.viewer
        self._reader = ThreadPoolExecutor(1)
        self._loads: dict[_Request, Future[Loaded]] = {}
        self._wanted: _Request | None = None
        self._looks: dict[tuple[Path, str], dict[str, Any]] = {}
        self._looks_key: tuple[Path, str] | None = None
        self._arrived.connect(self._show, Qt.ConnectionType.QueuedConnection)
        workspace.changed.connect(self._follow)

    def restore(self) -> None:
        """Show the image again if the user has deleted its layer."""
        if self.layer is not None and self.layer not in self._viewer.layers:
            self._wanted = None
            self._follow()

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
            (image.pixel_identity, *image.voxel_um),
        )

    def _load(self, image: Image) -> Future[Loaded]:
        request = self._request(image)
        return self._loads.get(request) or self._reader.submit(_read, request[0], image)

    def _show(self) -> None:
        image, study = self._workspace.image, self._workspace.study
        load = self._loads.get(self._wanted) if self._wanted else None
        # A load that the user has moved on from also ends up here.
        if not (image and study and load and load.done()) or self.layer is not None:
            return
        with self._workspace.reporting():
            stack, limits, plane = load.result()
            self._looks_key = study.folder, image.dtype
            self.layer = self._viewer.add_image(
                stack if image.planes > 1 else np.asarray(stack[0]),
                name=image.name,
                rgb=False,
                projection_mode="none",  # or the thick slice that shows nearby points would blur it
                **placement(image),
                **{"contrast_limits": limits} | self._looks.get(self._looks_key, {}),
            )
            self.layer.contrast_limits_range = _slider_range(self.layer, image)
            if image.planes > 1:
                self._viewer.dims.set_axis_label(self._viewer.dims.ndim - 3, "z")
                dims = self._viewer.dims
                dims.thickness = (0,) * (dims.ndim - 3) + slice_thickness(image)
                dims.set_point(dims.ndim - 3, plane * image.voxel_um[0])
            self._viewer.canvas.overlays.scale_bar.visible = True
            self._viewer.reset_view()
            self.replaced.emit()

    def _remove(self) -> None:
        layer, self.layer = self.layer, None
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


def _read(file: Path, image: Image) -> Loaded:
    stack = read_pixels(file, image)
    stride = max(1, max(image.height, image.width) // 256)
    planes = np.unique(np.linspace(0, image.planes - 1, _MOST_PLANES_SAMPLED).astype(int)).tolist()
    samples = np.array([stack[z, ::stride, ::stride] for z in planes], np.float32)
    low, high = limits = display_range(np.vstack(samples))
    # Light that is in focus is the most unevenly spread.
    spread = np.nan_to_num(samples, nan=low).clip(low, high).std(axis=(1, 2))
    return Loaded(stack, limits, planes[spread.argmax()])


def _slider_range(layer: layers.Image, image: Image) -> tuple[float, float]:
    low, high = layer.contrast_limits
    return min(low, 0), min(4 * high, max(high, 2**image.bits - 1)) if high > 0 else high
