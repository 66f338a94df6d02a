"""The Shapes page: look at outlines and types, correct them, and choose the study's rules."""

from typing import Any

import numpy as np
import pandas as pd
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QLabel, QTabBar
from superqt.utils import signals_blocked

from napari_pnn.spines.morphology.types import TypeMethod, TypeRules
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.study.records import Point
from napari_pnn.study.shapes import ChannelSettings
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.spines.shapes.editor import TYPE_KEYS, ShapeEditor
from napari_pnn.ui.spines.shapes.layer import OutlineLayer
from napari_pnn.ui.spines.shapes.views import ShapeStrip, ShapeView, TypeGallery, TypePlots
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.spines.measuring import MEAN_BRIGHTNESS, POSITIVE
from napari_pnn.workflows.spines.shapes import learn_spine_types, set_positive_threshold

_VIEWS = {"Image": None, "Strip": ShapeStrip, "Gallery": TypeGallery, "Plots": TypePlots}
_METHODS = {
    TypeMethod.CLASSIFIER: "Types by the classifier",
    TypeMethod.RODRIGUEZ: "Types by Rodriguez et al. 2008",
    TypeMethod.RISHER: "Types by Risher et al. 2014 (Golgi)",
}
_LIMITS = {
    TypeMethod.RODRIGUEZ: {
        "neck_ratio": "Neck: head / neck above",
        "mushroom_head_um": "Mushroom: head above (µm)",
        "thin_ratio": "Thin: length / head above",
    },
    TypeMethod.RISHER: {
        "filopodium_length_um": "Filopodium: length above (µm)",
        "golgi_mushroom_head_um": "Mushroom: head above (µm)",
        "long_thin_length_um": "Thin: length above (µm)",
        "golgi_thin_ratio": "Thin: length / head above",
    },
}
_COLUMNS = {
    "spine_length_um": "Length (µm)",
    "head_diameter_um": "Head (µm)",
    "neck_length_um": "Neck length (µm)",
    "neck_width_um": "Neck width (µm)",
    "volume_um3": "Volume (µm³)",
    "shaft_diameter_um": "Shaft (µm)",
    "integrated_to_shaft": "Brightness / shaft (µm²)",
}


class ShapesPage(Panel):
    title = "Shapes"
    is_blind_safe = True

    def build(self) -> None:
        self.editor = editor = self.main_window.part(ShapeEditor)
        self.view: ShapeView | None = None
        self._stage, self._seeing = self.main_window.part(Stage), self.main_window.part(Seeing)
        self.main_window.part(OutlineLayer)

        self.views = QTabBar(expanding=True, drawBase=False, focusPolicy=Qt.FocusPolicy.NoFocus)
        for title in _VIEWS:
            self.views.addTab(title)
        self.views.currentChanged.connect(self._show_view)
        self.row(self.views)
        self._status = self.label()
        self._resume = self.button("Measure the other images", editor.resume)
        self.row(self._resume)
        self.table = Table()
        self.table.setMinimumHeight(130)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or it would take the keys for types
        self.table.row_chosen.connect(self._go_to)
        self.column.addWidget(self.table, stretch=100)
        self._whole = self.switch("List the whole study", False, lambda _: self._fill())
        tip = "Remove the type and the corrections that were set by hand"
        self.row(self._whole, self.button("Reset to automatic", editor.reset, tip=tip))
        buttons = [
            self.button(name.capitalize(), lambda name=name: editor.set_type(name), key)  # type: ignore[misc]
            for name, key in TYPE_KEYS.items()
        ]
        self.row(*buttons[:2])
        self.row(*buttons[2:])
        self._build_types()
        self._build_channels()
        blur = widgets.FloatSpinBox(label="Resolution (µm)", min=0, max=2, step=0.01)
        blur.tooltip = "The PSF FWHM. It decides which necks are too fine to be given a width"
        blur.native.setSpecialValueText("estimate")
        fields = {"resolution_um": blur}
        self._expert = SettingsForm(self.workspace, "Expert settings", fields, DendriteSettings)
        self.row(self._expert)

        editor.changed.connect(self._fill)
        self._seeing.changed.connect(self._follow_seeing)
        self._stage.changed.connect(self._follow_stage)
        self.main_window.part(PointLayer).selection_changed.connect(self._follow_selection)

    def _build_types(self) -> None:
        self.method = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus)
        self.method.addItems(_METHODS.values())
        self.method.activated.connect(self._choose_method)
        self.row(self.method)
        self.limits = {}
        for method, labels in _LIMITS.items():
            fields = {
                name: widgets.FloatSpinBox(label=label, min=0.05, max=20, step=0.05)
                for name, label in labels.items()
            }
            self.limits[method] = SettingsForm(self.workspace, "Limits", fields, TypeRules)
            self.limits[method].toggled.connect(self._show_plots)
            self.row(self.limits[method])
        tip = "Refit the classifier to the types that were set by hand, for the whole study"
        self._learn = self.button("Learn from corrections", self._start_learning, tip=tip)
        self._forget = self.button("Use shipped classifier", self._use_shipped)
        self.row(self._learn, self._forget)

    def _build_channels(self) -> None:
        self._channels = self.switch(
            f"Show second channels ({Key.CHANNELS.label})", False, self._seeing.show_channels
        )
        self.row(self._channels)
        self.channel = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus, minimumContentsLength=6)
        self.channel.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.channel.activated.connect(lambda _: self._fill())
        self.threshold = QDoubleSpinBox(maximum=1e6, keyboardTracking=False, prefix="≥ ")
        self.threshold.setMinimumWidth(105)  # and not that of its largest value
        self.threshold.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        self.threshold.setToolTip(
            "A spine is positive from this mean grey value in its outline, above the background. "
            "0 sets it automatically"
        )
        self.threshold.valueChanged.connect(self._set_threshold)
        self._positive = QLabel("Positive from")
        self.row(self._positive, self.channel, self.threshold)

    def set_active(self, is_active: bool) -> None:
        if is_active:
            self.main_window.part(PointLayer).activate("pan_zoom")
        else:
            self._close_view()
        self.editor.set_active(is_active)

    def refresh(self) -> None:
        if study := self.workspace.study:
            rules = study.settings_for(TypeRules)
            self.method.setCurrentIndex(list(_METHODS).index(TypeMethod(rules.type_method)))
            for method, form in self.limits.items():
                form.setVisible(method == rules.type_method)
                form.refresh()
            is_classifier = rules.type_method == TypeMethod.CLASSIFIER
            self._learn.setVisible(is_classifier)
            self._forget.setVisible(is_classifier and bool(rules.type_weights))
            self._expert.refresh()

    def _fill(self) -> None:
        editor = self.editor
        if editor.shapes is None:
            return
        self._fill_channels()
        points = list(editor.points.values()) if self._whole.isChecked() else editor.here
        names = {image.id: image.name for image in self.workspace.images}
        order = {image.id: place for place, image in enumerate(self.workspace.images)}
        points.sort(key=lambda point: order[point.image_id])
        rows = [self._row(point) | {"Image": names[point.image_id]} for point in points]
        self.table.show_rows(pd.DataFrame(rows, index=[point.id for point in points]))
        self._follow_selection()
        self._resume.setVisible(editor.is_paused)

    def _row(self, point: Point) -> dict[str, Any]:
        shapes, channel = self.editor.shapes, self.channel.currentData()
        assert shapes is not None
        row = shapes.row_at(shapes.sites[point.id])
        cells: dict[str, Any] = {"Type": shapes.type_of(point) + " (by hand)" * bool(point.tag)}
        cells |= {title: round(row.get(name, np.nan), 2) for name, title in _COLUMNS.items()}
        if channel is not None:
            cells["Second channel"] = row.get(MEAN_BRIGHTNESS + channel, np.nan)
            cells["Positive"] = {True: "yes", False: "no", None: ""}[row.get(POSITIVE + channel)]
        notes = ["corrected by hand"] * row["shape_corrected"] + ["excluded"] * bool(point.excluded)
        for flag in row["flags"]:  # a channel's label may name the group
            notes.append(
                "saturated" if self.workspace.is_counting_blind and "saturated" in flag else flag
            )
        return cells | {"Notes": "; ".join(notes)}

    def _fill_channels(self) -> None:
        shapes, study = self.editor.shapes, self.workspace.study
        assert shapes is not None and study is not None
        names, current = sorted(shapes.thresholds), self.channel.currentData()
        self.channel.clear()
        for number, name in enumerate(names, 1):
            self.channel.addItem(
                f"Second channel {number}" if self.workspace.is_counting_blind else name, name
            )
        self.channel.setCurrentIndex(max(self.channel.findData(current), 0))
        for widget in (self._channels, self._positive, self.channel, self.threshold):
            widget.setVisible(bool(names))
        if names:
            name = self.channel.currentData()
            is_set = name in study.settings_for(ChannelSettings).positive_thresholds
            with signals_blocked(self.threshold):
                self.threshold.setDecimals(1 if shapes.thresholds[name] >= 10 else 4)
                self.threshold.setValue(shapes.thresholds[name])
                self._positive.setText("Positive from" if is_set else "Positive (auto)")
            if isinstance(self.view, TypePlots) and self.view.channel != name:
                self.view.channel = name
                self.view.refresh()

    def _follow_selection(self) -> None:
        editor, shapes = self.editor, self.editor.shapes
        chosen = [point for point in editor.chosen if point.id in editor.points]
        self.table.select(chosen[0].id if len(chosen) == 1 else None)
        if shapes is None or not editor.points:
            self._status.setText("There are no spines yet. Detect or add some on the Review page.")
            return
        here = [shapes.shape_of(point) for point in editor.here]
        lacking = sum(not (shape.has_head and shape.has_length) for shape in here if shape)
        parts = [
            "Drag a square to correct the base, the tip or the head."
            if chosen and editor.picked is None
            else "Click a spine, or a row, to correct it.",
            f"Not fully measurable here: {lacking} of {len(here)}." * bool(lacking),
            f"Still to measure: {len(editor.unmeasured):,}." * bool(editor.unmeasured),
            "Some images cannot be read." * bool(editor.problems),
        ]
        self._status.setText(" ".join(filter(None, parts)))

    def _follow_seeing(self) -> None:
        self._channels.setChecked(self._seeing.shows_channels)

    def _follow_stage(self) -> None:
        if self.view and self._stage.content is not self.view:
            self._show_image()

    def _go_to(self, point_id: int) -> None:
        if not isinstance(self.view, ShapeStrip):
            self._show_image()
        self.editor.go_to(self.editor.points[point_id])
        self.main_window.focus_canvas()

    def _show_image(self) -> None:
        self.views.setCurrentIndex(0)

    def _show_plots(self, is_wanted: bool) -> None:
        if is_wanted:
            self.views.setCurrentIndex(list(_VIEWS.values()).index(TypePlots))

    def _show_view(self, place: int) -> None:
        self._close_view()
        if kind := list(_VIEWS.values())[place]:
            self.editor.picked = None if kind is ShapeStrip else set()
            self.view = view = kind(self.main_window)
            view.left.connect(self._show_image)
            self._stage.show(view)
            if isinstance(view, ShapeStrip):
                view.follow_selection()
        self.editor.changed.emit()
        self.main_window.focus_canvas()

    def _close_view(self) -> None:
        view, self.view, self.editor.picked = self.view, None, None
        if view:
            self._stage.remove(view)
            view.deleteLater()

    def _choose_method(self, place: int) -> None:
        with self.workspace.editing() as study:
            change_settings(study, type_method=list(_METHODS)[place].value)
        self.main_window.focus_canvas()

    def _start_learning(self) -> None:
        self.workspace.run("Learning types", learn_spine_types, self.workspace.study)

    def _use_shipped(self) -> None:
        with self.workspace.editing() as study:
            change_settings(study, type_weights=None, types_learned_from=0)

    def _set_threshold(self, threshold: float) -> None:
        with self.workspace.editing() as study:
            set_positive_threshold(study, self.channel.currentData(), threshold or None)
