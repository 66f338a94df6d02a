"""Shows labels on their image before they are imported, and asks what their file leaves open."""

from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QVBoxLayout,
)

from napari_pnn.ui.shell.panel import text
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.labels.importing import import_labels
from napari_pnn.workflows.labels.preview import (
    CLOSE_UP_PX,
    PICTURE_PX,
    Preview,
    as_arguments,
    preview_import,
)

_QUESTIONS = {
    "axes": "In which order are the columns?",
    "units": "What are x and y measured in?",
    "z_units": "What does z stand for?",
    "first_plane": "What is the number of the first plane?",
    "only": "Which time point or image number do you want?",
    "image": "Which image are the labels for?",
}
_ANSWERS = {
    "units": {"px": "pixels", "um": "µm"},
    "z_units": {"plane": "the plane's number", "um": "the depth in µm"},
    "first_plane": {"0": "0, as in napari and Python", "1": "1, as in Fiji"},
}
_AXES = {"c": "channel", "t": "time"}
_MOST_PROBLEMS_SHOWN = 1000


class ImportDialog(QDialog):
    """No answer is chosen beforehand, and nothing is imported until each question has one."""

    def __init__(self, workspace: Workspace, path: Path) -> None:
        super().__init__(workspace.window)
        self.setWindowTitle(f"Import {path.name}")
        self.questions: dict[str, QComboBox] = {}
        self._workspace, self._study, self._path = workspace, workspace.study, path
        self._preview: Preview | None = None
        self._is_open = True
        self._build()
        self.accepted.connect(self._import)
        self.finished.connect(self._forget)
        self._ask_for_preview()

    def _build(self) -> None:
        self._picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._picture.setFixedSize(PICTURE_PX, PICTURE_PX)
        self._close_ups = QLabel(toolTip="Some of the points, each on its own plane")
        self._close_ups.setFixedSize(PICTURE_PX, CLOSE_UP_PX)
        pictures = QVBoxLayout()
        pictures.addWidget(self._picture)
        pictures.addWidget(self._close_ups)

        self._asked = QVBoxLayout()
        self._status = text()
        self._problems = QPlainTextEdit(readOnly=True)
        self._skip = QCheckBox()
        self._skip.toggled.connect(self._enable)
        self._complete = QCheckBox("These are all the points: mark the images complete")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self._go = buttons.addButton("Import", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout()
        column.addLayout(self._asked)
        column.addWidget(self._status)
        column.addWidget(self._problems, stretch=10)
        column.addWidget(self._skip)
        column.addStretch(1)
        column.addWidget(self._complete)
        column.addWidget(buttons)
        row = QHBoxLayout(self)
        row.addLayout(pictures)
        row.addLayout(column)
        self._problems.hide()
        self._skip.hide()

    def _answers(self) -> dict[str, str]:
        boxes = self.questions.items()
        return {option: box.currentData() for option, box in boxes if box.currentIndex() >= 0}

    def _ask_for_preview(self) -> None:
        self._preview = None
        self._status.setText("Reading the labels…")
        self._enable()
        answers, image = self._answers(), self._workspace.image
        self._workspace.run_latest(
            "Previewing labels",
            preview_import,
            self._study,
            self._path,
            answers,
            likely_image=image and image.name,
            then=partial(self._show, answers),
        )

    def _show(self, answers: dict[str, str], preview: Preview) -> None:
        if not self._is_open or answers != self._answers():
            return
        self._preview = preview
        for option, choices in preview.questions.items():
            if option not in self.questions:
                self._add_question(option, choices)
        for option, box in self.questions.items():
            box.setEnabled(option in answers or option in preview.questions)
        self._status.setText(_status(preview))
        self._picture.setPixmap(_pixmap([] if preview.picture is None else [preview.picture]))
        self._close_ups.setPixmap(_pixmap(preview.close_ups))
        problems = [preview.error] * bool(preview.error) + preview.problems
        self._problems.setPlainText("\n".join(problems[:_MOST_PROBLEMS_SHOWN]))
        self._problems.setVisible(bool(problems))
        self._skip.setText(f"Leave out the {counted(preview.bad_rows, 'row')} listed")
        self._skip.setChecked(False)
        self._skip.setVisible(bool(preview.bad_rows))
        self._enable()

    def _add_question(self, option: str, choices: tuple[str, ...]) -> None:
        box = self.questions[option] = QComboBox(placeholderText="Choose…")
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for choice in choices:
            box.addItem(_in_words(option, choice), choice)
        box.setCurrentIndex(-1)
        box.currentIndexChanged.connect(self._ask_for_preview)
        self._asked.addWidget(text(_QUESTIONS[option]))
        self._asked.addWidget(box)

    def _enable(self) -> None:
        preview = self._preview
        self._go.setEnabled(
            preview is not None
            and not (preview.questions or preview.error)
            and (self._skip.isChecked() or not preview.bad_rows)
        )

    def _import(self) -> None:
        arguments = as_arguments(self._answers())
        arguments |= {
            "complete": self._complete.isChecked(),
            "skip_bad_rows": self._skip.isChecked(),
        }
        self._workspace.run("Importing", import_labels, self._study, self._path, **arguments)

    def _forget(self) -> None:
        self._is_open = False
        self.deleteLater()


def _in_words(option: str, choice: str) -> str:
    if option == "axes":
        return ", ".join(_AXES.get(axis, axis) for axis in choice)
    return _ANSWERS.get(option, {}).get(choice, choice)


def _status(preview: Preview) -> str:
    if preview.questions:
        tried = "; ".join(_in_words(option, one) for option, (one, *_) in preview.questions.items())
        return f"The file does not say. Choose, and see whether the rings fit. For now: {tried}."
    if preview.error:
        return "These labels cannot be imported like this."
    return f"{preview.summary} Check that the rings fit. You can undo the import."


def _pixmap(pictures: list[np.ndarray]) -> QPixmap:
    """RGB pictures side by side."""
    if not pictures:
        return QPixmap()
    height = max(len(picture) for picture in pictures)
    gap = 6 * (len(pictures) > 1)
    padded = [np.pad(one, [(0, height - len(one)), (0, gap), (0, 0)]) for one in pictures]
    pixels = np.hstack(padded)
    width = pixels.shape[1]
    picture = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return QPixmap.fromImage(picture.copy())
