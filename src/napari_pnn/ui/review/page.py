"""The page on which points are detected and reviewed, be they spines, nets or cells."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QLabel, QPushButton, QSlider, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_pnn.study.records import Image, Kind, Role
from napari_pnn.ui.exchange.buttons import EXPORT_TIP, ask_to_export, ask_to_import
from napari_pnn.ui.review.gallery import Gallery
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.point_style import LOOKS, UNDECIDED
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.seeing import SeeingBar
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.review.tagging import TagBar
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.detect import detect_study
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import LOWEST_SCORE

_AS_A_TAB = ":checked { background: transparent; border: 1px solid gray; font-weight: bold; }"


class ReviewPage(Panel):
    """Under "Review" it shows the buttons of one view: the image, the gallery, or a subclass's."""

    title = "Review"
    is_blind_safe = True

    def build(self) -> None:
        self.reviewer = self.main_window.part(Reviewer)
        self.points = self.main_window.part(PointLayer)
        self.gallery = self.main_window.part(Gallery)
        self._views: dict[QWidget | None, tuple[QPushButton, QWidget]] = {}
        self._is_detected = False
        self._images = ImageBar(self)
        self.row(self._images)
        self.heading("1. Detect")
        self.build_detect()
        self.heading("2. Review")
        self._roles = self.choice(
            ["Nets", "Cells"], 0, lambda n: self.points.set_role(list(Role)[n])
        )
        self.row(self._roles)
        above = self.column.count()
        self.build_views()
        self.row(*(button for button, _ in self._views.values()))
        self.column.insertItem(above, self.column.takeAt(self.column.count() - 1))
        self.row(
            self.button("Undo", self.reviewer.undo, Key.UNDO),
            self.button("Redo", self.reviewer.redo, Key.REDO),
        )
        self._tags = TagBar(self)
        self.row(self._tags)
        self.row(SeeingBar(self))
        self.heading("3. Results")
        self.build_finish()
        for signal in (self.main_window.part(Stage).changed, self.gallery.changed):
            signal.connect(self.refresh_points)
        self.points.role_changed.connect(self.refresh)

    def build_detect(self) -> None:
        noun = "spines" if self.workspace.holds(Kind.SPINES) else "nets"
        self._detect = self.button(
            f"Detect {noun}", lambda: detect(self.main_window), tip="In this image"
        )
        self._detect_all = self.button(
            "Detect in all images", lambda: detect(self.main_window, everywhere=True)
        )
        self.row(self._detect, self._detect_all)
        self._threshold_label = self.label()
        self.slider = QSlider(Qt.Orientation.Horizontal, focusPolicy=Qt.FocusPolicy.TabFocus)
        kind = Kind.SPINES if self.workspace.holds(Kind.SPINES) else Kind.FIELDS
        self.slider.setRange(round(100 * max(LOWEST_SCORE, review.lowest_threshold(kind))), 99)
        self.slider.valueChanged.connect(self._on_slide)
        self.slider.sliderReleased.connect(self._store_threshold)
        self.slider.setToolTip(
            "Lower it if many are missed; raise it if many are wrong.\n"
            "On a new microscope, check it on a few images."
        )
        self.row(self.slider)

    def build_views(self) -> None:
        reviewer, points = self.reviewer, self.points
        title = "Stack" if self.workspace.holds(Kind.SPINES) else "Image"
        with self.view(None, self.button(title, self.show_image)):
            self._legend = QLabel(textFormat=Qt.TextFormat.RichText)
            self.row(self._legend)
            self._next = self.button("Next", reviewer.next_point, Key.NEXT_POINT, "Next undecided")
            self._accept = self.button("Accept", reviewer.accept, Key.ACCEPT)
            self._reject = self.button("Reject", reviewer.reject, Key.REJECT)
            self.row(self._next, self._accept, self._reject)
            orders = ["Nearest next", "Least certain next"]
            self.order = self.choice(orders, reviewer.least_certain_first, reviewer.set_order)
            rejected = self.switch("Show rejected", points.shows_rejected, points.show_rejected)
            self.row(self.order, rejected)
            self._accept_shown = self.button(
                "Accept all in view", reviewer.accept_shown, Key.ACCEPT_SHOWN
            )
            self.row(self._accept_shown)
            self.row(
                self.button("Add", reviewer.start_adding, Key.ADD, "Click on one that was missed"),
                self.button("Move", reviewer.start_selecting, Key.SELECT, "Drag, or press Delete"),
            )
            self._complete = self.button("", reviewer.toggle_complete, tip="Nothing is missing")
            self.row(self._complete)
        tip = "Crops from the whole study, the least certain first"
        with self.view(self.gallery, self.button("Gallery", self.show_gallery, Key.GALLERY, tip)):
            self._accept_page = self.button(
                "Accept this page", self.gallery.accept_and_go_on, Key.ACCEPT_AND_GO_ON
            )
            self.row(self._accept_page)
            self.row(self.button("Accept all without review…", self._accept_unreviewed))

    def build_finish(self, *first: QPushButton) -> None:
        """The first button is the `last_step`: the one to press once all is reviewed."""
        tip = "From a spreadsheet, Fiji, Cell Counter, napari, VOC or YOLO"
        export = self.button("Export…", lambda: ask_to_export(self), tip=EXPORT_TIP)
        self.row(
            *first, export, self.button("Import labels…", lambda: ask_to_import(self), tip=tip)
        )
        self.last_step = (*first, export)[0]

    @contextmanager
    def view(self, content: QWidget | None, button: QPushButton) -> Iterator[None]:
        """What is built in this block shows only while `content` is on the stage."""
        section, outer = QWidget(), self.column
        outer.addWidget(section)
        button.setCheckable(True)
        button.setStyleSheet(_AS_A_TAB)
        self._views[content] = button, section
        self.column = QVBoxLayout(section)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(outer.spacing())
        yield
        self.column = outer

    def choice(self, items: list[str], start: int, action: Callable[[Any], object]) -> QComboBox:
        box = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus)
        box.addItems(items)
        box.setCurrentIndex(start)
        box.currentIndexChanged.connect(action)
        box.activated.connect(self.main_window.focus_canvas)
        return box

    def set_active(self, is_active: bool) -> None:
        bind(self.main_window.viewer, Key.GALLERY, self._toggle_gallery if is_active else None)
        if not is_active:
            self.gallery.leave()
            self.points.role_changed.disconnect(self.refresh)
            for signal in (self.main_window.part(Stage).changed, self.gallery.changed):
                signal.disconnect(self.refresh_points)
            self.points.set_role(Role.PRIMARY)

    def show_image(self) -> None:
        if view := self.reviewer.view:
            view.leave()
        self.refresh_points()

    def show_gallery(self) -> None:
        self.gallery.enter()
        self.refresh_points()

    def leave_gallery(self) -> None:
        self.gallery.leave()

    def refresh(self) -> None:
        study, image, role = self.workspace.study, self.workspace.image, self.points.role
        assert study is not None
        self._images.refresh()
        self._is_detected = bool(image and study.is_detected(image, role))
        self._detect.setEnabled(image is not None)
        self._complete.setEnabled(image is not None)
        action = "✓ Complete. Reopen" if image and image.complete else "Mark image complete"
        self._complete.setText(f"{action} ({Key.COMPLETE.label})")
        self._roles.setVisible(bool(image and Role.CELL in image.roles))
        self.slider.setEnabled(study.rule(role).model is not None)
        with signals_blocked(self.slider), signals_blocked(self._roles):
            self._roles.setCurrentIndex(list(Role).index(role))
            if not self.slider.isSliderDown():
                self.slider.setValue(round(100 * study.rule(role).threshold))
        self.refresh_points()

    def refresh_points(self) -> None:
        points, content = self.points, self.main_window.part(Stage).content
        for own, (button, section) in self._views.items():
            button.setChecked(own is content)
            section.setVisible(own is content)
        value = f": {points.threshold:.2f}" * self.slider.isEnabled()
        self._threshold_label.setText(f"Confidence threshold, for all images{value}")
        counts = points.counts()
        cells = [
            f"<td width=135><b style='color:{look.colour}'>{look.glyph}</b> "
            f"{counts[look]:,} {look.name}</td>"
            for look in LOOKS
        ]
        self._legend.setText("<table><tr>{}{}</tr><tr>{}{}</tr></table>".format(*cells))
        for button in (self._next, self._accept_shown):
            button.setEnabled(counts[UNDECIDED] > 0)
        for button in (self._accept, self._reject):
            button.setEnabled(bool(points.chosen))
        self._accept_page.setEnabled(self.gallery.has_page)
        self._tags.setVisible(not self.gallery.is_shown)
        self._tags.refresh()
        highlight(self.next_step(self.workspace.image, counts[UNDECIDED]), self)

    def next_step(self, image: Image | None, undecided: int) -> QPushButton:
        if self.gallery.is_shown:
            return self._accept_page if self.gallery.has_page else self.last_step
        if image is None or image.complete:
            return self._images.next if self._images.next.isEnabled() else self.last_step
        if undecided:
            return self._accept if self._accept.isEnabled() else self._next
        if self._is_detected:
            return self._complete
        return self._detect_all if len(self.workspace.images) > 1 else self._detect

    def _toggle_gallery(self) -> None:
        if self.gallery.is_shown:
            self.leave_gallery()
        else:
            self.show_gallery()

    def _accept_unreviewed(self) -> None:
        def accept() -> None:
            with self.workspace.editing() as study:
                count = review.accept_all_unreviewed(study)
                self.workspace.tell(f"Accepted {counted(count, 'point')} without review.")

        warning = (
            "This accepts every undecided point in the study. "
            "Tables and reports will mark them as not reviewed."
        )
        questions.choose(self.workspace.window, warning, {"Accept all": accept})

    def _on_slide(self, value: int) -> None:
        if self.slider.isSliderDown():
            self.points.preview_threshold(value / 100)
        else:
            self._store_threshold()

    def _store_threshold(self) -> None:
        role = self.points.role
        with self.workspace.editing() as study:
            if self.slider.value() != round(100 * study.rule(role).threshold):
                review.set_threshold(study, self.slider.value() / 100, role)


def detect(main_window: MainWindow, *, everywhere: bool = False) -> None:
    """In the current image, or in all that need it."""
    workspace = main_window.workspace
    images = None if everywhere else [workspace.image]
    workspace.run("Detecting", detect_study, workspace.study, images)
