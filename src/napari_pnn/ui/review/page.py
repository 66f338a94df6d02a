"""The page on which points are detected and reviewed, be they spines or nets."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QComboBox, QLabel, QPushButton, QSlider
from superqt.utils import signals_blocked

from napari_pnn.study.records import Kind
from napari_pnn.ui.exchange.buttons import EXPORT_TIP, ask_to_export, ask_to_import
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.point_style import LOOKS, UNDECIDED
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.tag_bar import TagBar
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import LOWEST_SCORE, detect_study


class ReviewPage(Panel):
    title = "Review"
    is_blind_safe = True

    def build(self) -> None:
        reviewer, points = self.main_window.part(Reviewer), self.main_window.part(PointLayer)
        noun = "spine" if self.workspace.holds(Kind.SPINES) else "net"
        self._images = ImageBar(self)
        self.row(self._images)

        self.heading("1. Detect")
        self._detect = self.button(f"Detect {noun}s", lambda: detect(self.main_window))
        self.row(self._detect, self.button("Detect in all images", self._detect_all))
        tip = "From a spreadsheet, Fiji, Cell Counter, napari, VOC or YOLO"
        self.row(self.button("Import labels…", lambda: ask_to_import(self), tip=tip))
        self._threshold_label = self.label()
        self.slider = _ScoreSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(round(100 * LOWEST_SCORE), 99)
        self.slider.valueChanged.connect(self._on_slide)
        self.slider.sliderReleased.connect(self._store_threshold)
        self.slider.setToolTip(f"Lower it if {noun}s are missed; raise it if many points are wrong")
        self.row(self.slider)
        self._advice = self.label("New microscope? Check it on a few images.")

        self.heading("2. Review")
        self._legend = QLabel(textFormat=Qt.TextFormat.RichText)
        self.row(self._legend)
        self._next = self.button("Next undecided", reviewer.next_point, Key.NEXT_POINT)
        self.row(
            self._next, self.switch("Show rejected", points.shows_rejected, points.show_rejected)
        )
        self.order = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus)
        self.order.addItems(["From each point to the nearest", "Least certain first"])
        self.order.setCurrentIndex(reviewer.least_certain_first)
        self.order.currentIndexChanged.connect(self._on_order)
        self.row(self.order)
        self._keep = self.button("Keep", reviewer.accept, Key.ACCEPT, "Accept the ringed point")
        self._reject = self.button("Reject", reviewer.reject, Key.REJECT, "Reject the ringed point")
        self.row(self._keep, self._reject)
        self._keep_all = self.button(
            "Keep all that are shown", reviewer.accept_shown, Key.ACCEPT_SHOWN
        )
        self.row(self._keep_all)
        self.row(
            self.button("Add", reviewer.start_adding, Key.ADD, f"Click on a missed {noun}"),
            self.button("Move", reviewer.start_selecting, Key.SELECT, "Drag, or press Delete"),
        )
        self._tags = TagBar(self)
        self.row(self._tags)
        self.row(
            self.button("Undo", reviewer.undo, Key.UNDO),
            self.button("Redo", reviewer.redo, Key.REDO),
        )
        self.label(f"Plane: ← →    Image: {Key.PREVIOUS_IMAGE.label}, {Key.NEXT_IMAGE.label}")

        self.heading("3. Finish")
        self._complete = self.button("", reviewer.toggle_complete, tip=f"Every {noun} has a point")
        self.row(self._complete)
        self._export = self.button("Export…", lambda: ask_to_export(self), tip=EXPORT_TIP)
        self.row(self._export)

    def refresh(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        assert study is not None
        self._images.refresh()
        self._is_detected = bool(image and study.detection(image))
        self._detect.setEnabled(image is not None)
        self._complete.setEnabled(image is not None)
        action = "✓ Complete. Reopen" if image and image.complete else "Mark image complete"
        self._complete.setText(f"{action} ({Key.COMPLETE.label})")
        self.slider.setEnabled(study.settings.model is not None)
        self._advice.setVisible(self.slider.isEnabled())
        if not self.slider.isSliderDown():
            with signals_blocked(self.slider):
                self.slider.setValue(round(100 * study.settings.threshold))
        self.refresh_points()

    def refresh_points(self) -> None:
        points = self.main_window.part(PointLayer)
        score = f"{points.threshold:.2f}" if self.slider.isEnabled() else "set on detecting"
        self._threshold_label.setText(f"Lowest score, for the whole study: {score}")
        counts = points.counts()
        cells = [
            f"<td width=135><b style='color:{look.colour}'>{look.glyph}</b> "
            f"{counts[look]:,} {look.name}</td>"
            for look in LOOKS
        ]
        self._legend.setText("<table><tr>{}{}</tr><tr>{}{}</tr></table>".format(*cells))
        for button in (self._next, self._keep_all):
            button.setEnabled(counts[UNDECIDED] > 0)
        for button in (self._keep, self._reject):
            button.setEnabled(bool(points.chosen))
        self._tags.refresh()
        highlight(self._next_step(counts[UNDECIDED]), self)

    def _next_step(self, undecided: int) -> QPushButton:
        image = self.workspace.image
        if image is None or image.complete:
            return self._images.next if self._images.next.isEnabled() else self._export
        if undecided:
            return self._keep if self._keep.isEnabled() else self._next
        return self._complete if self._is_detected else self._detect

    def _detect_all(self) -> None:
        self.workspace.run("Detecting", detect_study, self.workspace.study)

    def _on_order(self, index: int) -> None:
        self.main_window.part(Reviewer).set_order(bool(index))
        self.main_window.focus_canvas()

    def _on_slide(self, value: int) -> None:
        if self.slider.isSliderDown():
            self.main_window.part(PointLayer).preview_threshold(value / 100)
        else:
            self._store_threshold()

    def _store_threshold(self) -> None:
        with self.workspace.editing() as study:
            if self.slider.value() != round(100 * study.settings.threshold):
                review.set_threshold(study, self.slider.value() / 100)


class _ScoreSlider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the dock must not change the whole study's threshold on the way."""
        event.ignore()


def detect(main_window: MainWindow) -> None:
    """Detect in the current image."""
    workspace = main_window.workspace
    workspace.run("Detecting", detect_study, workspace.study, [workspace.image])
