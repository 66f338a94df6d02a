"""The main way through the Spines dock: detect, review dendrite by dendrite, results."""

from collections.abc import Callable

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Image, Role
from napari_pnn.ui.learning.learner import LearningBar
from napari_pnn.ui.review.page import ReviewPage
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.layout import without_z_step


class SpineReviewPage(ReviewPage):
    def build_detect(self) -> None:
        super().build_detect()
        tip = "Bumps that the image cannot tell from the shaft. It holds for the whole study"
        self._over_shaft = self.switch("Count spines over the shaft", False, self._count_over, tip)
        self.row(self._over_shaft)
        self.row(LearningBar(self, Role.PRIMARY))

    def build_views(self) -> None:
        self.strips = strips = self.main_window.part(StripReview)
        tip = "One dendrite at a time, straightened"
        with self.view(strips, self.button("Dendrite", self._show_strip, Key.STRIP, tip)):
            self._about = self.label()
            self._accept_dendrite = self.button(
                "Accept dendrite", strips.accept_and_go_on, Key.ACCEPT_AND_GO_ON
            )
            self.row(self._accept_dendrite)
            self.row(
                self.button("Previous", lambda: strips.step(-1), Key.PREVIOUS_DENDRITE),
                self.button("Skip", lambda: strips.step(1), Key.NEXT_DENDRITE),
            )
            tip = "It is an axon, say, and is left out with its length"
            self._reject_dendrite = self.button(
                "Reject dendrite", strips.reject_dendrite, Key.REJECT_DENDRITE, tip
            )
            reopen = self.main_window.part(DendriteEditor).toggle_complete
            self._reopen = self.button("Reopen", reopen, tip="It is not complete after all")
            self.row(self._reject_dendrite, self._reopen)
        super().build_views()

    def build_finish(self, *first: QPushButton) -> None:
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
        assert self.workspace.study is not None
        self._over_shaft.setChecked(self.workspace.study.settings.count_over_shaft)
        super().refresh()

    def refresh_points(self) -> None:
        strips = self.strips
        if shown := strips.shown:
            layout, dendrite = shown.layout, shown.dendrite
            is_complete = layout.is_complete(dendrite)
            facts = [counted(sum(map(shown.counts, shown.points)), "spine")]
            if not without_z_step([layout.image]):
                facts.append(f"{layout.centrelines[layout.index(dendrite)].length_um:.0f} µm")
            part = f", part {strips.part + 1} of {strips.parts}" * (strips.parts > 1)
            done = sum(map(layout.is_complete, layout.dendrites))
            self._about.setText(
                f"Dendrite {dendrite.number}{part}{' ✓' * is_complete}: {' on '.join(facts)}\n"
                f"{done} of {len(layout.dendrites)} complete in this image"
            )
            self._accept_dendrite.setEnabled(strips.is_ready)
            self._reopen.setVisible(is_complete)
        super().refresh_points()

    def next_step(self, image: Image | None, undecided: int) -> QPushButton:
        shown = self.strips.shown
        if shown is None or not self.points.stored:
            return super().next_step(image, undecided)
        is_done = shown.layout.is_complete(shown.dendrite) and not self.strips.has_next
        return self.last_step if is_done else self._accept_dendrite

    def _show_strip(self) -> None:
        self.strips.enter()
        self.refresh_points()

    def _count_over(self, counts: bool) -> None:
        with self.workspace.editing() as study:
            review.count_over_shaft(study, counts)

    def _show_results(self) -> None:
        if self.workspace.is_masked:
            self.workspace.tell("Results name the groups. Untick Blind to see them.")
        else:
            tabs = self.parent().tabs
            tabs.setCurrentIndex(tabs.count() - 1)
