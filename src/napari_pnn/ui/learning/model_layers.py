"""Layers that show a model at work: its mistakes, its score map and its first filters."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from qtpy.QtCore import QObject

from napari_pnn.study.records import Image
from napari_pnn.ui.learning.teacher import Teacher
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.learning.evaluate import Evaluation
from napari_pnn.workflows.learning.score_maps import model_filters, model_scores


class View(StrEnum):
    MISTAKES = "Mistakes"
    SCORES = "Score map"
    FILTERS = "Filters"


class ModelLayers(QObject):
    """The views that are switched on follow the current image and the chosen model."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.shown: set[View] = set()
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._viewer = main_window.viewer
        self._teacher = main_window.part(Teacher)
        self._model: Path | None = None
        self._layers: dict[View, list[layers.Layer]] = {}
        main_window.image.replaced.connect(self._redraw)

    def choose_model(self, model: Path) -> None:
        if model != self._model:
            self._model = model
            self._redraw()

    def show(self, view: View, is_shown: bool) -> None:
        self.shown = self.shown | {view} if is_shown else self.shown - {view}
        for layer in self._layers.pop(view, []):
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        image, study = self._workspace.image, self._workspace.study
        if not (is_shown and image and study) or self._main_window.image.layer is None:
            return
        # A job's result is drawn only if this very list is still the view's.
        mine = self._layers[view] = []

        def draw(make: Callable[[Image, Any], list[layers.Layer]], content: Any) -> None:
            if self._layers.get(view) is mine:
                active = self._viewer.layers.selection.active
                mine.extend(make(image, content))
                self._viewer.layers.selection.active = active

        def compute(make: Callable[..., Any], function: Callable[..., Any], *args: Any) -> None:
            self._workspace.run_latest(view, function, *args, then=lambda found: draw(make, found))

        if view is View.SCORES:
            compute(self._add_scores, model_scores, study, image, self._model)
        elif view is View.FILTERS:
            compute(self._add_filters, model_filters, study, self._model)
        elif self._model in self._teacher.evaluations:
            draw(self._add_mistakes, self._teacher.evaluations[self._model])

    def hide_all(self) -> None:
        for view in View:
            self.show(view, False)

    def _redraw(self) -> None:
        for view in sorted(self.shown):
            self.show(view, True)

    def _add_mistakes(self, image: Image, evaluation: Evaluation) -> list[layers.Layer]:
        def add(name: str, zyx: np.ndarray, symbol: str, colour: str) -> layers.Layer:
            where = placement(image)
            layer = self._viewer.add_points(
                zyx[:, -len(where["scale"]) :],
                ndim=len(where["scale"]),
                name=f"{name} ({len(zyx)})",
                symbol=symbol,
                size=3.5 * evaluation.target.radius_um / image.pixel_um,
                face_color="transparent",
                border_color=colour,
                border_width=0.08,
                projection_mode="rescale_linear",
                canvas_size_limits=(8, 300),
                **where,
            )
            layer.editable = False  # An edit here would not reach the study.
            return layer

        marks = next((each for each in evaluation.marks if each.lesson.image.id == image.id), None)
        if marks is None:
            return []
        return [
            add("misses", marks.misses(evaluation.threshold), "square", "#F0E442"),
            add("false alarms", marks.false_alarms(evaluation.threshold), "triangle_up", "#D55E00"),
        ]

    def _add_scores(self, image: Image, result: tuple[np.ndarray, int]) -> list[layers.Layer]:
        scores, every = result
        layer = self._viewer.add_image(
            scores if image.planes > 1 else scores[0],
            name="score map",
            rgb=False,
            colormap="magenta",
            blending="additive",
            contrast_limits=(0, 1),
            projection_mode="none",
            **placement(replace(image, pixel_um=every * image.pixel_um)),
        )
        return [layer]

    def _add_filters(self, image: Image, filters: np.ndarray) -> list[layers.Layer]:
        """Beside the image and as tall as it, on every plane."""
        size_um, limit = image.height * image.pixel_um / len(filters), np.abs(filters).max() or 1
        layer = self._viewer.add_image(
            filters,
            name="first-layer filters",
            rgb=False,
            contrast_limits=(-limit, limit),
            translate=(size_um / 2, image.width * image.pixel_um + size_um),
            **placement(replace(image, planes=1, pixel_um=size_um)),
        )
        self._viewer.reset_view()
        return [layer]
