"""Collects every word that a window could show, to search it for planted markers."""

import re

from qtpy.QtCore import QAbstractItemModel, Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QApplication, QWidget

MARKER = "zqleak"
_PROPERTIES = (
    *("text", "plainText", "title", "windowTitle", "toolTip", "statusTip", "whatsThis"),
    *("placeholderText", "currentText", "format", "accessibleName"),
)
_ROLES = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)


def words_of(driver, hidden_too=True):
    driver.settle()
    viewer, window = driver.viewer, driver.window
    words = [viewer.title, viewer.status, viewer.help, viewer.tooltip.text]
    for layer in viewer.layers:
        words += [layer.name, layer.metadata, layer.source, layer.help, layer.axis_labels]
        words += [layer.features.to_csv()] if hasattr(layer, "features") else []
    things = [window, *window.findChildren(QWidget), *window.findChildren(QAction)]
    for thing in things + QApplication.topLevelWidgets():
        if hidden_too or thing.isVisible():
            words += [thing.property(name) for name in _PROPERTIES]
    for model in window.findChildren(QAbstractItemModel):
        if type(model).__module__.startswith("napari_pnn"):
            cells = [(r, c) for r in range(model.rowCount()) for c in range(model.columnCount())]
            words += [model.data(model.index(*cell), role) for cell in cells for role in _ROLES]
    return [str(word) for word in words if word]


def leaks(driver, hidden_too=True):
    secret = re.compile(rf"{MARKER}|(pattern|cluster) \d", re.IGNORECASE)
    return [word for word in words_of(driver, hidden_too) if secret.search(word)]
