"""The row of buttons that tag and exclude, for any page with points."""

from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_pnn.study.records import Kind
from napari_pnn.ui.review.tagging import Tagger
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel


class TagBar(QWidget):
    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._tagger = tagger = panel.main_window.part(Tagger)
        self._exclude = panel.button(
            "", tagger.toggle_exclusion, tip="Leave it out of every analysis, with a reason"
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        noun = "type" if panel.workspace.holds(Kind.SPINES) else "tag"
        tip = f"Of the selected point. Press again for the next {noun}"
        row.addWidget(panel.button(noun.capitalize(), tagger.tag, Key.TAG, tip))
        row.addWidget(panel.button(f"List of {noun}s…", tagger.edit_choices))
        row.addWidget(self._exclude)

    def refresh(self) -> None:
        chosen = self._tagger.chosen
        verb = "Include" if chosen and all(point.excluded for point in chosen) else "Exclude…"
        self._exclude.setText(f"{verb} ({Key.EXCLUDE.label})")
