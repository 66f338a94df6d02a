"""The Blind rating dock: start a round, rate and describe, unblind."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QTabWidget, QWidget

from napari_pnn.study.ratings import Rater, Round
from napari_pnn.study.records import Kind
from napari_pnn.ui import questions
from napari_pnn.ui.booth import ANSWER_KEYS, COLOUR_MAPS
from napari_pnn.ui.docks import NETS
from napari_pnn.ui.docks.dock import Dock
from napari_pnn.ui.docks.exchange import ask_to_export
from napari_pnn.ui.docks.panel import Panel, highlight
from napari_pnn.ui.keys import Key
from napari_pnn.ui.workspace import Workspace
from napari_pnn.workflows import rating
from napari_pnn.workflows.rating_results import TRAITS


class RatingDock(Dock):
    def panel_type(self) -> type[Panel]:
        study = self.workspace.study
        if study is None or study.kind is Kind.SPINES:
            return NoNetsPanel
        return LobbyPanel if study.rounds.open() else NewRoundPanel

    def blind_panel_type(self) -> type[Panel]:
        booth = self.bench.booth
        if booth.rater is None:
            return LobbyPanel
        return GalleriesPanel if booth.is_at_galleries else OneNetPanel


class NoNetsPanel(Panel):
    def build(self) -> None:
        self.label("Open a study of nets to have them rated without knowing their source.")
        self.row(go := self.button("Go to nets", lambda: self.bench.show_dock(NETS)))
        highlight(go, self)


class NewRoundPanel(Panel):
    def build(self) -> None:
        self.label(
            f"A round shows {rating.PER_PATTERN} typical nets of each pattern. Each rater rates them "
            "one at a time, and then describes the patterns side by side.\n\n"
            "Files, animals, groups and pattern numbers stay hidden until you unblind."
        )
        self._start = self.button("Start a blind round", self._start_round)
        self._export = self.button("Export ratings…", lambda: ask_to_export(self))
        self.row(self._start)
        self.row(self._export)

    def refresh(self) -> None:
        has_ratings = bool(self.workspace.study and self.workspace.study.rounds.all())
        self._export.setVisible(has_ratings)
        highlight(self._export if has_ratings else self._start, self)

    def _start_round(self) -> None:
        self.workspace.run("Drawing nets", rating.start_round, self.workspace.study)


class LobbyPanel(Panel):
    def build(self) -> None:
        self.heading("1. Rate")
        self.label("Type your name to begin, or to go on where you stopped.")
        self.name = QLineEdit(placeholderText="Rater's name", maxLength=60)
        self.name.returnPressed.connect(self._enter)
        self.row(self.name, begin := self.button("Begin", self._enter))
        self._raters = self.label()
        self.heading("2. When all raters are done")
        self.row(self.button("Unblind…", self._ask_to_unblind))
        self._reveal = self.button(
            "Show the study without unblinding…",
            self._ask_to_reveal,
            tip="To work on between raters",
        )
        self.row(self._reveal)
        highlight(begin, self)

    def refresh(self) -> None:
        self._raters.setText("\n".join(map(_progress_of, self._round().raters())))
        self._reveal.setVisible(self.workspace.is_blind)

    def _round(self) -> Round:
        round_ = self.workspace.study.rounds.open() if self.workspace.study else None
        assert round_ is not None
        return round_

    def _enter(self) -> None:
        self.bench.booth.enter(self._round(), self.name.text())
        self.bench.focus_canvas()

    def _ask_to_unblind(self) -> None:
        raters = self._round().raters()
        waiting = ", ".join(rater.name for rater in raters if not rater.finished)
        warning = f"\n\nNot finished: {waiting}." if waiting else ""
        self._confirm(
            "Unblinding ends this round for good: no rating can be added or changed afterwards. "
            f"It is logged.{warning if raters else ' Nobody has rated yet.'}",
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


class _BoothPanel(Panel):
    @property
    def rater(self) -> Rater:
        assert self.bench.booth.rater is not None
        return self.bench.booth.rater

    def build_footer(self) -> None:
        booth = self.bench.booth
        self.colours = QComboBox()
        self.colours.addItems(list(COLOUR_MAPS))
        self.colours.setCurrentIndex(list(COLOUR_MAPS.values()).index(booth.colour_map))
        self.colours.currentTextChanged.connect(
            lambda name: booth.set_colour_map(COLOUR_MAPS[name])
        )
        self.colours.activated.connect(self.bench.focus_canvas)
        self.row(self.colours, self.button("Stop for now", booth.leave, tip="All is saved"))


class OneNetPanel(_BoothPanel):
    def build(self) -> None:
        booth = self.bench.booth
        self.heading("How strong is this net?")
        self._place = self.label()
        for answer, key in ANSWER_KEYS.items():
            self.row(self.button(answer.capitalize(), partial(booth.rate, answer), key))
        self._back = self.button("Back", booth.go_back, Key.BACK)
        self.column.addSpacing(12)
        self.row(self._back)
        self.build_footer()

    def refresh(self) -> None:
        position, given = self.bench.booth.position, self.rater.ratings()
        before = f" You said: {given[position][0]}." if position < len(given) else ""
        self._place.setText(
            f"{self.rater.name}: {position + 1} of {len(self.rater.sequence)}.{before}"
        )
        self._back.setEnabled(position > 0)


class GalleriesPanel(_BoothPanel):
    def build(self) -> None:
        self.heading("Describe each pattern")
        self.label("What do its nets share, and how do they differ from the others?")
        self.tabs = QTabWidget()
        for gallery in self.rater.galleries:
            self.tabs.addTab(
                DescriptionForm(self.workspace, self.rater, gallery), f"Pattern {gallery}"
            )
        self.column.addWidget(self.tabs, stretch=100)
        self._go_on = self.button("", self._go_on_or_finish)
        self.tabs.currentChanged.connect(self.refresh)
        self.row(self._go_on)
        self.build_footer()
        highlight(self._go_on, self)

    def refresh(self) -> None:
        self._go_on.setText("Finish" if self._is_last() else "Next pattern")

    def _is_last(self) -> bool:
        return self.tabs.currentIndex() == self.tabs.count() - 1

    def _go_on_or_finish(self) -> None:
        if self._is_last():
            self.bench.booth.leave(finished=True)
        else:
            self.tabs.setCurrentIndex(self.tabs.currentIndex() + 1)


class DescriptionForm(QWidget):
    """The paper's traits and free text for one gallery, saved with every keystroke."""

    def __init__(self, workspace: Workspace, rater: Rater, gallery: str) -> None:
        super().__init__()
        self._workspace = workspace
        self._describe = partial(rater.describe, gallery)
        saved = rater.descriptions().get(gallery, {})
        form = QFormLayout(self)
        self.traits = {trait: QComboBox() for trait in TRAITS}
        for trait, box in self.traits.items():
            box.addItems(["", *TRAITS[trait]])
            box.setCurrentText(saved.get(trait, ""))
            box.currentTextChanged.connect(self._save)
            form.addRow(trait.capitalize(), box)
        self.words = QPlainTextEdit(placeholderText="In your own words")
        self.words.setPlainText(saved.get("description", ""))
        self.words.textChanged.connect(self._save)
        form.addRow(self.words)

    def _save(self, *_: object) -> None:
        answers = {trait: box.currentText() for trait, box in self.traits.items()}
        with self._workspace.reporting():
            self._describe(answers | {"description": self.words.toPlainText()})


def _progress_of(rater: Rater) -> str:
    rated = f"{len(rater.ratings())} of {len(rater.sequence)} rated"
    return f"{rater.name}: {'finished' if rater.finished else rated}"
