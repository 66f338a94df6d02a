"""The Spines dock: detect, review, results."""

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.learning.learner import Learner
from napari_pnn.ui.learning.page import TeachPage
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.start import StartPanel, spine_buttons
from napari_pnn.ui.review.tagging import Tagger
from napari_pnn.ui.shell.dock import Dock
from napari_pnn.ui.shell.pages import Pages
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.ui.spines.days_page import DaysPage
from napari_pnn.ui.spines.dendrite_layers import DendriteLayers
from napari_pnn.ui.spines.dendrites_page import DendritesPage
from napari_pnn.ui.spines.results_page import SpineResultsPage
from napari_pnn.ui.spines.review_page import SpineReviewPage
from napari_pnn.ui.spines.shapes.editor import ShapeEditor
from napari_pnn.ui.spines.shapes.page import ShapesPage


class SpinesDock(Dock):
    parts = (Reviewer, Learner, DendriteLayers)

    def panel_type(self) -> type[Panel]:
        ready = self.workspace.holds(Kind.SPINES) and self.main_window.lone.layer is None
        return SpinesPages if ready else SpinesStart


class SpinesStart(StartPanel):
    kinds = (Kind.SPINES,)
    invitation = "Drag an image of dendrites into the window, or open a study of spines."

    def lone_image_buttons(self) -> list[QPushButton]:
        return spine_buttons(self)


class SpinesPages(Pages):
    pages = (SpineReviewPage, DendritesPage, DaysPage, ShapesPage, TeachPage, SpineResultsPage)

    def build(self) -> None:
        super().build()
        for keys in (Tagger, ShapeEditor):  # so that a spine's type can be set on every page
            self.main_window.part(keys)
