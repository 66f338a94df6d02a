"""The page on which a model is taught, chosen and checked, be it for spines, nets or cells."""

from functools import partial
from html import escape

import numpy as np
from qtpy.QtWidgets import QComboBox, QFormLayout, QPushButton, QSpinBox, QWidget
from superqt.utils import signals_blocked

from napari_pnn.detector.card import CARD_FILE
from napari_pnn.study.records import Role
from napari_pnn.study.store import Study
from napari_pnn.ui.learning.evaluation import EvaluationDialog
from napari_pnn.ui.learning.learner import Learner, LearningBar
from napari_pnn.ui.learning.line_plot import LinePlot
from napari_pnn.ui.learning.model_layers import ModelLayers, View
from napari_pnn.ui.learning.teacher import CompleteRegions, Teacher
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.panel import Panel, highlight, text
from napari_pnn.ui.shell.settings_form import Fold
from napari_pnn.workflows.learning import learned_rule
from napari_pnn.workflows.learning.evaluate import Evaluation
from napari_pnn.workflows.learning.reviewed_images import noun_of, undecided_in_regions
from napari_pnn.workflows.learning.teach import MOST_STEPS, STEPS, Training, trainings
from napari_pnn.workflows.points import models

_ARCHITECTURES = {
    "As the model in use": None,
    "U-Net": "unet",
    "Three-layer window": "window3",
    "Seven-layer window": "window7",
}
_VIEWS = {
    View.MISTAKES: "After evaluating: squares are false negatives, triangles false positives",
    View.SCORES: "The network's confidence at each pixel",
    View.FILTERS: "What the network's first layer responds to",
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
        self._images = ImageBar(self)
        self.row(self._images)
        self.roles = QComboBox()
        self.roles.addItems(["For nets", "For cells"])
        self.roles.activated.connect(lambda _: self.refresh())
        self.row(self.roles)
        self._build_learning()
        self._build_models()
        self._build_fine_tuning()
        self._teacher.changed.connect(self._show_training)
        self._teacher.evaluated.connect(self._present_evaluation)
        self.workspace.jobs.changed.connect(self._enable)
        self.main_window.part(Learner).changed.connect(self._enable)

    def set_active(self, is_active: bool) -> None:
        self._regions.set_shown(is_active)
        if not is_active:
            self._views.hide_all()
            self._teacher.changed.disconnect(self._show_training)
            self._teacher.evaluated.disconnect(self._present_evaluation)
            self.workspace.jobs.changed.disconnect(self._enable)
            self.main_window.part(Learner).changed.disconnect(self._enable)

    def refresh(self) -> None:
        study, image = self._study, self.workspace.image
        self._images.refresh()
        self.roles.setVisible(self._has_cells)
        self.learning.role = self._role
        self.learning.refresh()
        self._learns.setChecked(study.settings.learn_while_reviewing)
        self._last = next(reversed(trainings(study)), None)
        self._outdated.setVisible(image is not None and study.is_outdated(image, self._role))
        self._list_models(models.list_models(study, self._role))
        own = next((model.card.learned for model in self._listed if model.is_in_use), [])
        self._drop.setEnabled(list(study.rule(self._role).learned or own) != own)
        self._show_training()
        self.refresh_points()

    def refresh_points(self) -> None:
        study, image = self._study, self.workspace.image
        noun, tallies = noun_of(study.kind, self._role), study.tallies(role=self._role).values()
        self._accepted = sum(tally.accepted for tally in tallies)
        state = f"Accept, reject and add some {noun}s on the Review page first."
        if self._accepted:
            rejected = sum(tally.rejected for tally in tallies)
            state = f"{self._accepted:,} {noun}s accepted, {rejected:,} rejected."
        if image and (waiting := undecided_in_regions(study, image)):
            state += f" ⚠ Undecided in complete regions, so treated as rejected: {len(waiting):,}."
        self._state.setText(state)
        self._on_choice()

    def _build_learning(self) -> None:
        self.heading("1. Learn from your decisions")
        self._state = self.label()
        self.learning = LearningBar(self)
        self.row(self.learning)
        tip = "Update the scores when you go to another image, if the learned rule agrees better"
        self._learns = self.switch("Learn while I review", True, self._set_learning, tip)
        self._drop = self.button("Remove the rule", self._drop_rule, tip="Use the model alone")
        self.row(self._learns, self._drop)

    def _build_models(self) -> None:
        self.heading("2. Choose a model")
        self.choice = QComboBox(minimumContentsLength=10)
        self.choice.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.choice.currentIndexChanged.connect(self._on_choice)
        self._use = self.button("Use", self._switch, tip="For the whole study, with its threshold")
        self.row(self.choice)
        self._about = self.label()
        self._outdated = self.label("⚠ The proposals are outdated. Detect on the Review page.")
        self._export = self.button("Export model…", self._ask_to_export, tip="As one zip file")
        self.row(self._use, self._export, self.button("Import model…", self._ask_to_import))

        self.heading("3. Evaluate it")
        self._evaluate = self.button(
            "Evaluate on the reviewed images",
            lambda: self._teacher.evaluate(self._chosen.folder, self._role),
        )
        self.row(self._evaluate)
        self._switches = {
            view: self.switch(view, False, partial(self._views.show, view), tip)
            for view, tip in _VIEWS.items()
        }
        self.row(*self._switches.values())
        tip = "Outline a part of this image in which nothing is left to add or reject"
        self.row(
            self.button("Draw a complete region", self._regions.activate, tip=tip),
            self.button("Edit", lambda: self._regions.activate("select"), tip="Drag, or Delete"),
        )

    def _build_fine_tuning(self) -> None:
        self.architecture = QComboBox()
        self.architecture.addItems(list(_ARCHITECTURES))
        self.steps = QSpinBox(minimum=1, maximum=MOST_STEPS, value=STEPS, singleStep=100)
        self._fine_tune = self.button("Fine-tune", self._start, tip="About a minute")
        form = QFormLayout(fields := QWidget())
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(text("Use this if the network misses many points entirely."))
        form.addRow("Network", self.architecture)
        form.addRow("Steps", self.steps)
        form.addRow(self._fine_tune)
        self.fine_tuning = Fold("Fine-tune the network")
        self.fine_tuning.addWidget(fields)
        self.row(self.fine_tuning)
        self.curve = LinePlot("training", "loss", x_end="end")
        self.curve.setFixedHeight(76)
        self.row(self.curve)
        self.verdict = self.label()

    @property
    def _study(self) -> Study:
        assert self.workspace.study is not None
        return self.workspace.study

    @property
    def _has_cells(self) -> bool:
        return any(Role.CELL in image.roles for image in self.workspace.images)

    @property
    def _role(self) -> Role:
        return Role.CELL if self.roles.currentIndex() and self._has_cells else Role.PRIMARY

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
            about = f"Its default confidence threshold is {card.threshold:.2f}"
            if (evaluation := self._teacher.evaluations.get(folder)) and evaluation.figures:
                about += f". F1 here: {evaluation.figures.f1:.2f}"
                about += " (outdated)" * self._teacher.is_evaluation_outdated(folder)
            self._about.setText(f"{about}.")
            self.choice.setToolTip(f"<p>{escape(self._chosen.about)}</p>")
            self._views.choose_model(folder, self._role)
        self._enable()

    def _show_training(self) -> None:
        is_live, last = self._teacher.is_fine_tuning, self._last
        losses = self._teacher.losses if is_live else last.losses if last else []
        share = self._teacher.share_done if is_live else 1
        self.curve.plot(np.linspace(0, share, len(losses)), losses, max(losses, default=0) or 1)
        self.curve.setVisible(is_live or last is not None)
        self.verdict.setText(last.summary if last and not is_live else "")
        self.verdict.setVisible(bool(self.verdict.text()))

    def _enable(self) -> None:
        is_idle, has_models = not self.workspace.jobs.is_busy, bool(self._listed)
        for button in (self._fine_tune, self._evaluate):
            button.setEnabled(is_idle and has_models and self._accepted > 0)
        self._use.setEnabled(is_idle and has_models and not self._chosen.is_in_use)
        self._export.setEnabled(has_models)
        is_evaluated = has_models and self._chosen.folder in self._teacher.evaluations
        self._switches[View.MISTAKES].setEnabled(is_evaluated)
        highlight(self._next_step(), self)

    def _next_step(self) -> QPushButton:
        if self._use.isEnabled():
            return self._use
        can_apply = self.main_window.part(Learner).can_apply(self._role)
        return self.learning.update_button if can_apply else self._evaluate

    def _set_learning(self, learns: bool) -> None:
        with self.workspace.editing() as study:
            learned_rule.learn_while_reviewing(study, learns)

    def _drop_rule(self) -> None:
        with self.workspace.editing() as study:
            learned_rule.drop_rule(study, self._role)

    def _start(self) -> None:
        architecture = _ARCHITECTURES[self.architecture.currentText()]
        self._teacher.fine_tune(architecture, self.steps.value(), self._role)
        self._show_training()

    def _switch(self) -> None:
        folder = self._chosen.folder
        self.workspace.run(
            "Checking the model", models.switch_model, self._study, folder, self._role
        )

    def _ask_to_export(self) -> None:
        chosen = self._chosen
        if file := self.ask_where_to_save("Export model", f"{chosen.folder.name}.zip"):
            with self.workspace.reporting():
                card = models.card_in_use(self._study, self._role) if chosen.is_in_use else None
                self.workspace.tell_outcome(models.give_model(chosen.folder, file, card))

    def _ask_to_import(self) -> None:
        if file := self.ask_file("Import model", f"Models (*.zip {CARD_FILE})"):
            source = file.parent if file.name == CARD_FILE else file
            self.workspace.run("Importing the model", models.take_model, self._study, source)

    def _present_evaluation(self, evaluation: Evaluation) -> None:
        self._switches[View.MISTAKES].setChecked(True)
        self._views.show(View.MISTAKES, True)
        self.refresh_points()
        EvaluationDialog(evaluation, self.workspace.window).show()
