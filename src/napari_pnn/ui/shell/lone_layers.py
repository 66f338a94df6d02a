"""Images that the user has dragged into napari, and taking them into a study."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, QTimer

from napari_pnn.formats.images import image_path, is_zarr, sets_at
from napari_pnn.study.records import Kind
from napari_pnn.ui.shell.image_layer import changed_scale
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort import lone_images
from napari_pnn.workflows.cohort.images import ASKING, Scale
from napari_pnn.workflows.common.outcome import Outcome
from napari_pnn.workflows.labels.importing import import_positions

FILE_SCALE = "scale in the file"
"""The key in `layer.metadata` by which to tell whether the user has set another."""


class LoneLayers(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.options = ASKING
        self._workspace = workspace
        self._layers = workspace.viewer.layers
        self._arrived: list[layers.Layer] = list(self._foreign())
        # Layers cannot be removed while napari is still announcing them.
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._welcome)
        self._layers.events.inserted.connect(self._on_inserted)
        self._layers.events.removed.connect(self._on_removed)
        self._soon.start()

    @property
    def layer(self) -> layers.Image | None:
        """The image to offer work on: the topmost, when none of a study's is shown."""
        if self._workspace.image or self._workspace.hides_identities:
            return None
        visible_last = sorted(self._foreign(), key=lambda layer: layer.visible)
        return next(reversed(visible_last), None)

    def take_in(self, kind: Kind, then: Callable[[], object] | None = None) -> None:
        """Start or extend a study with the image, and with the others from its folder."""
        workspace, layer = self._workspace, self.layer
        if layer is None:
            return
        with workspace.reporting():
            file = _file(layer) or _keep(layer)
            taken = {layer: file} | {
                other: path
                for other in self._foreign()
                if (path := _file(other)) and path.parent == file.parent
            }
            study = workspace.study
            fits = study and study.kind is kind and file.is_relative_to(study.image_folder)
            path = study.folder if study and fits else lone_images.study_for(file.parent, kind)

            def taken_in(outcome: Outcome) -> None:
                if self._show_in_study(path, file):
                    self._import_sample_labels(layer)
                    self._remove(list(taken))
                    workspace.tell_where_saved()
                    if then:
                        then()
                elif outcome.problems:
                    workspace.tell(outcome.problems[0], is_error=True)

            files = list(dict.fromkeys(taken.values()))
            scales = {its: scale for one, its in taken.items() if any(scale := _set_scale(one))}
            arguments, options = (path, files, kind), replace(self.options, scales=scales)
            workspace.run(
                "Reading", lone_images.take_in, *arguments, then=taken_in, options=options
            )

    def _foreign(self) -> list[layers.Image]:
        images = (layer for layer in self._layers if isinstance(layer, layers.Image))
        return [layer for layer in images if OWN_LAYER not in layer.metadata]

    def _on_inserted(self, event: Any) -> None:
        if event.value in self._foreign():
            self._arrived.append(event.value)
            self._soon.start()

    def _on_removed(self, event: Any) -> None:
        if OWN_LAYER not in event.value.metadata:
            self._soon.start()

    def _welcome(self) -> None:
        """Turn to what was opened. If it has been worked on before, that work comes back."""
        workspace = self._workspace
        arrived, self._arrived = [layer for layer in self._arrived if layer in self._layers], []
        if workspace.hides_identities:
            return
        with workspace.reporting():
            for layer in arrived:
                if (file := _file(layer)) and (path := self._study_holding(file)):
                    self._remove([layer])
                    self._show_in_study(path, file)
                elif file or layer.source.sample:
                    workspace.show(None)
        workspace.changed.emit()

    def _study_holding(self, file: Path) -> Path | None:
        study = self._workspace.study
        if study and lone_images.image_of_file(study, file):
            return study.folder
        return lone_images.earlier_work_on(file)

    def _show_in_study(self, path: Path, file: Path) -> bool:
        workspace = self._workspace
        if workspace.study is None or workspace.study.folder != path:
            workspace.open(path, show_first=False)
        image = workspace.study and lone_images.image_of_file(workspace.study, file)
        workspace.show(image.id if image else None)
        return workspace.image is not None

    def _import_sample_labels(self, sample: layers.Image) -> None:
        image, source = self._workspace.image, sample.source
        for layer in list(self._layers):
            if (
                image
                and source.sample
                and layer.source == source
                and isinstance(layer, layers.Points)
            ):
                with self._workspace.editing() as study:
                    import_positions(study, image, layer.data, layer.name)
                self._remove([layer])

    def _remove(self, unwanted: list[layers.Layer]) -> None:
        for layer in unwanted:
            if layer in self._layers:
                self._layers.remove(layer)


def _file(layer: layers.Image) -> Path | None:
    path = Path(layer.source.path).resolve() if layer.source.path else None
    return image_path(path) if path and (path.is_file() or sets_at(path) or is_zarr(path)) else None


def _set_scale(layer: layers.Image) -> Scale:
    return changed_scale(layer, layer.metadata.get(FILE_SCALE, [1] * layer.ndim))


def _keep(layer: layers.Image) -> Path:
    """Save a layer that has no file. With a unit, even a scale of 1 is a calibration."""
    has_unit = layer.units[-1].is_compatible_with("um")
    scale = changed_scale(layer, [0 if has_unit else 1] * layer.ndim)
    pixels = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    pixels = pixels.mean(axis=-1, dtype=np.float32) if layer.rgb else pixels
    return lone_images.keep_as_file(layer.name, pixels, scale.pixel_um, scale.z_um)
