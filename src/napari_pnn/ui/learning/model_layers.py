"""Layers that show a model at work: its mistakes, its score map and its first filters."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from qtpy.QtCore import QObject

from napari_pnn.study.records import Image, Role
from napari_pnn.ui.learning.teacher import Teacher
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.learning.evaluate import Evaluation, model_filters, model_scores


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
        self._role = Role.PRIMARY
        self._layers = {view: [OwnLayer[Any](self._viewer) for _ in range(2)] for view in View}
        self._requests: Counter[View] = Counter()
        main_window.image.replaced.connect(self._redraw)

    def choose_model(self, model: Path, role: Role) -> None:
        if (model, role) != (self._model, self._role):
            self._model, self._role = model, role
            self._redraw()

    def show(self, view: View, is_shown: bool) -> None:
        self.shown = self.shown | {view} if is_shown else self.shown - {view}
        self._requests[view] += 1
        request = self._requests[view]
        for own in self._layers[view]:
            own.remove()
        image, study = self._workspace.image, self._workspace.study
        if not (is_shown and image and study) or self._main_window.image.layer is None:
            return

        def draw(make: Callable[[Image, Any], list[layers.Layer]], content: Any) -> None:
            if self._requests[view] == request:
                for own, layer in zip(self._layers[view], make(image, content), strict=False):
                    own.ensure(partial(lambda made: made, layer))
                if view is View.FILTERS:
                    self._viewer.reset_view()

        def compute(make: Callable[..., Any], function: Callable[..., Any], *args: Any) -> None:
            self._workspace.run_latest(view, function, *args, then=lambda found: draw(make, found))

        if view is View.SCORES:
            compute(self._score_layers, model_scores, study, image.stained(self._role), self._model)
        elif view is View.FILTERS:
            compute(self._filter_layers, model_filters, study, self._model)
        elif self._model in self._teacher.evaluations:
            draw(self._mistake_layers, self._teacher.evaluations[self._model])

    def hide_all(self) -> None:
        for view in View:
            self.show(view, False)

    def _redraw(self) -> None:
        for view in sorted(self.shown):
            self.show(view, True)

    def _mistake_layers(self, image: Image, evaluation: Evaluation) -> list[layers.Layer]:
        def add(name: str, zyx: np.ndarray, symbol: str, colour: str) -> layers.Layer:
            where = placement(image)
            layer = layers.Points(
                zyx[:, -len(where["scale"]) :],
                ndim=len(where["scale"]),
                name=f"{name} ({len(zyx)})",
                symbol=symbol,
                size=3.5 * evaluation.reach.radius_um / image.pixel_um,
                face_color="transparent",
                border_color=colour,
                border_width=0.08,
                projection_mode="rescale_linear",
                canvas_size_limits=(8, 300),
                **where,
            )
            layer.editable = False  # An edit here would not reach the study.
            return layer

        found = next(
            (m for each, m in evaluation.matchings.items() if each.image.id == image.id), None
        )
        if found is None:
            return []
        return [
            add("false negatives", found.misses(evaluation.threshold), "square", "#F0E442"),
            add(
                "false positives",
                found.false_alarms(evaluation.threshold),
                "triangle_up",
                "#D55E00",
            ),
        ]

    def _score_layers(self, image: Image, result: tuple[np.ndarray, int]) -> list[layers.Layer]:
        scores, every = result
        layer = layers.Image(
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

    def _filter_layers(self, image: Image, filters: np.ndarray) -> list[layers.Layer]:
        """Beside the image and as tall as it, on every plane."""
        size_um, limit = image.height * image.pixel_um / len(filters), np.abs(filters).max() or 1
        layer = layers.Image(
            filters,
            name="first-layer filters",
            rgb=False,
            contrast_limits=(-limit, limit),
            translate=(size_um / 2, image.width * image.pixel_um + size_um),
            **placement(replace(image, planes=1, pixel_um=size_um)),
        )
        return [layer]
