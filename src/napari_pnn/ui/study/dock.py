"""The Study dock: start or open a study, and see its images, animals and groups."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu, QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.study.store import is_study
from napari_pnn.ui.exchange.buttons import EXPORT_TIP, TABLES, ask_to_export
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.start import net_buttons, spine_buttons
from napari_pnn.ui.shell import questions, recent
from napari_pnn.ui.shell.dock import Dock
from napari_pnn.ui.shell.docks import NETS, SPINES
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.reading_choices import LevelChoice
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.ui.study.image_table import ImageTable
from napari_pnn.ui.study.name_parts import NamePartsDialog
from napari_pnn.workflows.cohort import animals, name_parts, relinking, studies
from napari_pnn.workflows.cohort.images import ASKING
from napari_pnn.workflows.cohort.lone_images import studies_of, study_for
from napari_pnn.workflows.common.outcome import Outcome, counted

_KINDS = {Kind.SPINES: "Dendrites", Kind.NETS: "One net each", Kind.FIELDS: "Fields of nets"}


class StudyDock(Dock):
    parts = (Reviewer,)

    def panel_type(self) -> type[Panel]:
        if self.main_window.lone.layer is not None and not self.workspace.study:
            return LoneImagePanel
        return StudyPanel if self.workspace.study else StudyChooser


class StudyChooser(Panel):
    def build(self) -> None:
        self._new = self.button("New study…", self._choose_images)
        self._recent = QPushButton("Recent")
        self._recent.setMenu(menu := QMenu(self._recent))
        menu.aboutToShow.connect(partial(self._list_recent, menu))
        self.row(self._new, self.button("Open…", self._choose_study), self._recent)
        self.about = self.label()

    def refresh(self) -> None:
        self._recent.setEnabled(bool(recent.studies(*Kind)))
        self.about.setText(
            "A study keeps all your work on a folder of images. The images are never changed.\n\n"
            "Groups and animals can be read from the folders' names, as in group/animal/image.\n\n"
            "To try one image first, just drag it into the window."
        )
        highlight(self._new, self)

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in recent.studies(*Kind):
            menu.addAction(str(path).replace("&", "&&"), partial(self.workspace.open, path))

    def _choose_study(self) -> None:
        if folder := self.ask_folder("Choose a study, or the folder of its images"):
            near = studies_of(folder.resolve())
            self.workspace.open(near[0] if near and not is_study(folder) else folder)

    def _choose_images(self) -> None:
        if folder := self.ask_folder("Choose the folder of images"):
            start = partial(_start_study, self.workspace, folder.resolve())
            answers = {answer: partial(start, kind) for kind, answer in _KINDS.items()}
            questions.choose(self.workspace.window, "What do these images show?", answers)


class LoneImagePanel(StudyChooser):
    """An image has been dragged in, and only the user knows which job it is for."""

    def build(self) -> None:
        super().build()
        for title, buttons in {"Dendrites": spine_buttons, "Nets": net_buttons}.items():
            self.heading(title)
            for button in buttons(self):
                self.row(button)

    def refresh(self) -> None:
        super().refresh()
        assert self.main_window.lone.layer is not None
        self.about.setText(f"What does {self.main_window.lone.layer.name} show?")
        highlight(None, self)


class StudyPanel(StudyChooser):
    def build(self) -> None:
        super().build()
        self._images = ImageBar(self)
        self.row(self._images)
        self._find = self.button(
            "Find moved images…", self._relink, tip="Even if they were renamed"
        )
        self._accept = self.button("Accept changed file…", self._ask_to_accept)
        self.row(self._find, self._accept)
        self.workspace.told.connect(self._offer_relinking)
        self.table = ImageTable(self.workspace)
        self.workspace.points_changed.connect(self.table.refresh_current)
        self.column.addWidget(self.table, stretch=100)
        self.label("Double-click to edit all selected rows.")
        sources = [
            self.button("Folders…", self._choose_levels, tip="Say what each level of folders is"),
            self.button("File names…", lambda: NamePartsDialog(self.workspace).open()),
            self.button("Table…", self._read_table, tip="CSV or Excel: image, animal, group"),
        ]
        add = self.button("Add images", self._add_images, tip="All that are new in the folder")
        self.row(
            add,
            self.button("Remove…", self._ask_to_remove, tip="The selected images"),
            self.button("Export…", lambda: ask_to_export(self), tip=EXPORT_TIP),
        )
        self.heading("Read animals and groups from")
        self.row(*sources)
        self._go_on = self.button("", self._go_to_work)
        self.row(self._go_on)

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        done = sum(image.complete for image in self.workspace.images)
        census = animals.census(self.workspace.images)
        self.about.setText(f"{study.folder.name}: {census}." + f" {done:,} complete." * bool(done))
        self._go_on.setText("Go to spines" if study.kind is Kind.SPINES else "Go to nets")
        self._images.refresh()
        self.table.refresh()
        self._offer_relinking()

    def _offer_relinking(self) -> None:
        """When the current image could not be shown."""
        study, image = self.workspace.study, self.workspace.image
        is_lost = bool(
            image and self.workspace.message_is_error and self.main_window.image.layer is None
        )
        self._find.setVisible(is_lost)
        self._accept.setVisible(bool(is_lost and study and image and study.file_of(image).exists()))
        highlight(self._find if is_lost else self._go_on, self)

    def _relink(self) -> None:
        if folder := self.ask_folder("Choose the folder that the images are in now"):
            _run_and_show_again(self.workspace, relinking.relink, folder)

    def _ask_to_accept(self) -> None:
        image = self.workspace.image
        assert image is not None
        accept = partial(_run_and_show_again, self.workspace, relinking.accept_changed_file, image)
        questions.choose(
            self.workspace.window,
            f"{image.name} is not the file that its points were marked on. Accept it only if it "
            "shows the same field, for example saved again from Fiji. Its points stay where they "
            "are, and measurements will use the new pixels.",
            {"Use the changed file": accept},
        )

    def _go_to_work(self) -> None:
        self.main_window.show_dock(SPINES if self.workspace.holds(Kind.SPINES) else NETS)

    def _read_table(self) -> None:
        if table := self.ask_file("Choose a table with image, animal and group", TABLES):
            with self.workspace.editing() as study:
                self.workspace.tell(animals.assign_from_table(study, table).summary)

    def _choose_levels(self) -> None:
        workspace, study = self.workspace, self.workspace.study
        assert study is not None

        def assign(levels: list[str]) -> None:
            with workspace.editing() as study:
                workspace.tell_outcome(name_parts.assign_from_folders(study, levels))

        if listings := name_parts.level_listings(workspace.images):
            LevelChoice(workspace.window, listings, assign, study.settings.levels or ()).open()
        else:
            workspace.tell("The images are not in subfolders. Use their file names or a table.")

    def _ask_to_remove(self) -> None:
        workspace, images = self.workspace, self.table.selected_images()

        def remove() -> None:
            left = [image for image in workspace.images if image not in images]
            with workspace.editing() as study:
                workspace.tell_outcome(studies.remove_images(study, images))
            if workspace.image is None and left:
                workspace.show(left[0].id)

        if images:
            what = images[0].name if len(images) == 1 else counted(len(images), "image")
            question = f"Remove {what} from the study and its results? No file is deleted, and "
            questions.choose(workspace.window, question + "you can undo this.", {"Remove": remove})

    def _add_images(self) -> None:
        study = self.workspace.study
        self.workspace.run("Reading images", studies.add_images, study, options=ASKING)


def _run_and_show_again(workspace: Workspace, relink: Callable[..., Outcome], what: object) -> None:
    def show_again(_: Outcome) -> None:
        if image := workspace.image:
            workspace.show(None)
            workspace.show(image.id)

    workspace.run("Finding images", relink, workspace.study, what, then=show_again)


def _start_study(workspace: Workspace, folder: Path, kind: Kind) -> None:
    path = study_for(folder, kind)

    def made(outcome: Outcome) -> None:
        workspace.open(path)
        workspace.tell_outcome(outcome)

    if is_study(path):
        workspace.open(path)
        workspace.tell("These images have a study already, so that one is open.")
    else:
        arguments = path, folder, kind
        workspace.run("Reading images", studies.new_study, *arguments, then=made, options=ASKING)
