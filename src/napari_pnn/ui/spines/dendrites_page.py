"""The page on which dendrites are traced, and their spines reviewed one dendrite at a time."""

from collections.abc import Callable

from qtpy.QtWidgets import QPushButton, QTreeWidget, QTreeWidgetItem
from superqt.utils import signals_blocked

from napari_pnn.report.wording import number
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.tag_bar import TagBar
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor, with_z_step
from napari_pnn.ui.spines.dendrite_layers import DendriteLayers
from napari_pnn.workflows.spines.layout import without_z_step
from napari_pnn.workflows.spines.measuring import Census
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.swc_files import export_swc, import_swc
from napari_pnn.workflows.spines.tables import dendrite_rows

_HEADINGS = ("", "µm", "Kept", "To decide", "Per µm")


class DendritesPage(Panel):
    title = "Dendrites"
    is_blind_safe = True

    def build(self) -> None:
        self._editor = editor = self.main_window.part(DendriteEditor)
        self._layers = self.main_window.part(DendriteLayers)
        reviewer = self.main_window.part(Reviewer)
        self._images = ImageBar(self)
        self.row(self._images)

        self.heading("1. Trace")
        self._new = self.button("Trace a new one", self._start, tip="Click on its two ends")
        self._propose = self.button("Propose all", self._propose_all, tip="In this image")
        self.row(self._new, self._propose)
        self.hint = self.label()
        self.table = QTreeWidget(rootIsDecorated=False, minimumHeight=84)
        self.table.setHeaderLabels(_HEADINGS)
        self.table.headerItem().setToolTip(4, "Spines per µm, once it is marked complete")
        for column, width in enumerate((52, 54, 50, 76, 54)):
            self.table.setColumnWidth(column, width)
        self.table.currentItemChanged.connect(self._on_row)
        self.table.setMaximumHeight(120)
        self.row(self.table)
        self._for_current = [
            self.button("Steer", lambda: self._point("add"), tip="Click where it should pass"),
            self.button("Move", lambda: self._point("select"), tip="Drag or delete a waypoint"),
            self.button("Delete", editor.delete, tip="The dendrite; its spines stay"),
        ]
        self.row(*self._for_current)
        self._files = [
            self.button("Import SWC…", self._import),
            self.button("Export SWC…", self._export, tip="For all images"),
        ]
        self.row(*self._files)

        self.heading("2. Review its spines")
        self._next = self.button("Next", reviewer.next_point, Key.NEXT_POINT)
        self._verdicts = [
            self.button("Keep", reviewer.accept, Key.ACCEPT),
            self.button("Reject", reviewer.reject, Key.REJECT),
        ]
        self.row(self._next, *self._verdicts)
        self._add = self.button("Add a spine", reviewer.start_adding, Key.ADD)
        self.row(
            self._add,
            self.button("Undo", editor.undo, Key.UNDO),
        )
        self._tags = TagBar(self)
        self.row(self._tags)
        self._complete = self.button("", editor.toggle_complete, tip="Every spine on it is kept")
        self.row(self._complete)
        self._onward = self.button("Next dendrite to do", editor.choose_next)
        self.row(self._onward)
        self._apart = self.label()

    def set_active(self, is_active: bool) -> None:
        editor, reviewer = self._editor, self.main_window.part(Reviewer)
        (editor.changed.connect if is_active else editor.changed.disconnect)(self.refresh_points)
        reviewer.narrow = editor.own if is_active else list
        in_charge = editor if is_active else reviewer
        bind(self.main_window.viewer, Key.COMPLETE, in_charge.toggle_complete)
        bind(self.main_window.viewer, Key.UNDO, in_charge.undo)
        editor.set_active(is_active)

    def refresh(self) -> None:
        self._images.refresh()
        for button in (self._new, self._propose):
            button.setEnabled(self.workspace.image is not None)
        for button in self._files:  # a file dialog would show the folders of the groups
            button.setEnabled(self.workspace.image is not None and not self.workspace.is_masked)
        self.refresh_points()

    def refresh_points(self) -> None:
        layout, current, points = (
            self._editor.layout,
            self._editor.current,
            self.main_window.part(PointLayer),
        )
        census = layout and Census.on(layout, points.stored, points.threshold)
        rows = list(dendrite_rows(census)) if census else []
        is_measurable = layout is not None and not without_z_step([layout.image])
        with signals_blocked(self.table):
            self.table.clear()
            for row in rows:
                cells = [
                    f"{row['dendrite']}{' ✓' * row['complete']}",
                    f"{row['length_um']:.1f}" if is_measurable else "?",
                    str(row["accepted"]),
                    str(row["undecided"]),
                    number(row["reviewed_per_um"]) if is_measurable else "?",
                ]
                item = QTreeWidgetItem(self.table, cells)
                if current and row["dendrite"] == current.number:
                    self.table.setCurrentItem(item)
        counted = sum(row["accepted"] + row["undecided"] for row in rows)
        apart = sum(not point.excluded for point in census.spines) - counted if census else 0
        self._apart.setText(f"On no dendrite, and so set apart: {apart:,}." * bool(rows and apart))
        self.hint.setText(self._advice())
        is_complete = bool(layout and current and layout.is_complete(current))
        action = "✓ Complete. Reopen" if is_complete else "Mark dendrite complete"
        self._complete.setText(f"{action} ({Key.COMPLETE.label})")
        for button in (*self._for_current, self._complete):
            button.setEnabled(current is not None)
        for button in self._verdicts:
            button.setEnabled(bool(points.chosen))
        self._next.setEnabled(bool(current and self.main_window.part(Reviewer).undecided))
        self._onward.setEnabled(bool(self._editor.still_to_do))
        self._tags.refresh()
        highlight(self._next_step(is_complete), self)

    def _advice(self) -> str:
        if self._editor.first_click is not None:
            return "Now click on its other end."
        if self._editor.is_starting:
            return "Click on one end of the dendrite."
        waypoints = self._layers.waypoints
        if self._editor.current and waypoints is not None and waypoints.mode == "add":
            return "More clicks steer or extend the yellow one."
        if self._editor.current:
            return "Yellow is the one that you are working on."
        return "No dendrites here yet. Two clicks trace one."

    def _next_step(self, is_complete: bool) -> QPushButton | None:
        if self._editor.current is None:
            return None if self._editor.is_starting else self._new
        if is_complete and self._onward.isEnabled():
            return self._onward
        if is_complete:
            return self._images.next if self._images.next.isEnabled() else self._new
        if self._next.isEnabled():
            return self._next
        # Completing an image that nobody has detected or marked would record a density of zero.
        return self._complete if self.main_window.part(PointLayer).stored else self._add

    def _on_row(self, item: QTreeWidgetItem | None) -> None:
        if item is not None and (layout := self._editor.layout):
            self._editor.choose(layout.dendrites[self.table.indexOfTopLevelItem(item)])
            self.main_window.focus_canvas()

    def _measurably(self, action: Callable[[], object]) -> None:
        if self.workspace.image:
            with_z_step(self.workspace, [self.workspace.image], action)

    def _point(self, mode: str) -> None:
        self._measurably(lambda: self._layers.activate(mode))
        self.refresh_points()

    def _start(self) -> None:
        self._editor.choose(None)
        self._point("add")

    def _propose_all(self) -> None:
        study, images = self.workspace.study, [self.workspace.image]
        self._editor.is_starting, self._editor.first_click = False, None
        self._measurably(lambda: self.workspace.run("Tracing", propose_dendrites, study, images))

    def _import(self) -> None:
        workspace = self.workspace
        if file := self.ask_file("Choose the tracing of this image", "SWC (*.swc *.eswc)"):
            arguments = workspace.study, file, workspace.image
            self._measurably(lambda: workspace.run("Importing", import_swc, *arguments))

    def _export(self) -> None:
        workspace = self.workspace
        if out := self.ask_folder("Choose a folder for the SWC files"):
            with_z_step(
                workspace,
                workspace.images,
                lambda: workspace.run("Exporting", export_swc, workspace.study, out),
            )
