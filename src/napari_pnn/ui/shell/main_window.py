"""The parts that serve one window, wired together once and shared by its docks."""

from typing import Any, TypeVar

from napari import Viewer
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_pnn.ui.shell import internals, keys
from napari_pnn.ui.shell.blindfold import Blindfold
from napari_pnn.ui.shell.image_layer import ImageLayer
from napari_pnn.ui.shell.lone_layers import LoneLayers
from napari_pnn.ui.shell.own_layer import OWN_LAYER
from napari_pnn.ui.shell.workspace import Workspace

Part = TypeVar("Part")


class MainWindow(QObject):
    """It belongs to the window, so docks can come and go without losing the study or a job."""

    marks_changed = Signal()
    """What is drawn on the current image, or selected there, is different."""

    def __init__(self, viewer: Viewer) -> None:
        window = internals.main_window(viewer)
        super().__init__(window)
        self.viewer = viewer
        self._parts: dict[type, Any] = {}
        viewer.layers.events.inserted.connect(self._on_layer)
        self.workspace = workspace = Workspace(viewer)
        self.image = image = ImageLayer(workspace)
        self.lone = LoneLayers(workspace)
        self.blindfold = Blindfold(workspace)

        def close() -> None:
            workspace.close()
            image.close()

        window.destroyed.connect(close)
        QApplication.instance().aboutToQuit.connect(workspace.close)

    @classmethod
    def of(cls, viewer: Viewer) -> "MainWindow":
        viewer = internals.unwrapped(viewer)
        return internals.main_window(viewer).findChild(cls) or cls(viewer)

    def part(self, kind: type[Part]) -> Part:
        """The window's one instance of a feature's layer or controller, made on first use."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)  # type: ignore[call-arg]
        return self._parts[kind]

    def show_dock(self, name: str) -> None:
        dock, _ = self.viewer.window.add_plugin_dock_widget("napari-pnn", name, tabify=True)
        dock.setWindowTitle(name)  # without the plugin's name, four tabs fit
        dock.show()
        dock.raise_()

    def focus_canvas(self) -> None:
        """So that the next key goes to the viewer, and not to a box in a dock."""
        internals.canvas(self.viewer).setFocus()

    def _on_layer(self, event: Any) -> None:
        if OWN_LAYER in event.value.metadata:
            keys.pass_to_viewer(event.value, self.viewer)
