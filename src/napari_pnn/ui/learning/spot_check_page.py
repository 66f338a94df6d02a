"""The page that presents spot checks and shows what they say. Spines and nets each subclass it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import pandas as pd
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QPushButton, QWidget

from napari_pnn.study.spot_checks import SpotCheck
from napari_pnn.study.store import Study
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.seeing import Seeing, SeeingBar
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.table import Table
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from napari_pnn.workflows.points.spot_checks import SpotChecks, Unit, draw_sample, has_spot_checks

_TITLE = "Counting spot checks"


class SpotCheckPage(Panel):
    title = "Spot checks"
    is_blind_safe = True
    survey: ClassVar[Callable[..., SpotChecks]]
    noun: ClassVar[str]
    how_to: ClassVar[str]

    @classmethod
    def button_on(cls, page: Panel) -> QPushButton:
        tip = "Correct the automatic counts by a random sample that you complete, blind"
        return page.button(
            "Spot checks in place of a full review…", lambda: page.parent().turn_to(cls), tip=tip
        )

    def present(self, unit: Unit | None) -> bool:
        """Show a unit of the current image, or none. False if it no longer exists."""
        raise NotImplementedError

    def is_in_view(self) -> bool:
        """Whether the current unit is on the screen. If it is not, this brings it back."""
        raise NotImplementedError

    def complete(self, study: Study, unit: Unit) -> None:
        raise NotImplementedError

    def tools(self) -> list[QWidget]:
        """Buttons for correcting, where clicks alone do not do."""
        return []

    def build(self) -> None:
        self.reviewer = self.main_window.part(Reviewer)
        self.points = self.main_window.part(PointLayer)
        self.checks: SpotChecks | None = None
        self.unit: Unit | None = None
        self._queue: list[Unit] = []
        self._is_active = False
        self._counted_at = -1
        self._soon = QTimer(self, interval=0, singleShot=True, timeout=self._follow)
        self._images = ImageBar(self)
        self.row(self._images)
        self.heading(self.title)
        self._purpose = self.label(
            "Get unbiased densities without reviewing everything. You complete a random sample, "
            "blind, and it corrects each animal's automatic count. About 20% is usually enough."
        )
        self.summary = self.label()
        self._start = self.button("Start checking, blind", self._draw_sample)
        self._back = self.button("Back to review", lambda: self.parent().turn_to(None))
        self.row(self._back, self._start)

        self._accept = self.button(f"Accept {self.noun}", self.accept, Key.ACCEPT_AND_GO_ON)
        undo, redo = partial(self._travel, False), partial(self._travel, True)
        self._while_checking: list[QWidget] = [self.label(self.how_to)]
        for row in (
            self.tools(),
            [self._accept],
            [self.button("Undo", undo, Key.UNDO), self.button("Redo", redo, Key.REDO)],
            [self.button("Pause", self._pause, tip="And show the confidence intervals")],
            [SeeingBar(self)],
        ):
            self.row(*row)
            self._while_checking += row

        self._unblind = self.label("Untick Blind to see the animals and groups.")
        self.groups, self.animals = Table(), Table()
        self._results = [self.label("Error of the automatic count:"), self.groups]
        self.column.addWidget(self.groups, stretch=40)
        self._results += [self.label("Corrected density:"), self.animals]
        self.column.addWidget(self.animals, stretch=100)

    def set_active(self, is_active: bool) -> None:
        self._is_active, reviewer = is_active, self.reviewer
        for key, own, usual in (
            (Key.ACCEPT_AND_GO_ON, self.accept, reviewer.accept_and_go_on),
            (Key.UNDO, partial(self._travel, False), reviewer.undo),
            (Key.REDO, partial(self._travel, True), reviewer.redo),
        ):
            bind(self.main_window.viewer, key, own if is_active else usual)
        if not is_active:
            self._soon.stop()
            self.present(None)

    def refresh(self) -> None:
        self._images.refresh()
        if not self.workspace.is_counting_blind:
            self._queue = []
        self._show_state()
        self._soon.start()  # It may turn to another image, which a refresh must not.

    def accept(self) -> None:
        seeing = self.main_window.part(Seeing)
        if not seeing.shows_marks:  # "as shown" must include them
            seeing.show_marks(True)
        elif (unit := self.unit) and not self._soon.isActive() and self.is_in_view():
            with self.workspace.editing() as study:
                self.complete(study, unit)

    def _draw_sample(self) -> None:
        def start(checks: SpotChecks) -> None:
            if not self._is_active:
                return
            known = None if self.workspace.is_counting_blind else self.workspace.image
            with self.workspace.editing() as study:
                if not self.workspace.is_counting_blind:
                    set_counting_blind(study, True, on_screen=known)
            # Not first the image whose name the user has just read.
            others = (unit for unit in checks.queue if not known or unit.image_id != known.id)
            first = next(others, None)
            self.checks, self._queue = checks, sorted(checks.queue, key=lambda u: u is not first)
            self._follow()

        self.workspace.run(_TITLE, draw_sample, self.workspace.study, type(self).survey, then=start)

    def _pause(self) -> None:
        self._queue = []
        self._follow()

    def _follow(self) -> None:
        """The current unit is the first that the store has no check of, so undo needs no code."""
        workspace = self.workspace
        assert workspace.study is not None
        done = {check.unit for check in workspace.study.records(SpotCheck)}
        self.unit = None
        for unit in [unit for unit in self._queue if unit.key not in done]:
            if workspace.image is None or workspace.image.id != unit.image_id:
                self.present(None)
                workspace.show(unit.image_id)
            if workspace.image and self.present(unit):
                self.unit = unit
                break
            self._queue.remove(unit)
        self._soon.stop()
        if self.unit is None:
            self.present(None)
            self._count_anew(workspace.study)
        self._show_state(sum(unit.key in done for unit in self._queue))

    def _count_anew(self, study: Study) -> None:
        def show(checks: SpotChecks) -> None:
            if self._is_active and self.unit is None:
                self.checks, self._queue = checks, []
                self._show_state()

        if study.history.revision != self._counted_at and has_spot_checks(study):
            self._counted_at, self.checks = study.history.revision, None
            self.workspace.run_latest(_TITLE, type(self).survey, study, then=show)

    def _travel(self, is_redo: bool) -> None:
        """Checks go from image to image, and undo must follow them back."""
        study = self.workspace.study
        if study and self.unit and (image_id := study.history.last_decided_image(undone=is_redo)):
            self.workspace.show(image_id)
        self.reviewer.redo() if is_redo else self.reviewer.undo()

    def _show_state(self, just_checked: int | None = None) -> None:
        checks, is_checking = self.checks, self.unit is not None
        if checks and is_checking and just_checked is not None:
            self.summary.setText(checks.progress(just_checked))
        elif not is_checking:
            self.summary.setText(checks.summary if checks else "")
        for widget in self._while_checking:
            widget.setVisible(is_checking)
        has_results, is_counting_blind = (
            bool(checks and not is_checking),
            self.workspace.is_counting_blind,
        )
        self._purpose.setVisible(not checks)
        self._start.setText("Check more, blind" if checks else "Start checking, blind")
        self._start.setVisible(not is_checking and not (checks and not checks.queue))
        self._back.setVisible(not is_checking)
        self._unblind.setVisible(has_results and is_counting_blind)
        for widget in self._results:
            widget.setVisible(has_results and not is_counting_blind)
        # Hidden is not enough: while blind, no widget holds a name.
        is_open = checks and has_results and not is_counting_blind
        self.groups.show_rows(checks.groups_in_words if checks and is_open else pd.DataFrame())
        self.animals.show_rows(checks.animals_in_words if checks and is_open else pd.DataFrame())
        highlight(self._accept if is_checking else self._start, self)
