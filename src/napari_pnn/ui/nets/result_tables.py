"""A window with the tables of an analysis of nets."""

import pandas as pd
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem, QTabWidget, QVBoxLayout, QWidget

from napari_pnn.ui.shell.panel import text
from napari_pnn.ui.shell.side_windows import SideWindow
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.nets.analysis.results import OUTDATED, NetAnalysis


class ResultTables(SideWindow):
    def __init__(self, workspace: Workspace, analysis: NetAnalysis) -> None:
        super().__init__(workspace, "comparison", "Groups compared", QWidget())
        self.resize(1040, 580)
        self._analysis = analysis
        self.outdated, self.tabs = text(OUTDATED), QTabWidget()
        column = QVBoxLayout(self.content)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.outdated)
        column.addWidget(self.tabs)
        results = [each for each in (analysis.whole, *analysis.subsets) if not each.reason]
        for title, (caption, _) in (results[0].tables() if results else {}).items():
            parts = {r.subset or "all": t[title][1] for r in results if title in (t := r.tables())}
            table = pd.concat(parts, names=["Nets"]).reset_index(0) if analysis.by else parts["all"]
            self._add(title, caption, table)
        if analysis.tests:
            caption = "Tests on animal means. In brackets, p after Holm's correction."
            self._add("Shares and intensity", caption, pd.DataFrame(analysis.tests))
        workspace.changed.connect(self._mark_if_outdated)
        workspace.points_changed.connect(self._mark_if_outdated)
        self._mark_if_outdated()

    def _add(self, title: str, caption: str, rows: pd.DataFrame) -> None:
        table = QTableWidget(*rows.shape, editTriggers=QTableWidget.EditTrigger.NoEditTriggers)
        table.setHorizontalHeaderLabels(list(rows.columns))
        table.verticalHeader().hide()
        for row, values in enumerate(rows.itertuples(index=False)):
            for place, value in enumerate(values):
                table.setItem(row, place, QTableWidgetItem("" if pd.isna(value) else str(value)))
        table.resizeColumnsToContents()
        table.resizeRowsToContents()
        column = QVBoxLayout(page := QWidget())
        column.addWidget(text(caption))
        column.addWidget(table)
        self.tabs.addTab(page, title)

    def _mark_if_outdated(self) -> None:
        study = self._workspace.study
        self.outdated.setVisible(study is None or not self._analysis.is_current(study))
