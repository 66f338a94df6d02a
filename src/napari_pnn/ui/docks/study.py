"""The Study dock: start or open a study, and see its images, animals and groups."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu, QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.study.store import is_study
from napari_pnn.ui import questions, recent
from napari_pnn.ui.docks import NETS, SPINES
from napari_pnn.ui.docks.dock import Dock
from napari_pnn.ui.docks.exchange import TABLES, ask_to_export
from napari_pnn.ui.docks.image_bar import ImageBar
from napari_pnn.ui.docks.image_table import ImageTable
from napari_pnn.ui.docks.panel import Panel, highlight
from napari_pnn.ui.workspace import Workspace
from napari_pnn.workflows import animals, studies
from napari_pnn.workflows.images import ReadOptions
from napari_pnn.workflows.lone_images import study_for
from napari_pnn.workflows.outcome import Outcome

_KINDS = {Kind.SPINES: "Dendrites", Kind.NETS: "One net each", Kind.FIELDS: "Fields of nets"}
_AS_THE_FILES_SAY = ReadOptions(overrule_files=False)


class StudyDock(Dock):
    def panel_type(self) -> type[Panel]:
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
            "If they lie in folders as group/animal/image, animals and groups are filled in.\n\n"
            "To try one image first, just drag it into the window."
        )
        highlight(self._new, self)

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in recent.studies(*Kind):
            menu.addAction(str(path).replace("&", "&&"), partial(self.workspace.open, path))

    def _choose_study(self) -> None:
        if folder := self.ask_folder("Choose a study, or the folder of its images"):
            inside = (study_for(folder.resolve(), kind) for kind in Kind)
            self.workspace.open(next(filter(is_study, [folder, *inside]), folder))

    def _choose_images(self) -> None:
        if folder := self.ask_folder("Choose the folder of images"):
            start = partial(_start_study, self.workspace, folder.resolve())
            answers = {answer: partial(start, kind) for kind, answer in _KINDS.items()}
            questions.choose(self.workspace.window, "What do these images show?", answers)


class StudyPanel(StudyChooser):
    def build(self) -> None:
        super().build()
        self._images = ImageBar(self)
        self.row(self._images)
        self.table = ImageTable(self.workspace)
        self.column.addWidget(self.table, stretch=100)
        self.label("Double-click a cell to change it in all selected rows.")
        self.row(
            self.button("Read animal table…", self._read_table, tip="With image, animal and group"),
            self.button("Add new images", self._add_images, tip="From the study's image folder"),
        )
        self._go_on = self.button("", self._go_to_work)
        self.row(self._go_on, self.button("Export tables…", lambda: ask_to_export(self)))

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        done = sum(image.complete for image in self.workspace.images)
        census = animals.census(self.workspace.images)
        self.about.setText(f"{study.folder.name}: {census}." + f" {done:,} complete." * bool(done))
        self._go_on.setText("Go to spines" if study.kind is Kind.SPINES else "Go to nets")
        self._images.refresh()
        self.table.refresh()
        highlight(self._go_on, self)

    def refresh_points(self) -> None:
        self.table.refresh_current()

    def _go_to_work(self) -> None:
        self.bench.show_dock(SPINES if self.workspace.holds(Kind.SPINES) else NETS)

    def _read_table(self) -> None:
        if table := self.ask_file("Choose a table with image, animal and group", TABLES):
            with self.workspace.editing() as study:
                self.workspace.tell(animals.assign_from_table(study, table).summary)

    def _add_images(self) -> None:
        study = self.workspace.study
        self.workspace.run("Reading images", studies.add_images, study, options=_AS_THE_FILES_SAY)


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
        workspace.run(
            "Reading images", studies.new_study, *arguments, then=made, options=_AS_THE_FILES_SAY
        )
