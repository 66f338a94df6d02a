"""Dialogs that ask the user. None of them blocks: each calls back with the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QInputDialog, QLabel, QMessageBox, QWidget

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.workflows.images import check_size

_TITLE = "napari-pnn"
_ANSWERS: dict[str, dict[str, Any]] = {
    "units": {"They are in pixels": "px", "They are in µm": "um"},
    "first_plane": {"The first plane is 0": 0, "The first plane is 1": 1},
    "skip_bad_rows": {"Import the other rows": True},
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


def settle(parent: QWidget, error: MissingChoiceError, then: Callable[[Any], object]) -> None:
    """Ask for what the input left open."""
    if answers := _ANSWERS.get(error.option):
        choose(parent, f"{error}.", {text: partial(then, value) for text, value in answers.items()})
    elif error.choices:
        dialog = _input_dialog(parent, f"{error}.\n\nWhich {error.option} is it?")
        dialog.setComboBoxItems(list(error.choices))
        dialog.textValueSelected.connect(then)
        _open(dialog)
    else:
        _ask_size(parent, f"{error}.", then)


def parse_size(text: str) -> float:
    try:
        size = float(text.replace(",", ".").removesuffix("µm").removesuffix("um"))
    except ValueError:
        raise InputError(f"{text!r} is not a size. Type a number of µm, such as 0.12.") from None
    check_size("size", size)
    return size


def _ask_size(parent: QWidget, cause: str, then: Callable[[float], object]) -> None:
    def answered(text: str) -> None:
        try:
            size = parse_size(text)
        except InputError as error:
            _ask_size(parent, str(error), then)
        else:
            then(size)

    # The field starts empty, as a suggested number would be a guess.
    dialog = _input_dialog(parent, f"{cause}\n\nHow many µm wide is one pixel?")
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
