"""The page that measures a study's spines, shows them by animal and writes the report."""

from pathlib import Path

import pandas as pd
from magicgui import widgets
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox, QTabWidget, QTreeWidget, QTreeWidgetItem

from napari_pnn.report.wording import MISSING, number
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.side_windows import SideWindow, close_side_windows
from napari_pnn.ui.spines.dendrite_editor import with_z_step
from napari_pnn.workflows.spines.analysis import SpineAnalysis, analyse_spines, own_columns
from napari_pnn.workflows.spines.tables import column_for

_TOPIC = "spine measures"
_MOST_ROWS = 1000
_TOGETHER = "Compare all images together"


class _Latest:
    """The window's last analysis, which outlives the page, and the state that it describes."""

    def __init__(self, main_window: MainWindow) -> None:
        self.analysis: SpineAnalysis | None = None
        self.report: Path | None = None
        self.folder: Path | None = None
        self.revision = 0


class SpineResultsPage(Panel):
    title = "Results"

    def build(self) -> None:
        self._latest = self.main_window.part(_Latest)
        self.heading("1. Measure")
        self.by = QComboBox(toolTip="Groups can be compared within a column of the animal table")
        self.row(self.by)
        self._measure = self.button("Measure all images", lambda: self._run(None))
        self.row(self._measure)
        self.about = self.label()
        self.animals = QTreeWidget(rootIsDecorated=False, minimumHeight=110)
        self.animals.setHeaderLabels(["Spines per µm", "Reviewed", "Automatic"])
        self.column.addWidget(self.animals, stretch=100)
        self._tables = self.button("Show the tables", self._show_tables)
        self.row(self._tables)

        self.heading("2. Compare the groups")
        self._write = self.button("Write tables and report…", self._ask_where)
        self._open = self.button("Open report", self._open_report)
        self.row(self._write, self._open)
        reach = widgets.FloatSpinBox(label="Longest spine (µm)", min=0.5, max=10, step=0.5)
        reach.tooltip = "Points farther than this from every centreline are set apart"
        blur = widgets.FloatSpinBox(label="Resolution (µm)", min=0, max=2, step=0.01)
        blur.tooltip = "The focus's full width at half maximum. Knowing it improves head sizes"
        blur.native.setSpecialValueText("estimate")
        fields = {"spine_reach_um": reach, "resolution_um": blur}
        self._settings = SettingsForm(self.workspace, "Expert settings", fields, DendriteSettings)
        self.row(self._settings)

    def refresh(self) -> None:
        study, latest = self.workspace.study, self._latest
        assert study is not None
        if latest.folder != study.folder:
            latest.analysis = latest.report = None
        columns = own_columns(study)
        if columns != [self.by.itemData(n) for n in range(1, self.by.count())]:
            self.by.clear()
            self.by.addItem(_TOGETHER)
            for column in columns:
                self.by.addItem(f"Compare within each {column}", column)
        self.by.setVisible(bool(columns))
        self._settings.refresh()
        is_current = latest.analysis is not None and latest.revision == study.history.revision
        if latest.analysis is None:
            about = "Gives spine density and head size. Images without dendrites get proposed ones."
        elif is_current:
            about = "\n".join(latest.analysis.gaps) or "A person has reviewed every dendrite."
        else:
            about = "⚠ The study has changed since these numbers. Measure again."
            close_side_windows(self.workspace, _TOPIC)
        self.about.setText(about)
        self._list_animals()
        self._tables.setEnabled(is_current)
        self._open.setEnabled(is_current and latest.report is not None)
        following = self._open if self._open.isEnabled() else self._write
        highlight(following if is_current else self._measure, self)

    def refresh_points(self) -> None:
        self.refresh()

    def _list_animals(self) -> None:
        self.animals.clear()
        if self._latest.analysis is None:
            return
        tables, by = self._latest.analysis.tables, self.by.currentData()
        rows = tables.animals if len(tables.animals) else tables.images
        for row in rows.head(_MOST_ROWS).to_dict("records"):
            parts = row.get("image"), row["group"], row["animal"], by and row.get(column_for(by))
            reviewed = number(row["reviewed_per_um"])
            cells = [
                ", ".join(part for part in parts if part and isinstance(part, str)),
                reviewed + f" ({row['reviewed_share']:.0%})" * (reviewed != MISSING),
                number(row["automatic_per_um"]),
            ]
            item = QTreeWidgetItem(self.animals, cells)
            item.setToolTip(1, "In brackets, the share of the length that is marked complete")
        for column, width in enumerate((136, 92, 70)):
            self.animals.setColumnWidth(column, width)

    def _run(self, out: Path | None) -> None:
        workspace, study, latest = self.workspace, self.workspace.study, self._latest
        assert study is not None

        def keep(analysis: SpineAnalysis) -> None:
            latest.analysis, latest.report = analysis, out and out / "report.html"
            latest.folder, latest.revision = study.folder, analysis.findings.revision
            if not analysis.problems:  # the page says the rest
                workspace.tell(f"The results are in {out}." if out else "")
            workspace.refresh()

        by = self.by.currentData()
        with_z_step(
            workspace,
            workspace.images,
            lambda: workspace.run("Measuring", analyse_spines, study, out, by=by, then=keep),
        )

    def _ask_where(self) -> None:
        if out := self.ask_folder("Choose a folder for the tables and the report"):
            self._run(out)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._latest.report)))

    def _show_tables(self) -> None:
        assert self._latest.analysis is not None
        tables, image = self._latest.analysis.tables, self.workspace.image
        shown = {
            "Spines of this image": tables.spines[tables.spines["image"] == (image and image.name)],
            "Dendrites": tables.dendrites,
            "Images": tables.images,
            "Animals": tables.animals,
        }
        dialog = SideWindow(self.workspace, _TOPIC, "Measures", tabs := QTabWidget())
        for title, table in shown.items():
            cut = f" (first {_MOST_ROWS:,})" * (len(table) > _MOST_ROWS)
            tabs.addTab(_view(table.head(_MOST_ROWS)), title + cut)
        dialog.resize(1000, 500)
        dialog.show()


def _view(table: pd.DataFrame) -> QTreeWidget:
    view = QTreeWidget(rootIsDecorated=False)
    view.setHeaderLabels(list(table))
    for row in table.astype(object).itertuples(index=False):
        QTreeWidgetItem(
            view, [number(v) if pd.isna(v) or isinstance(v, float) else str(v) for v in row]
        )
    for column in range(view.columnCount()):
        view.resizeColumnToContents(column)
    return view
