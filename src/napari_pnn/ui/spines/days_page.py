"""The page that follows one dendrite over several days."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QPushButton

from napari_pnn.spines.turnover import Fate
from napari_pnn.study.records import Image
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell.docks import STUDY
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.spines.days_review import DaysReview
from napari_pnn.ui.spines.days_view import SideBySide
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor, with_z_step
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.spines.days.review import Search
from napari_pnn.workflows.spines.days.sites import make_site
from napari_pnn.workflows.spines.days.turnover import track_study

_NO_SITE = (
    "Give each image a site and a day, as columns of the animal table. An animal's images with "
    "the same site show the same place."
)
_HOW_TO = (
    "Click a mark to reject it, or a spine without one to add it. Drag a spine to the next day's "
    "to link or unlink the two."
)


class DaysPage(Panel):
    title = "Days"
    is_blind_safe = True

    def build(self) -> None:
        self.days = days = self.main_window.part(DaysReview)
        self._images = ImageBar(self)
        self.row(self._images)
        self.heading("1. Review all days")
        self._about = self.label()
        self._declare = self.button("", self._make_site)
        self.row(self._declare)
        self._to_table = self.button(
            "Go to the study's table", partial(self.main_window.show_dock, STUDY)
        )
        self.row(self._to_table)
        self._go_on = self.button("", self._take_next_step)
        self.row(self._go_on)
        self._steps = [
            self.button("Previous", partial(days.step, -1), Key.PREVIOUS_DENDRITE),
            self.button("Skip", partial(days.step, 1), Key.NEXT_DENDRITE),
            self.button(
                "Stack", self._switch_view, Key.STRIP, "Show the stack at the pointer, or return"
            ),
        ]
        self.row(*self._steps)

        self.heading("2. Check gains and losses")
        self.question = self.label()
        self._close_ups = SideBySide()
        self.row(self._close_ups)
        self._answers = [
            self.button("Present", days.answer_present, Key.ACCEPT, "Or click where it is"),
            self.button("Absent", days.answer_absent, Key.REJECT),
            self.button("Not a spine", days.answer_false, tip="Reject the mark on the other day"),
            self.button("Later", days.skip_question, Key.NEXT_POINT),
        ]
        self.row(*self._answers[:2])
        self.row(*self._answers[2:])

        self.heading("3. Turnover and survival")
        self._export = self.button("Write tables and report…", self._ask_where)
        undo = self.button("Undo", self.main_window.part(Reviewer).undo, tip=Key.UNDO.label)
        self.row(self._export, undo)

    def set_active(self, is_active: bool) -> None:
        days, reviewer = self.days, self.main_window.part(Reviewer)

        def either(on_strips: Callable[[], object], on_image: Callable[[], object]) -> None:
            (on_strips if days.is_shown else on_image)()

        for key, on_strips, on_image in (
            (Key.ACCEPT, days.answer_present, reviewer.accept),
            (Key.REJECT, days.answer_absent, reviewer.reject),
            (Key.NEXT_POINT, days.skip_question, reviewer.next_point),
        ):
            bind(
                self.main_window.viewer,
                key,
                partial(either, on_strips, on_image) if is_active else on_image,
            )
        own: dict[Key, Callable[[], object]] = {
            Key.STRIP: self._switch_view,
            Key.NEXT_DENDRITE: partial(days.step, 1),
            Key.PREVIOUS_DENDRITE: partial(days.step, -1),
        }
        for key, action in own.items():
            bind(self.main_window.viewer, key, action if is_active else None)
        (days.changed.connect if is_active else days.changed.disconnect)(self.refresh_points)
        days.set_active(is_active)

    def refresh(self) -> None:
        self._images.refresh()
        self.refresh_points()

    def refresh_points(self) -> None:
        days, is_counting_blind = self.days, self.workspace.is_counting_blind
        can_declare = days.site is None and not is_counting_blind
        count = len(self._of_this_animal()) if can_declare else 0
        self._declare.setText(f"This animal's {counted(count, 'image')} are days 0, 1, …")
        self._declare.setVisible(count > 1)
        self._to_table.setVisible(can_declare)
        self._about.setText(self._describe())
        self._go_on.setText(self._next_step())
        self._go_on.setVisible(days.site is not None)
        self._go_on.setEnabled(
            bool(self.main_window.part(DendriteEditor).current) and not days.question
        )
        self._steps[-1].setEnabled(days.shown is not None)
        self.question.setText(self._ask(days.question) if days.question else self._progress())
        self._close_ups.show_pictures(days.close_ups)
        for button in self._answers:
            button.setEnabled(days.question is not None)
        self._export.setEnabled(
            not is_counting_blind and any(one.site for one in self.workspace.images)
        )
        highlight(self._obvious_button(), self)

    def _describe(self) -> str:
        days, dendrite = self.days, self.main_window.part(DendriteEditor).current
        if days.site is None:
            return "This image has no other days." if self.workspace.is_counting_blind else _NO_SITE
        if dendrite is None:
            return "This image has no dendrite yet. Trace one on the Dendrites page, on any day."
        site = "" if self.workspace.is_counting_blind else f"Site {days.site.name}, "
        part = f", part {days.part + 1} of {len(days.parts)}" * bool(days.shown and days.parts[1:])
        traced = len(days.shown.days) if days.shown else "…"
        return (
            f"{site}{'d' if site else 'D'}endrite {dendrite.number}{part}: "
            f"traced on {traced} of {len(days.site.days)} days.\n{_HOW_TO}"
        )

    def _next_step(self) -> str:
        shown = self.days.shown
        if shown is None or not self.days.is_shown:
            return "Show all days"
        if shown.untraced:
            step = "Copy it to the other days"
        else:
            step = "Next dendrite" if shown.is_accepted else "Accept all as shown"
        return f"{step} ({Key.ACCEPT_AND_GO_ON.label})"

    def _ask(self, search: Search) -> str:
        spine, name = search.spine, self.days.day_name
        change = "Lost" if spine.fate is Fate.LOST else "Gained"
        finding = "Something was found there." if search.is_found else "Nothing was found there."
        return (
            f"{change}? Is this spine there on {name(spine.other_day).lower()}?\n"
            f"{finding} {len(self.days.open_questions):,} left to check."
        )

    def _progress(self) -> str:
        shown = self.days.shown
        if shown and shown.is_accepted and not shown.untraced:
            return "Every gain and loss on this dendrite is checked.\n"
        return "Once the days are accepted, you are led through each gain and loss."

    def _obvious_button(self) -> QPushButton | None:
        if self.days.site is None:
            return self._to_table if self._declare.isHidden() else self._declare
        return None if self.days.question else self._go_on

    def _take_next_step(self) -> None:
        if self.days.shown and self.days.is_shown:
            self.days.accept_and_go_on()
        elif site := self.days.site:
            with_z_step(self.workspace, site.images, partial(self.days.set_active, True))

    def _switch_view(self) -> None:
        if self.days.is_shown:
            self.days.leave()
        else:
            self.days.set_active(True)

    def _of_this_animal(self) -> list[Image]:
        own = self.workspace.image
        images = self.workspace.images if own and not own.site else []
        return [i for i in images if own and (i.group, i.animal) == (own.group, own.animal)]

    def _make_site(self) -> None:
        with self.workspace.editing() as study:
            make_site(study, self._of_this_animal())
            self.workspace.tell("The days can be corrected in the Study dock's table.")

    def _ask_where(self) -> None:
        workspace = self.workspace
        if out := self.ask_folder("Choose a folder for the results"):
            images = [image for image in workspace.images if image.site]
            track = partial(workspace.run, "Following spines", track_study, workspace.study, out)
            with_z_step(workspace, images, track)
