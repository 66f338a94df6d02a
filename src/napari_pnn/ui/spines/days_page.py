"""The page that follows one dendrite over several days."""

from functools import partial

from napari_pnn.errors import InputError
from napari_pnn.study.records import Image
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell.docks import STUDY
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.side_windows import SideWindow
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.ui.spines.dendrite_editor import with_z_step
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.spines.days.sites import (
    Registered,
    Site,
    make_site,
    register_site,
    sites_of,
)
from napari_pnn.workflows.spines.days.turnover import track_study


class DaysPage(Panel):
    title = "Days"

    def build(self) -> None:
        self._site: Site | None = None
        self._images = ImageBar(self)
        self.row(self._images)
        self.heading("1. Say which images are one dendrite")
        self._about = self.label()
        self._declare = self.button("", self._make_site)
        self.row(self._declare)
        self._to_table = self.button(
            "Go to the study's table", lambda: self.main_window.show_dock(STUDY)
        )
        self.row(self._to_table)
        self.heading("2. Check the links")
        self._show = self.button("Show the days side by side", self._register)
        self.row(self._show)
        reviewer = self.main_window.part(Reviewer)
        self.row(
            self.button("Undo", reviewer.undo, Key.UNDO),
            self.button("Redo", reviewer.redo, Key.REDO),
        )
        self.heading("3. Turnover and survival")
        self.label("Only accepted spines count, and only where both days are marked complete.")
        self._export = self.button("Write tables and report…", self._ask_where)
        self.row(self._export)

    def refresh(self) -> None:
        self._images.refresh()
        try:
            sites, about = sites_of(self.workspace.images), ""
        except InputError as error:
            sites, about = [], f"⚠ {error}"
        self._site = next((site for site in sites if self.workspace.image in site.images), None)
        self._about.setText(about or self._describe())
        count = len(self._of_this_animal())
        self._declare.setText(f"This animal's {counted(count, 'image')} are days 0, 1, …")
        self._declare.setVisible(not about and self._site is None and count > 1)
        self._to_table.setVisible(self._site is None)
        self._show.setEnabled(self._site is not None)
        self._export.setEnabled(bool(sites))
        first = self._to_table if self._declare.isHidden() else self._declare
        highlight(self._show if self._site else first, self)

    def _describe(self) -> str:
        if (site := self._site) is None:
            return (
                "Give each image a site and a day, as columns of the animal table. An animal's "
                "images with the same site are one dendrite."
            )
        days = ", ".join(f"{day:g}" for day in site.days)
        done = sum(image.complete for image in site.images)
        return f"Site {site.name}, on days {days}.\nMarked complete: {done} of {len(site.days)}."

    def _of_this_animal(self) -> list[Image]:
        own = self.workspace.image
        return [
            i
            for i in self.workspace.images
            if own and (i.group, i.animal) == (own.group, own.animal)
        ]

    def _make_site(self) -> None:
        with self.workspace.editing() as study:
            make_site(study, self._of_this_animal())
            self.workspace.tell("The days can be corrected in the Study dock's table.")

    def _register(self) -> None:
        assert self._site is not None
        workspace = self.workspace

        def register() -> None:
            arguments, then = (workspace.study, self._site), partial(_show_days, workspace)
            workspace.run("Aligning days", register_site, *arguments, with_pictures=True, then=then)

        with_z_step(workspace, self._site.images, register)

    def _ask_where(self) -> None:
        workspace = self.workspace
        if out := self.ask_folder("Choose a folder for the results"):
            images = [image for site in sites_of(workspace.images) for image in site.images]
            track = partial(workspace.run, "Following spines", track_study, workspace.study, out)
            with_z_step(workspace, images, track)


def _show_days(workspace: Workspace, registered: Registered) -> None:
    from napari_pnn.ui.spines.days_view import (
        DaysView,  # brings matplotlib, which is slow to import
    )

    window = SideWindow(workspace, "days", "The days side by side", DaysView(workspace, registered))
    window.resize(min(330 * len(registered.site.days), 1300), 640)
    window.show()
