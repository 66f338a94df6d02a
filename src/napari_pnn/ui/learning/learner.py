"""Learning while the user reviews."""

from functools import partial

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_pnn.errors import InputError
from napari_pnn.study.records import Kind, Role
from napari_pnn.study.store import Study
from napari_pnn.ui.shell.jobs import Job, JobRunner
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, text
from napari_pnn.workflows.learning import learned_rule
from napari_pnn.workflows.learning.learned_rule import FEWEST_OF_EACH, Learning

_PAUSE_MS = 600
_NEW_DECISIONS = 10
"""For each change of the rule. An undone change thus stays undone until there is more to go on."""


class Learner(QObject):
    """Fits the rule in each pause between clicks, in a process of its own.

    The study takes it up only as the next image is shown. Points must not come or go while a
    person is looking at them, who might accept one that they have not seen.
    """

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._workspace = workspace = main_window.workspace
        self.latest: dict[Role, Learning] = {}
        self.jobs = jobs = JobRunner(self)
        self._study: Study | None = None
        self._image_id: int | None = None
        self._assessed_at = -1
        self._decisions_at_last_change: dict[Role, int] = {}
        self._pause = QTimer(self, interval=_PAUSE_MS, singleShot=True, timeout=self._assess)
        self._next_image = QTimer(self, interval=0, singleShot=True, timeout=self._apply_if_due)
        workspace.changed.connect(self._follow)
        workspace.points_changed.connect(self._pause.start)
        workspace.window.destroyed.connect(lambda: jobs.close())
        self._follow()

    def can_apply(self, role: Role) -> bool:
        study, learning = self._workspace.study, self.latest.get(role)
        return bool(study and learning and learned_rule.changes_rule(study, learning))

    def apply(self, role: Role) -> None:
        learning = self.latest[role]
        with self._workspace.editing() as study:
            self._decisions_at_last_change[role] = learning.decisions
            learned_rule.apply_learning(study, learning)
        now = "by the learned rule" if learning.is_better else "by the model alone"
        self._workspace.tell(f"All proposals are now scored {now}. You can undo this.")

    def _follow(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        if study is not self._study:
            self.jobs.cancel()
            self._study, self._assessed_at, self.latest = study, -1, {}
            self._decisions_at_last_change = {}
            self._assess()
        elif (image and image.id) != self._image_id:
            self._next_image.start()
        self._image_id = image.id if image else None
        self._pause.start()

    def _assess(self) -> None:
        study = self._workspace.study
        if study is None or study.kind is Kind.NETS or study.history.revision == self._assessed_at:
            return
        self._assessed_at = study.history.revision
        for role in Role:
            if study.rule(role).model and (role in self.latest or _has_rejections(study, role)):
                done, failed = partial(self._keep, role), partial(self._forget, role)
                self.jobs.submit(
                    Job(role, learned_rule.assess, (study, role), {}, done, failed, True)
                )
            else:
                self._keep(role, None)

    def _keep(self, role: Role, learning: Learning | None) -> None:
        # What was decided before the study was opened is no reason to change it.
        self._decisions_at_last_change.setdefault(role, learning.decisions if learning else 0)
        self.latest.pop(role, None)
        self.latest |= {role: learning} if learning else {}
        self.changed.emit()

    def _forget(self, role: Role, error: Exception) -> None:
        """Nobody asked for this work, so a missing model waits to be reported by Detect."""
        self._keep(role, None)
        if not isinstance(error, InputError):
            self._workspace.report_failure(error)

    def _apply_if_due(self) -> None:
        study = self._workspace.study
        if study and study.settings.learn_while_reviewing and not self._workspace.is_rating_blind:
            for role in filter(self.can_apply, Role):
                new = self.latest[role].decisions - self._decisions_at_last_change[role]
                if new >= _NEW_DECISIONS:
                    self.apply(role)


class LearningBar(QWidget):
    """How well the learned rule agrees with the user so far, and a button to use it at once."""

    def __init__(self, panel: Panel, role: Role = Role.PRIMARY) -> None:
        super().__init__()
        self.role = role
        self._workspace = panel.workspace
        self._learner = panel.main_window.part(Learner)
        self.label = text()
        self.update_button = panel.button(
            "Update scores",
            lambda: self._learner.apply(self.role),
            tip="Rescore all undecided proposals, by the rule if it agrees better than the model",
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.label, stretch=1)
        row.addWidget(self.update_button)
        self._learner.changed.connect(self.refresh)
        self._workspace.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        study, learning = self._workspace.study, self._learner.latest.get(self.role)
        if learning is None:
            self.label.setText(f"Learning starts at {FEWEST_OF_EACH} rejected proposals.")
        elif learning.agreement is None:
            self.label.setText(learning.summary)
        else:
            agreement, has_rule = learning.agreement, bool(study and study.rule(self.role).learned)
            self.label.setText(
                f"Agreement, {agreement.decisions:,} decisions:\n"
                f"learned rule {agreement.learned:.0%}{' (in use)' * has_rule}, "
                f"model {agreement.model:.0%}"
            )
        self.label.setToolTip(learning.summary if learning else "")
        self.update_button.setVisible(self._learner.can_apply(self.role))


def _has_rejections(study: Study, role: Role) -> bool:
    """Enough to be worth starting a process for."""
    return sum(tally.rejected for tally in study.tallies(role=role).values()) >= FEWEST_OF_EACH
