"""A panel of several pages, one for each stage of a job."""

from typing import ClassVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabBar

from napari_pnn.ui.shell.panel import Panel


class Pages(Panel):
    """Only the page in front exists, so the others cost nothing to open or to keep up to date."""

    is_blind_safe = True
    pages: ClassVar[tuple[type[Panel], ...]]

    def build(self) -> None:
        self.page: Panel | None = None
        self._side_page: type[Panel] | None = None
        self.tabs = QTabBar(expanding=True, usesScrollButtons=False, drawBase=False)
        for page in self.pages:
            self.tabs.addTab(page.title)
        # With the focus, the tabs would take Page Down and the arrow keys from the viewer.
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.tabBarClicked.connect(lambda _: self.main_window.focus_canvas())
        self.tabs.tabBarClicked.connect(self._on_tab_click)
        self.tabs.currentChanged.connect(lambda _: self.turn_to(None))
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.addWidget(self.tabs)

    def turn_to(self, side_page: type[Panel] | None) -> None:
        """Show a page that has no tab under the current one, or with None the tab's own."""
        self._side_page = side_page
        self.refresh()

    def refresh(self) -> None:
        masked = self.workspace.is_counting_blind
        if masked and not self.pages[self.tabs.currentIndex()].is_blind_safe:
            self.tabs.setCurrentIndex(0)
        for place, page in enumerate(self.pages):
            self.tabs.setTabEnabled(place, page.is_blind_safe or not masked)
        wanted = self._side_page or self.pages[self.tabs.currentIndex()]
        if type(self.page) is not wanted:
            self.set_active(False)
            self.page = wanted(self.main_window)
            self.column.insertWidget(1, self.page, stretch=100)
            self.page.set_active(True)
        assert self.page is not None
        self.page.refresh()

    def refresh_points(self) -> None:
        if self.page is not None:
            self.page.refresh_points()

    def set_active(self, is_active: bool) -> None:
        if not is_active and self.page is not None:
            page, self.page = self.page, None
            page.set_active(False)
            page.setParent(None)
            page.deleteLater()

    def _on_tab_click(self, place: int) -> None:
        if self._side_page and place == self.tabs.currentIndex():
            self.turn_to(None)
