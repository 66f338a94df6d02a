"""The main way through the Spines dock: detect, review dendrite by dendrite, results."""

from collections.abc import Callable

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Image, Role
from napari_pnn.ui.learning.learner import LearningBar
from napari_pnn.ui.review.page import ReviewPage
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.ui.spines.spot_check_page import SpineSpotCheckPage
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.cohort.contrast import set_contrast
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.layout import without_z_step
from napari_pnn.workflows.spines.strips import dendrites_to_review


class SpineReviewPage(ReviewPage):
    def build_detect(self) -> None:
        super().build_detect()
        tip = "Spines above or below the shaft, not resolved from it. Applies to the whole study"
        self._over_shaft = self.switch("Count over the shaft", False, self._count_over, tip)
        tip = (
            "For Golgi stains. It is recognised from the image; a change applies to the whole study"
        )
        self._dark = self.switch("Dark on light", False, self._set_dark, tip)
        self.row(self._over_shaft, self._dark)
        self.row(LearningBar(self, Role.PRIMARY))

    def build_views(self) -> None:
        self.strips = strips = self.main_window.part(StripReview)
        self._to_review = 0
        tip = "One dendrite at a time, straightened"
        with self.view(strips, self.button("Dendrite", self._show_strip, Key.STRIP, tip)):
            self._about = self.label()
            self._accept_dendrite = self.button("", strips.accept_and_go_on)
            self.row(self._accept_dendrite)
            self.row(
                self.button("Previous", lambda: strips.step(-1), Key.PREVIOUS_DENDRITE),
                self.button("Skip", lambda: strips.step(1), Key.NEXT_DENDRITE),
            )
            tip = "For example an axon. It is deleted, so its length is not counted"
            self._reject_dendrite = self.button(
                "Reject dendrite", strips.reject_dendrite, Key.REJECT_DENDRITE, tip
            )
            reopen = self.main_window.part(DendriteEditor).toggle_complete
            self._reopen = self.button("Reopen", reopen, tip="Mark this dendrite incomplete again")
            self.row(self._reject_dendrite, self._reopen)
        super().build_views()

    def build_finish(self, *first: QPushButton) -> None:
        self.row(SpineSpotCheckPage.button_on(self))
        super().build_finish(self.button("Show results", self._show_results))

    def set_active(self, is_active: bool) -> None:
        strips = self.strips
        actions: dict[Key, Callable[[], object]] = {
            Key.STRIP: lambda: strips.leave() if strips.is_shown else self._show_strip(),
            Key.NEXT_DENDRITE: lambda: strips.step(1),
            Key.PREVIOUS_DENDRITE: lambda: strips.step(-1),
            Key.REJECT_DENDRITE: strips.reject_dendrite,
        }
        for key, action in actions.items():
            bind(self.main_window.viewer, key, action if is_active else None)
        (strips.changed.connect if is_active else strips.changed.disconnect)(self.refresh_points)
        strips.is_wanted |= self.gallery.is_shown  # which the page never opens with
        super().set_active(is_active)
        strips.set_active(is_active)

    def show_image(self) -> None:
        self.strips.is_wanted = False
        super().show_image()

    def show_gallery(self) -> None:
        self.strips.is_wanted = False
        super().show_gallery()

    def leave_gallery(self) -> None:
        self._show_strip()

    def refresh(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        assert study is not None
        self._over_shaft.setChecked(study.settings.count_over_shaft)
        self._dark.setChecked(bool(image and image.dark_on_light))
        self._to_review = sum(dendrites_to_review(study, self.workspace.images).values())
        super().refresh()

    def refresh_points(self) -> None:
        strips = self.strips
        if shown := strips.shown:
            layout, dendrite = shown.layout, shown.dendrite
            is_complete = layout.is_complete(dendrite)
            count = sum(map(shown.counts, shown.points))
            facts = counted(count, "spine")
            length_um = layout.centrelines[layout.index(dendrite)].length_um
            if length_um and not without_z_step([layout.image]):
                facts += f" on {length_um:.0f} µm, {count / length_um:.2f} per µm"
            part = f", part {strips.part + 1} of {strips.parts}" * (strips.parts > 1)
            self._about.setText(
                f"Dendrite {dendrite.number}{part}{' ✓' * is_complete}: {facts}\n"
                f"Left in the study: {counted(self._to_review, 'dendrite')}"
            )
            action = "Next to review" if is_complete and not shown.undecided else "Accept dendrite"
            self._accept_dendrite.setText(f"{action} ({Key.ACCEPT_AND_GO_ON.label})")
            self._accept_dendrite.setEnabled(strips.is_ready)
            self._reopen.setVisible(is_complete)
        super().refresh_points()

    def next_step(self, image: Image | None, undecided: int) -> QPushButton:
        shown = self.strips.shown
        if shown is None or not self.points.stored:
            return super().next_step(image, undecided)
        return self._accept_dendrite if self._to_review else self.last_step

    def _show_strip(self) -> None:
        self.strips.enter()
        self.refresh_points()

    def _count_over(self, counts: bool) -> None:
        with self.workspace.editing() as study:
            review.count_over_shaft(study, counts)

    def _set_dark(self, is_dark_on_light: bool) -> None:
        with self.workspace.editing() as study:
            set_contrast(study, is_dark_on_light)

    def _show_results(self) -> None:
        if self.workspace.is_counting_blind:
            self.workspace.tell("Results name the groups. Untick Blind to see them.")
        else:
            tabs = self.parent().tabs
            tabs.setCurrentIndex(tabs.count() - 1)
