"""Dialogs that ask the user. None of them blocks: each calls back with the answer."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QInputDialog, QLabel, QMessageBox, QWidget

from napari_pnn.calibration import check_size
from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.study.records import Status
from napari_pnn.ui.shell.reading_choices import LevelChoice, PreviewChoice
from napari_pnn.workflows.cohort.images import UNKNOWN
from napari_pnn.workflows.cohort.previews import PreviewedChoiceError
from napari_pnn.workflows.common.outcome import counted

_TITLE = "napari-pnn"
_Z_STEP = (
    "How many µm apart are its planes? If you do not know, leave this empty: you can detect and "
    "review without it, and will be asked again before lengths are measured."
)
_ANSWERS: dict[str, dict[str, Any]] = {
    "units": {"They are in pixels": "px", "They are in µm": "um"},
    "first_plane": {"The first plane is 0": 0, "The first plane is 1": 1},
    "skip_bad_rows": {"Import the other rows": True},
    "stack": {"Each file is an image": False, "They are the planes of a z-stack": True},
}


def choose(parent: QWidget, text: str, actions: Mapping[str, Callable[[], object]]) -> None:
    """A button for each action, and Cancel, which is the default."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, _TITLE, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    for label, action in actions.items():
        button = box.addButton(label, QMessageBox.ButtonRole.AcceptRole)
        button.clicked.connect(lambda _=False, action=action: action())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    _open(box)


def ask_about_undecided(
    parent: QWidget, whose: str, count: int, then: Callable[[Status], object]
) -> None:
    answers = {"Accept them": Status.ACCEPTED, "Reject them": Status.REJECTED}
    actions = {text: partial(then, status) for text, status in answers.items()}
    choose(parent, f"{whose} still has {counted(count, 'undecided point')}.", actions)


def settle(parent: QWidget, error: MissingChoiceError, then: Callable[[Any], object]) -> None:
    """Ask for what the input left open."""
    if answers := _ANSWERS.get(error.option):
        choose(parent, f"{error}.", {text: partial(then, value) for text, value in answers.items()})
    elif isinstance(error, PreviewedChoiceError):
        _open(PreviewChoice(parent, error, then))
    elif error.option == "levels":
        LevelChoice(parent, error.choices, then).open()
    elif error.option == "z_um":
        ask_size(parent, f"{error}.", _Z_STEP, then, if_empty=UNKNOWN)
    elif error.choices:
        dialog = _input_dialog(parent, f"{error}.\n\nWhich {error.option} is it?")
        dialog.setComboBoxItems(list(error.choices))
        dialog.textValueSelected.connect(then)
        _open(dialog)
    else:
        ask_size(parent, f"{error}.", "How many µm wide is one pixel?", then)


def ask_text(
    parent: QWidget, question: str, offers: Sequence[str], then: Callable[[str], object]
) -> None:
    """Ask for one of the offers, or any other text."""
    dialog = _input_dialog(parent, question)
    dialog.setComboBoxItems(list(offers))
    dialog.setComboBoxEditable(True)
    dialog.textValueSelected.connect(then)
    _open(dialog)


def parse_size(text: str) -> float:
    try:
        size = float(text.replace(",", ".").removesuffix("µm").removesuffix("um"))
    except ValueError:
        raise InputError(f"{text!r} is not a size. Type a number of µm, such as 0.12.") from None
    check_size("size", size)
    return size


def ask_size(
    parent: QWidget, cause: str, question: str, then: Callable[[Any], object], if_empty: str = ""
) -> None:
    def answered(text: str) -> None:
        try:
            size = if_empty if if_empty and not text.strip() else parse_size(text)
        except InputError as error:
            ask_size(parent, str(error), question, then, if_empty)
        else:
            then(size)

    # The field starts empty, as a suggested number would be a guess.
    dialog = _input_dialog(parent, f"{cause}\n\n{question}")
    dialog.textValueSelected.connect(answered)
    _open(dialog)


def _input_dialog(parent: QWidget, text: str) -> QInputDialog:
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(_TITLE)
    dialog.setLabelText(text)
    label = dialog.findChild(QLabel)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return dialog


def _open(dialog: QDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
