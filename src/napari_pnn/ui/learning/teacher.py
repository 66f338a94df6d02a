"""Fine-tuning and evaluating from the window. What they yield outlives the page that shows it."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pnn.study.records import Image, Role, Shape, Status
from napari_pnn.ui.review.shape_layer import ShapeLayer
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.common.outcome import Outcome
from napari_pnn.workflows.common.worker import RELAY
from napari_pnn.workflows.learning.evaluate import Evaluation, evaluate_model
from napari_pnn.workflows.learning.reviewed_images import COMPLETE_REGION, undecided_in_regions
from napari_pnn.workflows.learning.teach import FineTuning, teach
from napari_pnn.workflows.points import review

_TEACHING = "Fine-tuning"


class Teacher(QObject):
    changed = Signal()
    evaluated = Signal(object)

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._workspace = workspace = main_window.workspace
        self._study = workspace.study
        self.losses: list[float] = []
        self.share_done = 0.0
        self._steps = 1
        self.evaluations: dict[Path, Evaluation] = {}  # by the model's folder
        self._evaluated_at: dict[Path, int] = {}
        workspace.jobs.relayed.connect(self._on_relay)
        workspace.changed.connect(self._forget_other_studies)

    @property
    def is_fine_tuning(self) -> bool:
        job = self._workspace.jobs.current
        return job is not None and job.title == _TEACHING

    def is_evaluation_outdated(self, model: Path) -> bool:
        return self._study is None or self._study.history.revision != self._evaluated_at[model]

    def fine_tune(self, architecture: str | None, steps: int, role: Role) -> None:
        def done(result: FineTuning) -> None:
            # The page has the verdict in full.
            self._workspace.tell_outcome(Outcome("", result.problems))

        self.losses, self._steps = [], steps
        choices: dict[str, Any] = {"architecture": architecture, "steps": steps, "on_loss": RELAY}
        self._workspace.run(_TEACHING, teach, self._study, role=role, then=done, **choices)

    def evaluate(self, model: Path, role: Role) -> None:
        assert self._study is not None
        revision = self._study.history.revision

        def done(evaluation: Evaluation) -> None:
            self.evaluations[model], self._evaluated_at[model] = evaluation, revision
            self._workspace.tell_outcome(Outcome("", evaluation.problems))
            self.evaluated.emit(evaluation)

        self._workspace.run("Evaluating", evaluate_model, self._study, model, role=role, then=done)

    def _on_relay(self, arguments: tuple[int, float]) -> None:
        if self.is_fine_tuning:
            step, loss = arguments
            self.losses.append(loss)
            self.share_done = step / self._steps
            self.changed.emit()

    def _forget_other_studies(self) -> None:
        if self._study is not self._workspace.study:
            self._study, self.evaluations = self._workspace.study, {}


class CompleteRegions(ShapeLayer):
    role = COMPLETE_REGION
    name = "complete regions"
    colour = "#F0E442"

    def new_shape(self, image: Image, outline: list[list[float]]) -> Shape:
        QTimer.singleShot(0, self._settle_undecided)  # once the shape is stored
        return super().new_shape(image, outline)

    def _settle_undecided(self) -> None:
        """Ask as for a complete image, or real ones among them would be learned as background."""
        workspace = self._workspace
        study, image = workspace.study, workspace.image
        if not (study and image and (waiting := undecided_in_regions(study, image))):
            return

        def settle(status: Status) -> None:
            with workspace.editing():
                review.decide(study, waiting, status)

        questions.ask_about_undecided(workspace.window, "The complete region", len(waiting), settle)
