"""The dock for nets: detect and review them, measure them, explore patterns, compare groups."""

from functools import partial

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind, Role
from napari_pnn.ui.learning.learner import Learner, LearningBar
from napari_pnn.ui.learning.page import TeachPage
from napari_pnn.ui.nets.measure_page import MeasurePage
from napari_pnn.ui.nets.net_overlays import NetOverlays
from napari_pnn.ui.nets.patterns_page import PatternsPage
from napari_pnn.ui.nets.results_page import NetResultsPage
from napari_pnn.ui.nets.spot_check_page import NetSpotCheckPage
from napari_pnn.ui.review.page import ReviewPage
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.start import StartPanel, net_buttons
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.dock import Dock
from napari_pnn.ui.shell.pages import Pages
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.workflows.cohort.images import series_of
from napari_pnn.workflows.cohort.studies import set_cell_channel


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
        tip = "The channel of PV or another stain of cells, which are then detected too"
        self._cell_stain = self.button("", self._ask_for_cell_stain, tip=tip)
        self.column.insertWidget(self.column.count() - 3, self._cell_stain)
        self.row(self._learning)

    def build_finish(self, *first: QPushButton) -> None:
        self.row(NetSpotCheckPage.button_on(self))
        super().build_finish(*first)

    def refresh(self) -> None:
        self._learning.role = self.points.role
        image = self.workspace.image
        channel = image.cell_channel if image else None
        self._cell_stain.setText(
            "Also count cells…" if channel is None else f"Cells are in channel {channel + 1}…"
        )
        self._cell_stain.setEnabled(image is not None)
        self._cell_stain.setVisible(channel is None or self.points.role == Role.CELL)
        super().refresh()

    def _ask_for_cell_stain(self) -> None:
        workspace, study, image = self.workspace, self.workspace.study, self.workspace.image
        assert study is not None and image is not None
        with workspace.reporting():
            names = series_of(study.file_of(image), image).channels
            if len(names) < 2:
                workspace.tell("Counting cells needs a second channel, and this image has one.")
                return
            # A channel's name may tell the group.
            offers: dict[str, str | None] = {
                f"Channel {n + 1}" if workspace.is_counting_blind else name: str(n + 1)
                if workspace.is_counting_blind
                else name
                for n, name in enumerate(names)
                if n != image.channel
            }
            offers["No cells"] = None
            run = partial(workspace.run, "Reading images", set_cell_channel, study)
            actions = {title: partial(run, choice) for title, choice in offers.items()}
            questions.choose(workspace.window, "Which channel shows the cells?", actions)


class CroppedNetPages(Pages):
    pages = (MeasurePage, PatternsPage, NetResultsPage)


class FieldPages(Pages):
    pages = (FieldReviewPage, MeasurePage, TeachPage, PatternsPage, NetResultsPage)
