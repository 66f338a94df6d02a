"""The page on which a model is taught, chosen and checked, be it for spines or nets."""

from functools import partial
from html import escape

import numpy as np
from qtpy.QtWidgets import QComboBox, QFormLayout, QPushButton, QSpinBox, QWidget
from superqt.utils import signals_blocked

from napari_pnn.detector.card import CARD_FILE
from napari_pnn.ui.learning.evaluation import EvaluationDialog
from napari_pnn.ui.learning.line_plot import LinePlot
from napari_pnn.ui.learning.model_layers import ModelLayers, View
from napari_pnn.ui.learning.teacher import CompleteRegions, Teacher
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.settings_form import Fold
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.learning.evaluate import Evaluation
from napari_pnn.workflows.learning.reviewed_images import TARGETS, undecided_in_regions
from napari_pnn.workflows.learning.teach import MOST_STEPS, STEPS
from napari_pnn.workflows.learning.trainings import Training, trainings
from napari_pnn.workflows.points import models
from napari_pnn.workflows.points.detection import detect_study

_ARCHITECTURES = {
    "As the model in use": None,
    "U-Net": "unet",
    "Three-layer window": "window3",
    "Seven-layer window": "window7",
}
_VIEWS = {
    View.MISTAKES: "After evaluating: squares are misses, and triangles false alarms",
    View.SCORES: "How sure the model is at each pixel",
    View.FILTERS: "What the model's first layer responds to",
}


class TeachPage(Panel):
    title = "Teach"

    def build(self) -> None:
        self._teacher = self.main_window.part(Teacher)
        self._regions = self.main_window.part(CompleteRegions)
        self._views = self.main_window.part(ModelLayers)
        self._listed: list[models.ListedModel] = []
        self._last: Training | None = None
        self._accepted = 0
        self._is_detection_outdated = False
        self._images = ImageBar(self)
        self.row(self._images)
        self._build_teaching()
        self._build_models()
        self._teacher.changed.connect(self._show_training)
        self._teacher.evaluated.connect(self._present_evaluation)
        self.workspace.jobs.changed.connect(self._enable)

    def set_active(self, is_active: bool) -> None:
        self._regions.set_shown(is_active)
        if not is_active:
            self._views.hide_all()
            self._teacher.changed.disconnect(self._show_training)
            self._teacher.evaluated.disconnect(self._present_evaluation)
            self.workspace.jobs.changed.disconnect(self._enable)

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        self._images.refresh()
        past = trainings(study)
        self._last = past[-1] if past else None
        run = study.detection(self.workspace.image) if self.workspace.image else None
        self._is_detection_outdated = run is not None and run.model != study.settings.model
        self._list_models(models.list_models(study))
        self._show_training()
        self.refresh_points()

    def refresh_points(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        assert study is not None
        noun, tallies = TARGETS[study.kind].noun, study.tallies().values()
        self._accepted = sum(tally.accepted for tally in tallies)
        complete = counted(sum(image.complete for image in self.workspace.images), "image")
        regions = counted(len(study.shapes(self._regions.role)), "region")
        state = (
            f"{self._accepted:,} accepted, {sum(tally.rejected for tally in tallies):,} rejected.\n"
            f"Complete: {complete}, {regions}."
            if self._accepted
            else f"Accept, reject and add some {noun}s on the Review page first."
        )
        if image and (waiting := undecided_in_regions(study, image)):
            state += f" ⚠ Undecided in this image's regions, so taught as wrong: {len(waiting):,}."
        self._state.setText(state)
        self._draw.setToolTip(f"Outline a part in which every {noun} has a point")
        self._on_choice()

    def _build_teaching(self) -> None:
        self.heading("1. Teach")
        self._state = self.label()
        self._draw = self.button("Draw a complete region", self._regions.activate)
        edit = self.button(
            "Edit regions", lambda: self._regions.activate("select"), tip="Drag, or Delete"
        )
        self.row(self._draw, edit)
        self._teach = self.button("Teach from my corrections", self._start, tip="About a minute")
        self.row(self._teach)
        self.curve = LinePlot("training", "loss", x_end="end")
        self.curve.setFixedHeight(76)
        self.row(self.curve)
        self.verdict = self.label()
        self.architecture = QComboBox()
        self.architecture.addItems(list(_ARCHITECTURES))
        self.steps = QSpinBox(minimum=1, maximum=MOST_STEPS, value=STEPS, singleStep=100)
        form = QFormLayout(fields := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Network", self.architecture)
        form.addRow("Steps", self.steps)
        expert = Fold("Expert settings")
        expert.addWidget(fields)
        self.row(expert)

    def _build_models(self) -> None:
        self.heading("2. Choose a model")
        self.choice = QComboBox(minimumContentsLength=10)
        self.choice.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.choice.currentIndexChanged.connect(self._on_choice)
        self.row(self.choice)
        self._about = self.label()
        self._use = self.button("Use", self._switch, tip="For the whole study, with its score")
        self._give = self.button("Give…", self._ask_to_give, tip="Save it for a colleague")
        take = self.button("Take…", self._ask_to_take, tip="Add a colleague's model")
        self._detect = self.button(
            "Detect again",
            lambda: self.workspace.run("Detecting", detect_study, self.workspace.study),
            tip="In all images. What you have decided stays",
        )
        self.row(self._use, self._detect, self._give, take)

        self.heading("3. Check it")
        self._evaluate = self.button(
            "Evaluate on the reviewed images", lambda: self._teacher.evaluate(self._chosen.folder)
        )
        self.row(self._evaluate)
        self._switches = {
            view: self.switch(view, False, partial(self._views.show, view), tip)
            for view, tip in _VIEWS.items()
        }
        self.row(*self._switches.values())

    @property
    def _chosen(self) -> models.ListedModel:
        return self._listed[self.choice.currentIndex()]

    def _list_models(self, listed: list[models.ListedModel]) -> None:
        if listed == self._listed:
            return
        self._listed = listed
        with signals_blocked(self.choice):
            self.choice.clear()
            self.choice.addItems([m.card.name + " (in use)" * m.is_in_use for m in listed])
            self.choice.setCurrentIndex(next((n for n, m in enumerate(listed) if m.is_in_use), 0))

    def _on_choice(self) -> None:
        if self._listed:
            card, folder = self._chosen.card, self._chosen.folder
            about = f"Its own lowest score is {card.threshold:.2f}"
            if (evaluation := self._teacher.evaluations.get(folder)) and evaluation.figures:
                about += f", F1 {evaluation.figures.f1:.2f}"
                about += " (outdated)" * self._teacher.is_evaluation_outdated(folder)
            self._about.setText(about)
            self.choice.setToolTip(f"<p>{escape(self._chosen.about)}</p>")
            self._views.choose_model(folder)
        self._enable()

    def _show_training(self) -> None:
        is_live, last = self._teacher.is_teaching, self._last
        losses = self._teacher.losses if is_live else last.losses if last else []
        share = self._teacher.share_done if is_live else 1
        self.curve.plot(np.linspace(0, share, len(losses)), losses, max(losses, default=0) or 1)
        self.curve.setVisible(is_live or last is not None)
        self.verdict.setText(last.summary if last and not is_live else "")
        self.verdict.setVisible(bool(self.verdict.text()))

    def _enable(self) -> None:
        is_idle, has_models = not self.workspace.jobs.is_busy, bool(self._listed)
        for button in (self._teach, self._evaluate):
            button.setEnabled(is_idle and has_models and self._accepted > 0)
        self._use.setEnabled(is_idle and has_models and not self._chosen.is_in_use)
        self._give.setEnabled(has_models)
        self._detect.setEnabled(is_idle)
        must_detect = self._is_detection_outdated and has_models and self._chosen.is_in_use
        self._detect.setVisible(must_detect)
        self._use.setVisible(not must_detect)
        is_evaluated = has_models and self._chosen.folder in self._teacher.evaluations
        self._switches[View.MISTAKES].setEnabled(is_evaluated)
        highlight(self._next_step(), self)

    def _next_step(self) -> QPushButton:
        if self._use.isEnabled():
            return self._use
        return self._detect if self._is_detection_outdated else self._teach

    def _start(self) -> None:
        self._teacher.teach(_ARCHITECTURES[self.architecture.currentText()], self.steps.value())
        self._show_training()

    def _switch(self) -> None:
        study, folder = self.workspace.study, self._chosen.folder
        self.workspace.run("Checking the model", models.switch_model, study, folder)

    def _ask_to_give(self) -> None:
        folder = self._chosen.folder
        if file := self.ask_where_to_save("Give this model", f"{folder.name}.zip"):
            with self.workspace.reporting():
                self.workspace.tell_outcome(models.give_model(folder, file))

    def _ask_to_take(self) -> None:
        if file := self.ask_file("Take a model", f"Models (*.zip {CARD_FILE})"):
            source = file.parent if file.name == CARD_FILE else file
            self.workspace.run("Adding the model", models.take_model, self.workspace.study, source)

    def _present_evaluation(self, evaluation: Evaluation) -> None:
        self._switches[View.MISTAKES].setChecked(True)
        self._views.show(View.MISTAKES, True)
        self.refresh_points()
        EvaluationDialog(evaluation, self.workspace.window).show()
