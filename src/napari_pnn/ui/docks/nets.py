"""The PNN patterns dock: find nets, explore their patterns, and classify animals."""

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.docks.classify import ClassifyPage
from napari_pnn.ui.docks.dock import Dock
from napari_pnn.ui.docks.explore import ExplorePage
from napari_pnn.ui.docks.net_view import NetViewPage
from napari_pnn.ui.docks.pages import Pages
from napari_pnn.ui.docks.panel import Panel
from napari_pnn.ui.docks.review import ReviewPage
from napari_pnn.ui.docks.start import StartPanel, net_buttons
from napari_pnn.ui.docks.teach import TeachPage


class NetsDock(Dock):
    def panel_type(self) -> type[Panel]:
        if not self.workspace.holds(Kind.NETS, Kind.FIELDS) or self.bench.lone.layer is not None:
            return NetsStart
        return FieldPages if self.workspace.holds(Kind.FIELDS) else CroppedNetPages


class NetsStart(StartPanel):
    kinds = (Kind.NETS, Kind.FIELDS)
    invitation = "Drag an image of WFA staining into the window, or open a study of nets."

    def lone_image_buttons(self) -> list[QPushButton]:
        return net_buttons(self)


class CroppedNetPages(Pages):
    pages = (NetViewPage, ExplorePage, ClassifyPage)


class FieldPages(Pages):
    pages = (NetViewPage, ReviewPage, TeachPage, ExplorePage, ClassifyPage)
