"""The line at the top of a dock that names the image, steps to the others, and blinds."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QWidget
from superqt import QElidingLabel

from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind


class ImageBar(QWidget):
    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._workspace = workspace = panel.workspace
        tips = (
            f"Previous image ({Key.PREVIOUS_IMAGE.label})",
            f"Next image ({Key.NEXT_IMAGE.label})",
        )
        self.previous = panel.button("◀", lambda: workspace.step(-1), tip=tips[0])
        self.next = panel.button("▶", lambda: workspace.step(1), tip=tips[1])
        self._name = QElidingLabel()
        self._name.setTextFormat(Qt.TextFormat.PlainText)
        self._name.setElideMode(Qt.TextElideMode.ElideMiddle)
        about = "Shuffle the images, and hide their files, animals and groups"
        self.blind = panel.switch("Blind", False, self._set_blind, about)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self._name, stretch=1)
        row.addWidget(self.blind)
        for button in (self.previous, self.next):
            button.setFixedWidth(36)
            row.addWidget(button)

    def refresh(self) -> None:
        image, images = self._workspace.image, self._workspace.images
        place = images.index(image) + 1 if image else 0
        name = f"{place} of {len(images)}: {image.name.rpartition('/')[2]}" if image else "No image"
        self._name.setText(name)
        self.blind.setChecked(self._workspace.is_counting_blind)
        self.previous.setEnabled(place > 1)
        self.next.setEnabled(place < len(images))

    def _set_blind(self, is_blind: bool) -> None:
        workspace = self._workspace

        def switch() -> None:
            with workspace.editing() as study:
                set_counting_blind(study, is_blind, on_screen=workspace.image)

        if is_blind:
            switch()
        else:
            self.blind.setChecked(True)
            warning = "This shows files, animals and groups. It is logged, and reports say so."
            questions.choose(workspace.window, warning, {"Stop counting blind": switch})
