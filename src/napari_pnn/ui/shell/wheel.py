"""The wheel scrolls a dock, and never changes a setting that passes under the pointer."""

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import (
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QScrollBar,
    QTabBar,
    QWidget,
)

_TURNED_BY_THE_WHEEL = (QAbstractSlider, QAbstractSpinBox, QComboBox, QTabBar)


class WheelGuard(QObject):
    """Watches a widget and all that it comes to hold."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        self._watch(widget)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.ChildPolished:
            self._watch(event.child())
        elif kind == QEvent.Type.Wheel and _holds_a_choice(watched):
            event.ignore()  # so that it travels on, to what scrolls
            return True
        return False

    def _watch(self, widget: QObject) -> None:
        for each in (widget, *widget.findChildren(QWidget)):
            each.installEventFilter(self)


def _holds_a_choice(widget: QObject) -> bool:
    return isinstance(widget, _TURNED_BY_THE_WHEEL) and not isinstance(widget, QScrollBar)
