"""The dock for nets: detect and review them, measure them, explore patterns, compare groups."""

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.learning.learner import Learner, LearningBar
from napari_pnn.ui.learning.page import TeachPage
from napari_pnn.ui.nets.measure_page import MeasurePage
from napari_pnn.ui.nets.net_overlays import NetOverlays
from napari_pnn.ui.nets.patterns_page import PatternsPage
from napari_pnn.ui.nets.results_page import NetResultsPage
from napari_pnn.ui.review.page import ReviewPage
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.start import StartPanel, net_buttons
from napari_pnn.ui.shell.dock import Dock
from napari_pnn.ui.shell.pages import Pages
from napari_pnn.ui.shell.panel import Panel


class NetsDock(Dock):
    parts = (Reviewer, Learner, NetOverlays)

    def panel_type(self) -> type[Panel]:
        if (
            not self.workspace.holds(Kind.NETS, Kind.FIELDS)
            or self.main_window.lone.layer is not None
        ):
            return NetsStart
        return FieldPages if self.workspace.holds(Kind.FIELDS) else CroppedNetPages


class NetsStart(StartPanel):
    kinds = (Kind.NETS, Kind.FIELDS)
    invitation = "Drag an image of WFA staining into the window, or open a study of nets."

    def lone_image_buttons(self) -> list[QPushButton]:
        return net_buttons(self)


class FieldReviewPage(ReviewPage):
    def build_detect(self) -> None:
        super().build_detect()
        self._learning = LearningBar(self)
        self.row(self._learning)

    def refresh(self) -> None:
        self._learning.role = self.points.role
        super().refresh()


class CroppedNetPages(Pages):
    pages = (MeasurePage, PatternsPage, NetResultsPage)


class FieldPages(Pages):
    pages = (FieldReviewPage, MeasurePage, TeachPage, PatternsPage, NetResultsPage)
