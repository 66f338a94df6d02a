"""The Blind rating dock: start a round, let raters in, unblind, and see what they said."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QComboBox, QLineEdit, QPushButton, QSpinBox

from napari_pnn.formats.portable_round import SUFFIX
from napari_pnn.study.ratings import Rater, Round, Scope
from napari_pnn.study.records import Kind
from napari_pnn.ui.exchange.buttons import TABLE_FORMATS, ask_to_export
from napari_pnn.ui.rating.rater_page import GalleriesPanel, OneNetPanel
from napari_pnn.ui.rating.rating_view import RatingView
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.dock import Dock
from napari_pnn.ui.shell.docks import NETS, STUDY
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.side_windows import show_sections
from napari_pnn.workflows.nets.ratings import portable as portable_rating
from napari_pnn.workflows.nets.ratings import rounds as rating

_SCOPES = {
    Scope.TYPICAL: ("Typical nets", "To learn how raters see each pattern."),
    Scope.SAMPLE: ("A sample", "For each animal's shares of weak, medium and strong nets."),
    Scope.ALL: ("All nets", "For those shares from every net that is not excluded."),
}


class RatingDock(Dock):
    parts = (RatingView,)

    def panel_type(self) -> type[Panel]:
        study = self.workspace.study
        if study is None or study.kind is Kind.SPINES:
            return NoNetsPanel
        if round_ := study.rounds.open():
            return GuestLobbyPanel if round_.scope is Scope.GUEST else LobbyPanel
        return NewRoundPanel

    def blind_panel_type(self) -> type[Panel]:
        view = self.main_window.part(RatingView)
        if view.rater is None:
            return self.panel_type()
        return GalleriesPanel if view.is_at_galleries else OneNetPanel


class NoNetsPanel(Panel):
    def build(self) -> None:
        self.label("Open a study of nets to have them rated without knowing their source.")
        self.row(go := self.button("Go to nets", lambda: self.main_window.show_dock(NETS)))
        self.heading("Were you sent nets to rate?")
        self.row(_open_file_button(self))
        highlight(go, self)


class NewRoundPanel(Panel):
    def build(self) -> None:
        self.label(
            "Each rater rates nets one at a time, and then describes the patterns side by side. "
            "Files, animals, groups and pattern numbers stay hidden until you unblind."
        )
        self.scope, self.how_many = QComboBox(), QSpinBox(minimum=1, maximum=999)
        self.scope.addItems([title for title, _ in _SCOPES.values()])
        self.row(self.scope, self.how_many)
        self._purpose = self.label()
        self._start = self.button("Start a blind round", self._start_round)
        self.row(self._start)
        self._results = self.button("Show results", self._show_results)
        self._export = self.button("Export ratings…", lambda: ask_to_export(self, TABLE_FORMATS))
        self.row(self._results, self._export)
        self.heading("Were you sent nets to rate?")
        self.row(_open_file_button(self))
        self.scope.currentIndexChanged.connect(self._on_scope)
        self._on_scope()

    def refresh(self) -> None:
        has_ratings = bool(self.workspace.study and self.workspace.study.rounds.all())
        self._results.setVisible(has_ratings)
        self._export.setVisible(has_ratings)
        highlight(self._results if has_ratings else self._start, self)

    def _scope(self) -> Scope:
        return list(_SCOPES)[self.scope.currentIndex()]

    def _on_scope(self, *_: object) -> None:
        is_sample = self._scope() is Scope.SAMPLE
        self._purpose.setText(_SCOPES[self._scope()][1])
        self.how_many.setVisible(self._scope() is not Scope.ALL)
        self.how_many.setSuffix(" per animal" if is_sample else " per pattern")
        self.how_many.setMaximum(999 if is_sample else 30)
        self.how_many.setValue(rating.PER_ANIMAL if is_sample else rating.PER_PATTERN)

    def _start_round(self) -> None:
        scope, study, number = self._scope(), self.workspace.study, self.how_many.value()
        self.workspace.run(
            "Drawing nets",
            rating.start_round,
            study,
            scope,
            per_pattern=number if scope is Scope.TYPICAL else rating.PER_PATTERN,
            per_animal=number,
        )

    def _show_results(self) -> None:
        from napari_pnn.workflows.nets.ratings.report import rating_sections  # brings matplotlib

        study = self.workspace.study
        show_sections(self.workspace, "ratings", "Blind ratings", rating_sections, study)


class _Lobby(Panel):
    """Where raters come and go while a round is open."""

    def build(self) -> None:
        self.heading("1. Rate")
        self.label("Type your name to begin, or to continue where you stopped.")
        self.name = QLineEdit(placeholderText="Rater's name", maxLength=60)
        self.name.returnPressed.connect(self._enter)
        self._begin = self.button("Begin", self._enter)
        self.row(self.name, self._begin)
        self._raters = self.label()
        highlight(self._begin, self)

    def refresh(self) -> None:
        self._raters.setText("\n".join(map(_progress_of, self._round().raters())))

    def showEvent(self, event: QShowEvent) -> None:
        self.name.setFocus()

    def _round(self) -> Round:
        round_ = self.workspace.study.rounds.open() if self.workspace.study else None
        assert round_ is not None
        return round_

    def _enter(self) -> None:
        self.main_window.part(RatingView).enter(self._round(), self.name.text())
        self.main_window.focus_canvas()

    def _start_folder(self) -> str:
        return str(Path.home())  # the folders beside a study may be named after its groups


class LobbyPanel(_Lobby):
    def build(self) -> None:
        super().build()
        self.label("For a rater on another computer, save the coded nets as one file.")
        save = self.button("Save round file…", self._save_round)
        self.row(save, self.button("Merge answers…", self._merge))
        self.heading("2. When all raters are done")
        self.row(self.button("Unblind…", self._ask_to_unblind))
        self._reveal = self.button(
            "Show the study without unblinding…",
            self._ask_to_reveal,
            tip="To continue your own work between raters",
        )
        self.row(self._reveal)

    def refresh(self) -> None:
        super().refresh()
        self._reveal.setVisible(self.workspace.is_rating_blind)

    def _save_round(self) -> None:
        if path := self.ask_where_to_save("Save the round", f"nets-to-rate{SUFFIX}"):
            self.workspace.run("Saving", portable_rating.export_round, self.workspace.study, path)

    def _merge(self) -> None:
        if path := self.ask_file("Choose a file of answers", "Answers (*.json)"):
            self.workspace.run("Merging", portable_rating.merge_answers, self.workspace.study, path)

    def _ask_to_unblind(self) -> None:
        raters = self._round().raters()
        waiting = ", ".join(rater.name for rater in raters if not rater.finished)
        warning = f"\n\nNot finished: {waiting}." if waiting else ""
        self._confirm(
            "Unblinding ends this round permanently: no rating can be added, merged or changed "
            f"afterwards. It is logged.{warning if raters else ' Nobody has rated yet.'}",
            "Unblind",
            self._round().unblind,
        )

    def _ask_to_reveal(self) -> None:
        self._confirm(
            "This shows files, animals, groups and patterns, so no rater should be looking. It is "
            "logged, and noted with the ratings. The next rater hides the study again.",
            "Show the study",
            self._round().reveal_study,
        )

    def _confirm(self, question: str, answer: str, action: Callable[[], None]) -> None:
        workspace = self.workspace

        def confirmed() -> None:
            with workspace.editing():
                action()
            workspace.step(1)

        questions.choose(workspace.window, question, {answer: confirmed})


class GuestLobbyPanel(_Lobby):
    def build(self) -> None:
        super().build()
        self.heading("2. Send the answers back")
        self._save = self.button("Save answers…", self._save_answers)
        self.row(self._save)
        self.column.addSpacing(12)
        self.row(_open_file_button(self), self.button("Back to my own work", self._put_aside))

    def refresh(self) -> None:
        super().refresh()
        is_done = any(rater.finished for rater in self._round().raters())
        highlight(self._save if is_done else self._begin, self)

    def _save_answers(self) -> None:
        if path := self.ask_where_to_save("Save the answers", "answers.json"):
            self.workspace.run("Saving", portable_rating.save_answers, self.workspace.study, path)

    def _put_aside(self) -> None:
        with self.workspace.editing():
            self._round().reveal_study()
        self.main_window.show_dock(STUDY)


def _open_file_button(panel: Panel) -> QPushButton:
    def ask() -> None:
        if path := panel.ask_file("Choose a round file", f"Nets to rate (*{SUFFIX})"):
            workspace = panel.workspace
            workspace.run("Opening", portable_rating.open_round_file, path, then=workspace.open)

    return panel.button("Open a round file…", ask)


def _progress_of(rater: Rater) -> str:
    rated = f"{len(rater.ratings())} of {len(rater.sequence)} rated"
    return f"{rater.name}: {'finished' if rater.finished else rated}"
