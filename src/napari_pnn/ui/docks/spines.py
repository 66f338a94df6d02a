"""The Spines dock: review, teach and measure."""

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.docks.dock import Dock
from napari_pnn.ui.docks.pages import Pages
from napari_pnn.ui.docks.panel import Panel
from napari_pnn.ui.docks.review import ReviewPage, detect
from napari_pnn.ui.docks.start import StartPanel
from napari_pnn.ui.docks.teach import TeachPage


class SpinesDock(Dock):
    def panel_type(self) -> type[Panel]:
        ready = self.workspace.holds(Kind.SPINES) and self.bench.lone.layer is None
        return SpinesPages if ready else SpinesStart


class SpinesStart(StartPanel):
    kinds = (Kind.SPINES,)
    invitation = "Drag an image of dendrites into the window, or open a study of spines."

    def lone_image_buttons(self) -> list[QPushButton]:
        bench = self.bench
        return [
            self.button(
                "Detect spines", lambda: bench.lone.take_in(Kind.SPINES, lambda: detect(bench))
            ),
            self.button(
                "Mark spines by hand or import them", lambda: bench.lone.take_in(Kind.SPINES)
            ),
        ]


class SpinesPages(Pages):
    pages = (ReviewPage, TeachPage)
