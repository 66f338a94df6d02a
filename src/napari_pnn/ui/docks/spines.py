"""The Spines dock: review, teach and measure."""

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.controllers.tagging import Tagger
from napari_pnn.ui.docks.days import DaysPage
from napari_pnn.ui.docks.dendrites import DendritesPage
from napari_pnn.ui.docks.dock import Dock
from napari_pnn.ui.docks.pages import Pages
from napari_pnn.ui.docks.panel import Panel
from napari_pnn.ui.docks.review import ReviewPage
from napari_pnn.ui.docks.spine_results import SpineResultsPage
from napari_pnn.ui.docks.start import StartPanel, spine_buttons
from napari_pnn.ui.docks.teach import TeachPage


class SpinesDock(Dock):
    def panel_type(self) -> type[Panel]:
        ready = self.workspace.holds(Kind.SPINES) and self.bench.lone.layer is None
        return SpinesPages if ready else SpinesStart


class SpinesStart(StartPanel):
    kinds = (Kind.SPINES,)
    invitation = "Drag an image of dendrites into the window, or open a study of spines."

    def lone_image_buttons(self) -> list[QPushButton]:
        return spine_buttons(self)


class SpinesPages(Pages):
    pages = (ReviewPage, TeachPage, DendritesPage, DaysPage, SpineResultsPage)

    def build(self) -> None:
        super().build()
        self.bench.part(Tagger)  # so that the key for a spine's type works on every page
