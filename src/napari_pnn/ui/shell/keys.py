"""The one key map. It leaves napari its own keys for points: 1, 4, 5, A, P, S, V, Z, Space."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Any

from app_model.types import OperatingSystem
from napari.utils.key_bindings import coerce_keybinding
from qtpy.QtGui import QKeySequence


class Key(StrEnum):
    ADD = "2"
    SELECT = "3"
    NEXT_POINT = "N"
    ACCEPT = "K"
    REJECT = "R"
    ACCEPT_SHOWN = "Shift+K"
    COMPLETE = "Shift+D"
    ACCEPT_AND_GO_ON = "Enter"
    REJECT_DENDRITE = "Shift+R"
    NEXT_DENDRITE = "."
    PREVIOUS_DENDRITE = ","
    STRIP = "D"
    GALLERY = "G"
    HIDE_MARKS = "H"
    PROJECTION = "F"
    CHANNELS = "C"
    BRIGHTER = "]"
    DARKER = "["
    TAG = "T"
    MUSHROOM = "Shift+M"
    STUBBY = "Shift+S"
    THIN = "Shift+T"
    FILOPODIUM = "Shift+F"
    EXCLUDE = "X"
    UNDO = "Ctrl+Z"
    REDO = "Ctrl+Shift+Z"
    COPY = "Ctrl+C"
    PASTE = "Ctrl+V"
    NEXT_IMAGE = "PageDown"
    PREVIOUS_IMAGE = "PageUp"
    # Only during blind rating, when there is no points layer to claim S.
    WEAK = "W"
    MEDIUM = "M"
    STRONG = "S"
    UNSURE = "U"
    BACK = "B"

    @property
    def binding(self) -> str:
        """As napari hears it. Qt calls a Mac's Command key Ctrl, and napari calls it Meta."""
        return self.replace("Ctrl", "Meta") if OperatingSystem.current().is_mac else self.value

    @property
    def label(self) -> str:
        """As this keyboard prints it: ⌘Z on a Mac."""
        portable = self.replace("PageDown", "PgDown").replace("PageUp", "PgUp")
        return QKeySequence(portable).toString(QKeySequence.SequenceFormat.NativeText)


def bind(target: Any, key: Key, action: Callable[[], object] | None) -> None:
    """Bind a key on a viewer or a layer; None frees it."""

    def handler(_: object) -> None:
        # napari calls whatever a handler returns when the key is released, so return nothing.
        if action:
            action()

    target.bind_key(key.binding, handler if action else None, overwrite=True)


def pass_to_viewer(layer: Any, viewer: Any) -> None:
    """The active layer hears a key first, and to a shapes layer 3 would mean delete."""

    def pass_on(key: Key) -> None:
        if handler := viewer.keymap.get(coerce_keybinding(key.binding)):
            handler(viewer)

    for_seeing = (Key.STRIP, Key.PROJECTION, Key.CHANNELS)
    for key in (Key.ADD, Key.SELECT, Key.REJECT, Key.TAG, Key.EXCLUDE, *for_seeing):
        bind(layer, key, partial(pass_on, key))
