"""Keeping everything that could unblind a rater out of the window."""

from typing import Any

from napari import layers
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QDialog, QDockWidget

from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.ui.shell.workspace import Workspace

BLIND_SAFE = "napari_pnn_blind_safe"
"""The Qt property of a dock's content that hides its own secrets."""


class Blindfold(QObject):
    """While the study is blind, sets aside the user's layers and other plugins' docks.

    The plugin's own layers and docks need no help: a blind workspace has no names to show.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._viewer = workspace.viewer
        self._is_on = False
        self._layers: list[layers.Layer] = []
        self._docks: list[QDockWidget] = []
        self._title = ""
        self._soon = QTimer(self, singleShot=True, interval=0, timeout=self._set_aside)
        workspace.changed.connect(self._follow)
        self._viewer.layers.events.inserted.connect(self._on_news)
        self._viewer.events.status.connect(self._on_status)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # The main window lays itself out anew whenever a dock is added or shown.
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.ChildPolished):
            self._on_news()
        return False

    def _follow(self) -> None:
        if self._workspace.hides_identities == self._is_on:
            return
        self._is_on = self._workspace.hides_identities
        window = self._workspace.window
        if self._is_on:
            self._title, self._viewer.title = self._viewer.title, "Blind"
            for dialog in window.findChildren(QDialog):
                dialog.close()
            self._set_aside()
            window.installEventFilter(self)
        else:
            window.removeEventFilter(self)
            self._viewer.title = self._title
            self._viewer.layers.extend(self._layers)
            for dock in window.findChildren(QDockWidget):
                if dock in self._docks:
                    dock.show()
            self._layers, self._docks = [], []

    def _on_news(self, *_: Any) -> None:
        if self._is_on:
            self._soon.start()

    def _on_status(self) -> None:
        """A thread works out the status bar, and may report on a layer that has since gone."""
        status = self._viewer.status
        if self._is_on and isinstance(status, dict):
            own = [layer.name for layer in self._viewer.layers if OWN_LAYER in layer.metadata]
            if status.get("layer_name") not in own:
                self._viewer.status = ""

    def _set_aside(self) -> None:
        if not self._is_on:
            return
        viewer = self._viewer
        if foreign := [layer for layer in viewer.layers if OWN_LAYER not in layer.metadata]:
            self._layers += foreign
            for layer in foreign:
                viewer.layers.remove(layer)
            self._workspace.tell("Your own layers are hidden until the blinding ends.")
        for dock in self._workspace.window.findChildren(QDockWidget):
            if not dock.isHidden() and not self._is_safe(dock):
                self._docks.append(dock)
                dock.hide()
        for notification in internals.notifications(viewer):
            notification.close()
        viewer.status = ""
        viewer.tooltip.text = ""
        viewer.canvas.overlays.text.text = ""

    def _is_safe(self, dock: QDockWidget) -> bool:
        content = dock.widget()
        own = content is not None and content.property(BLIND_SAFE)
        return bool(own) or dock in internals.layer_docks(self._viewer)
