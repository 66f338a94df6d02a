"""What a rater sees in the dock: one net at a time, then a form for each gallery."""

from functools import partial

from qtpy.QtWidgets import QComboBox, QFormLayout, QPlainTextEdit, QTabWidget, QWidget

from napari_pnn.study.ratings import Rater
from napari_pnn.ui.rating.rating_view import ANSWER_KEYS, COLOUR_MAPS, RatingView
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.nets.ratings.results import TRAITS


class _RaterPanel(Panel):
    @property
    def rater(self) -> Rater:
        rater = self.main_window.part(RatingView).rater
        assert rater is not None
        return rater

    def build_footer(self) -> None:
        view = self.main_window.part(RatingView)
        self.colours = QComboBox()
        self.colours.addItems(list(COLOUR_MAPS))
        self.colours.setCurrentIndex(list(COLOUR_MAPS.values()).index(view.colour_map))
        self.colours.currentTextChanged.connect(lambda name: view.set_colour_map(COLOUR_MAPS[name]))
        self.colours.activated.connect(self.main_window.focus_canvas)
        self.row(self.colours, self.button("Stop for now", view.leave, tip="All is saved"))


class OneNetPanel(_RaterPanel):
    def build(self) -> None:
        view = self.main_window.part(RatingView)
        self.heading("How strong is this net?")
        self._place = self.label()
        for answer, key in ANSWER_KEYS.items():
            self.row(self.button(answer.capitalize(), partial(view.rate, answer), key))
        self._back = self.button("Back", view.go_back, Key.BACK)
        self.column.addSpacing(12)
        self.row(self._back)
        self.build_footer()

    def refresh(self) -> None:
        position, given = self.main_window.part(RatingView).position, self.rater.ratings()
        before = f" You said: {given[position][0]}." if position < len(given) else ""
        self._place.setText(
            f"{self.rater.name}: {position + 1} of {len(self.rater.sequence)}.{before}"
        )
        self._back.setEnabled(position > 0)


class GalleriesPanel(_RaterPanel):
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
            self.main_window.part(RatingView).leave(finished=True)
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
