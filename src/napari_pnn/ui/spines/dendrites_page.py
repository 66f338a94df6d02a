"""The page on which dendrites are traced, cut and labelled."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from qtpy.QtWidgets import QComboBox, QPushButton

from napari_pnn.study.dendrites import Dendrite
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor, Tool, with_z_step
from napari_pnn.ui.spines.dendrite_layers import DendriteLayers
from napari_pnn.workflows.spines.editing import COMPARTMENT, COMPARTMENTS
from napari_pnn.workflows.spines.layout import Census, without_z_step
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.swc_files import export_swc, import_swc
from napari_pnn.workflows.spines.tables import BRANCH_ORDER, dendrite_rows

_NO_LABEL, _OTHER = "(none)", "Other…"
_USUAL_LENGTHS_UM = (10, 20, 30, 50)


class DendritesPage(Panel):
    title = "Dendrites"
    is_blind_safe = True

    def build(self) -> None:
        self._editor = editor = self.main_window.part(DendriteEditor)
        self._layers = self.main_window.part(DendriteLayers)
        self._images = ImageBar(self)
        self.row(self._images)

        self.heading("1. Trace")
        self._new = self.button("Trace a new one", self._start, tip="Click on its two ends")
        self._propose = self.button("Propose all", self._propose_all, tip="In this image")
        self.row(self._new, self._propose)
        self.table = Table()
        self.table.setFixedHeight(124)
        self.table.row_chosen.connect(self._on_row)
        self.row(self.table)
        self.hint = self.label()

        self.heading("2. Correct")
        self._for_current = [
            self._tool("Add waypoint", Tool.WAYPOINT),
            self.button("Move waypoint", self._move_waypoints, tip="Drag it, or press Delete"),
            self._tool("Split", Tool.SPLIT),
            self._tool("Join", Tool.JOIN),
            self.button("Trim…", self._ask_length, tip="To a set length"),
            self._tool("Move a spine", Tool.MOVE_SPINE),
            self.button("Delete", editor.delete, tip="The dendrite; its spines stay"),
        ]
        self.row(*self._for_current[:2])
        self.row(*self._for_current[2:5])
        self.row(*self._for_current[5:], self.button("Undo", editor.undo, tip=Key.UNDO.label))

        self.heading("3. Label")
        self.columns = QComboBox(toolTip="The column of the tables that the label goes to")
        self.labels = QComboBox(toolTip="The yellow dendrite's label")
        self.columns.textActivated.connect(self._on_column)
        self.labels.textActivated.connect(self._on_label)
        self._column = COMPARTMENT
        self.row(self.columns, self.labels)
        self._soma = self._tool("Mark soma", Tool.SOMA)
        self._complete = self.button("", editor.toggle_complete, tip=Key.COMPLETE.label)
        self.row(self._soma, self._complete)
        self._files = [
            self.button("Import SWC…", self._import),
            self.button("Export SWC…", self._export, tip="For all images"),
        ]
        self.row(*self._files)

    def set_active(self, is_active: bool) -> None:
        editor, reviewer = self._editor, self.main_window.part(Reviewer)
        (editor.changed.connect if is_active else editor.changed.disconnect)(self.refresh_points)
        in_charge = editor if is_active else reviewer
        bind(self.main_window.viewer, Key.COMPLETE, in_charge.toggle_complete)
        bind(self.main_window.viewer, Key.UNDO, in_charge.undo)
        editor.take(Tool.WAYPOINT)
        self._layers.set_editing(is_active)

    def refresh(self) -> None:
        self._images.refresh()
        for button in (self._new, self._propose, self._soma):
            button.setEnabled(self.workspace.image is not None)
        for button in self._files:  # a file dialog would show the folders of the groups
            button.setEnabled(
                self.workspace.image is not None and not self.workspace.is_counting_blind
            )
        self.refresh_points()

    def refresh_points(self) -> None:
        layout, current = self._editor.layout, self._editor.current
        self.table.show_rows(self._rows())
        self.table.select(current and current.id)
        self.hint.setText(self._advice())
        is_complete = bool(layout and current and layout.is_complete(current))
        self._complete.setText("✓ Complete. Reopen" if is_complete else "Mark complete")
        for widget in (*self._for_current, self._complete, self.columns, self.labels):
            widget.setEnabled(current is not None)
        self._offer_labels()
        highlight(None if current or self._editor.is_starting else self._new, self)

    def _rows(self) -> pd.DataFrame:
        """By the dendrites' ids."""
        if (layout := self._editor.layout) is None:
            return pd.DataFrame()
        points = self.main_window.part(PointLayer)
        rows = dendrite_rows(Census.on(layout, points.stored, points.threshold))
        is_measurable = not without_z_step([layout.image])
        shown = {}
        for dendrite, row in zip(layout.dendrites, rows, strict=True):
            shown[dendrite.id] = {
                "No.": f"{dendrite.number}{' ✓' * row['complete']}",
                "µm": f"{row['length_um']:.1f}" if is_measurable else "?",
                "Spines": row["accepted"] + row["undecided"],
                "Label": ", ".join(self._labels_of(dendrite).values()),
                **({"Order": str(row.get(BRANCH_ORDER, "?"))} if layout.somata else {}),
            }
        return pd.DataFrame.from_dict(shown, orient="index").sort_index()

    def _advice(self) -> str:
        editor = self._editor
        if editor.first_click is not None:
            return "Now click on its other end."
        if editor.is_starting:
            return "Click on one end of the dendrite."
        if editor.spine_in_hand:
            return "Now click on the dendrite that it belongs to."
        if self._layers.takes_clicks and (editor.current or editor.tool is Tool.SOMA):
            return editor.tool.value
        if editor.current:
            return "The yellow dendrite is the one chosen in this list."
        return "No dendrites here yet. Two clicks trace one."

    def _labels_of(self, dendrite: Dendrite) -> dict[str, str]:
        """A typed label could unblind."""
        if not self.workspace.is_counting_blind:
            return dendrite.labels
        label = dendrite.labels.get(COMPARTMENT)
        return {COMPARTMENT: label} if label in COMPARTMENTS else {}

    def _offer_labels(self) -> None:
        study, current, is_counting_blind = (
            self.workspace.study,
            self._editor.current,
            self.workspace.is_counting_blind,
        )
        column = self._column = COMPARTMENT if is_counting_blind else self._column
        used = list(map(self._labels_of, study.records(Dendrite))) if study else []
        columns = [COMPARTMENT, *(name for labels in used for name in labels), column]
        labels = [_NO_LABEL, *(COMPARTMENTS if column == COMPARTMENT else ())]
        labels += [each[column] for each in used if column in each]
        label = self._labels_of(current).get(column) if current else None
        for box, offers, chosen in ((self.columns, columns, column), (self.labels, labels, label)):
            box.clear()
            box.addItems([*dict.fromkeys(offers), *[_OTHER] * (not is_counting_blind)])
            box.setCurrentText(chosen or _NO_LABEL)

    def _on_column(self, name: str) -> None:
        if name == _OTHER:
            question = "What should the new column be called?"
            questions.ask_text(self.workspace.window, question, [""], self._on_column)
        else:
            self._column = name.strip() or self._column
        self._offer_labels()

    def _on_label(self, label: str) -> None:
        if label == _OTHER:
            question = f"What is this dendrite's {self._column}?"
            questions.ask_text(self.workspace.window, question, [""], self._on_label)
            self._offer_labels()
        else:
            self._editor.label(self._column, "" if label == _NO_LABEL else label)
            self.main_window.focus_canvas()

    def _on_row(self, dendrite_id: int) -> None:
        if layout := self._editor.layout:
            self._editor.choose(next(one for one in layout.dendrites if one.id == dendrite_id))
            self.main_window.focus_canvas()

    def _tool(self, title: str, tool: Tool) -> QPushButton:
        return self.button(title, partial(self._take, tool), tip=tool.value)

    def _take(self, tool: Tool, mode: str = "add") -> None:
        self._editor.take(tool)
        self._measurably(lambda: self._layers.activate(mode))
        self.refresh_points()

    def _move_waypoints(self) -> None:
        self._take(Tool.WAYPOINT, "select")

    def _ask_length(self) -> None:
        question = "How many µm should be kept? Each click then trims a dendrite to that length."
        offers = [f"{um:g}" for um in dict.fromkeys([self._editor.trim_um, *_USUAL_LENGTHS_UM])]
        questions.ask_text(self.workspace.window, question, offers, self._trim_to)

    def _trim_to(self, typed: str) -> None:
        try:
            self._editor.trim_um = float(typed.replace(",", "."))
        except ValueError:
            self.workspace.tell(f"{typed!r} is not a number of µm, such as 20.", is_error=True)
        else:
            self._take(Tool.TRIM)

    def _measurably(self, action: Callable[[], object]) -> None:
        if self.workspace.image:
            with_z_step(self.workspace, [self.workspace.image], action)

    def _start(self) -> None:
        self._take(Tool.WAYPOINT)
        self._editor.choose(None)

    def _propose_all(self) -> None:
        study, images = self.workspace.study, [self.workspace.image]
        self._editor.take(Tool.WAYPOINT)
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
