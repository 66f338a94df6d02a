"""A data frame as a table that sorts by a click on a heading, however many rows it has."""

from typing import Any

import numpy as np
import pandas as pd
from natsort import natsort_keygen
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QTableView

from napari_pnn.report.wording import cell_text

_ROLE = Qt.ItemDataRole


class Table(QTableView):
    row_chosen = Signal(object)
    """With the row's label in the frame's index, which sorting does not change."""

    def __init__(self, rows: pd.DataFrame | None = None) -> None:
        super().__init__(selectionBehavior=QTableView.SelectionBehavior.SelectRows, wordWrap=False)
        self._model = _FrameModel(self)
        self.setModel(self._model)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setResizeContentsPrecision(50)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.clicked.connect(lambda index: self.row_chosen.emit(self.rows.index[index.row()]))
        if rows is not None:
            self.show_rows(rows)

    @property
    def rows(self) -> pd.DataFrame:
        """In the order in which they are shown."""
        return self._model.rows

    def show_rows(self, rows: pd.DataFrame) -> None:
        """They keep the order that the user has chosen."""
        header = self.horizontalHeader()
        self._model.rows = rows
        self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.resizeColumnsToContents()

    def select(self, label: object) -> None:
        self.clearSelection()
        for row in np.flatnonzero(self.rows.index == label)[:1].tolist():
            self.selectRow(row)


class _FrameModel(QAbstractTableModel):
    def __init__(self, parent: Table) -> None:
        super().__init__(parent)
        self.rows = pd.DataFrame()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows.columns)

    def data(self, index: QModelIndex, role: int = _ROLE.DisplayRole) -> Any:
        if role == _ROLE.DisplayRole:
            return cell_text(self.rows.iat[index.row(), index.column()])
        return None

    def headerData(self, section: int, side: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        is_heading = role == _ROLE.DisplayRole and side == Qt.Orientation.Horizontal
        return str(self.rows.columns[section]) if is_heading else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        if 0 <= column < len(self.rows.columns):
            values = self.rows.iloc[:, column].reset_index(drop=True)
            if not pd.api.types.is_numeric_dtype(values):
                values = values.map(cell_text).map(natsort_keygen())
            ascending = order == Qt.SortOrder.AscendingOrder
            self.rows = self.rows.iloc[values.sort_values(ascending=ascending, kind="stable").index]
        self.endResetModel()
