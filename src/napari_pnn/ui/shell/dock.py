"""What every dock has: a scrolling panel, and below it the running job and the last message."""

from typing import ClassVar

from napari import Viewer
from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.blindfold import BLIND_SAFE
from napari_pnn.ui.shell.docks import RATING
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.job_clock import JobClock
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, highlight, text
from napari_pnn.ui.shell.wheel import WheelGuard

_WIDTH = 360


class RatingBlindPanel(Panel):
    def build(self) -> None:
        self.label("The study is hidden while nets are rated blind.")
        self.row(
            go := self.button("Go to blind rating", lambda: self.main_window.show_dock(RATING))
        )
        highlight(go, self)


class CountingBlindPanel(Panel):
    def build(self) -> None:
        self._images = ImageBar(self)
        self.row(self._images)
        self._progress = self.label()

    def refresh(self) -> None:
        images = self.workspace.images
        done = sum(image.complete for image in images)
        self._images.refresh()
        self._progress.setText(
            "You are counting blind: the images are shuffled, and their files, animals and groups "
            f"are hidden. {done:,} of {len(images):,} are complete."
        )


class Dock(QWidget):
    """A panel that gives way to another is destroyed, so nothing of it can leak while blind."""

    parts: ClassVar[tuple[type, ...]] = ()  # the layers and controllers that it works with

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.main_window = MainWindow.of(napari_viewer)
        self.workspace = self.main_window.workspace
        for part in self.parts:
            self.main_window.part(part)
        self.panel: Panel | None = None
        self.setProperty(BLIND_SAFE, True)
        self.setMinimumWidth(_WIDTH)
        self._scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A click that no widget wants must not leave Page Down to the scroll area.
        self._scroll.setFocusProxy(internals.canvas(self.main_window.viewer))
        self._message = text()
        self._message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._job = QWidget()
        self._progress = QProgressBar()
        self._clock = JobClock()
        cancel = QPushButton("Cancel", clicked=self._cancel)
        job_row = QHBoxLayout(self._job)
        job_row.setContentsMargins(0, 0, 0, 0)
        job_row.addWidget(self._progress, stretch=1)
        job_row.addWidget(cancel)
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 2, 2, 2)
        column.addWidget(self._scroll, stretch=1)
        column.addWidget(self._message)
        column.addWidget(self._job)

        WheelGuard(self)

        self.workspace.changed.connect(self.refresh)
        self.workspace.told.connect(self._show_status)
        self.workspace.jobs.changed.connect(self._show_status)
        self.main_window.marks_changed.connect(self._refresh_points)
        self.main_window.viewer.events.theme.connect(self._apply_theme)
        self._apply_theme()
        self._show_status()
        self.refresh()

    def event(self, event: QEvent) -> bool:
        # napari closes a dock by disowning its content, whose layers and keys must go with it.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None and self.panel:
            self.workspace.changed.disconnect(self.refresh)
            panel, self.panel = self.panel, None
            panel.set_active(False)
            self.deleteLater()
        return super().event(event)

    def panel_type(self) -> type[Panel]:
        """The panel for a study that is not hidden."""
        raise NotImplementedError

    def blind_panel_type(self) -> type[Panel]:
        return RatingBlindPanel

    def refresh(self) -> None:
        wanted = self._wanted_panel()
        if type(self.panel) is not wanted:
            if self.panel is not None:
                self.panel.set_active(False)
                self._scroll.takeWidget().deleteLater()
            self.panel = wanted(self.main_window)
            self._scroll.setWidget(self.panel)
        self.panel.refresh()

    def _wanted_panel(self) -> type[Panel]:
        if self.workspace.is_rating_blind:
            return self.blind_panel_type()
        wanted = self.panel_type()
        return (
            CountingBlindPanel
            if self.workspace.is_counting_blind and not wanted.is_blind_safe
            else wanted
        )

    def _refresh_points(self) -> None:
        # The layers hear of a change before the docks do, so the panel may be about to go.
        if self.panel is not None and type(self.panel) is self._wanted_panel():
            self.panel.refresh_points()

    def _cancel(self) -> None:
        self.workspace.jobs.cancel()
        self.workspace.refresh()
        self.workspace.tell("Cancelled. Finished work is saved.")

    def _show_status(self) -> None:
        workspace, jobs = self.workspace, self.workspace.jobs
        self._job.setVisible(jobs.is_busy)
        # With no maximum the bar sways, which shows life while the job is starting up.
        self._progress.setMaximum(0 if jobs.is_busy and not jobs.fraction else 1000)
        self._progress.setValue(round(1000 * jobs.fraction))
        self._progress.setFormat(self._clock.time_left(jobs.current, jobs.fraction))
        message = "⚠ " * workspace.message_is_error + workspace.message
        lines = workspace.notice, message, jobs.message * jobs.is_busy
        self._message.setText("\n".join(filter(None, lines)))
        self._message.setVisible(any(lines))

    def _apply_theme(self) -> None:
        theme = get_theme(self.main_window.viewer.theme)
        self.setStyleSheet(
            "QTabBar::tab { padding: 3px 4px; }"  # so that six pages fit
            "QLabel#heading { font-weight: bold; padding-top: 6px; }"
            f"QPushButton[next=true]:enabled {{ background: {theme.current.as_hex()}; }}"
        )
