"""The study's images as a table in which animals, groups, sizes and other columns can be typed."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_pnn.study.records import Image
from napari_pnn.study.store import Tally
from napari_pnn.ui.shell.questions import parse_size
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort import animals

_COLUMNS = {
    "name": "Image",
    "animal": "Animal",
    "group": "Group",
    "progress": "Points",
    "pixel_um": "µm/px",
    "z_um": "z µm",
}
_TIPS = {
    "Points": "Accepted points. +12?: proposals to review. ✓: the image is complete",
    "µm/px": "Pixel size",
    "z µm": "z step: the distance between planes",
}
_FIXED, _SIZES = ("name", "progress"), ("pixel_um", "z_um")
_ROOT = QModelIndex()


class ImageTable(QTableView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._model = _ImageModel(workspace, self)
        self.setModel(self._model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        triggers = QTableView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        for column, width in enumerate([100, 58, 72, 84, 56, 50]):
            self.setColumnWidth(column, width)
        self.selectionModel().currentRowChanged.connect(self._on_row)

    def refresh(self) -> None:
        self._model.reload()
        image = self._workspace.image
        if image and (row := self._workspace.images.index(image)) != self.currentIndex().row():
            self.selectRow(row)

    def refresh_current(self) -> None:
        self._model.recount_current()

    def selected_images(self) -> list[Image]:
        return [self._model.images[row] for row in sorted(self.selected_rows())]

    def selected_rows(self) -> set[int]:
        return {index.row() for index in self.selectionModel().selectedRows()}

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isalnum():
            event.ignore()  # a review key, for the viewer
        else:
            super().keyPressEvent(event)

    def _on_row(self, current: QModelIndex) -> None:
        if (
            current.isValid()
            and (image := self._model.images[current.row()]) != self._workspace.image
        ):
            self._workspace.show(image.id)


class _ImageModel(QAbstractTableModel):
    def __init__(self, workspace: Workspace, view: ImageTable) -> None:
        super().__init__(view)
        self.images: list[Image] = []
        self._extras: list[str] = []  # the lab's own columns, which follow the plugin's
        self._workspace = workspace
        self._view = view
        self._tallies: dict[int, Tally] = {}

    def reload(self) -> None:
        images, self._tallies = self._workspace.images, {}
        # A reset would close the cell that is being typed in, and drop the selection.
        extras = list(dict.fromkeys(column for image in images for column in image.extras))
        same_rows = [image.id for image in images] == [image.id for image in self.images]
        is_reshaped = not same_rows or extras != self._extras
        if is_reshaped:
            self.beginResetModel()
        self.images, self._extras = images, extras
        if is_reshaped:
            self.endResetModel()
        self._view.viewport().update()

    def recount_current(self) -> None:
        if image := self._workspace.image:
            self._tallies.pop(image.id, None)
            self._view.viewport().update()

    def _tally(self, image: Image) -> Tally:
        """Counted as its row is painted, so that edits cost nothing while this dock is behind."""
        if image.id not in self._tallies and (study := self._workspace.study):
            self._tallies[image.id] = study.tallies(image).get(image.id, Tally())
        return self._tallies.get(image.id, Tally())

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(self.images)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(_COLUMNS) + len(self._extras)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title = [*_COLUMNS.values(), *self._extras][section]
        if role == Qt.ItemDataRole.ToolTipRole:
            return _TIPS.get(title)
        return title if role == Qt.ItemDataRole.DisplayRole else None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        editable = self._field(index) not in _FIXED
        return flags | Qt.ItemFlag.ItemIsEditable if editable else flags

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        image, column = self.images[index.row()], self._field(index)
        if column is None:
            return image.extras.get(self._extra(index), "")
        if column == "progress":
            tally = self._tally(image)
            waiting = f" +{tally.undecided}?" * bool(tally.undecided)
            return f"{'✓ ' * image.complete}{tally.accepted}{waiting}"
        value = getattr(image, column)
        return f"{value:.4g}" if isinstance(value, float) else value

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        """What is typed goes into all selected rows."""
        column = self._field(index)
        rows = self._view.selected_rows() | {index.row()}
        if len(rows) == 1 and value == (self.data(index) or ""):
            return False  # a rounded size must not replace the exact one
        images = [self.images[row] for row in sorted(rows)]
        with self._workspace.editing() as study:
            if column in _SIZES:
                animals.calibrate(study, images, **{column: parse_size(value)})
            else:
                animals.assign(study, images, **{column or self._extra(index): value})
        return True

    def _field(self, index: QModelIndex) -> str | None:
        """None for a column of the lab's own."""
        return list(_COLUMNS)[index.column()] if index.column() < len(_COLUMNS) else None

    def _extra(self, index: QModelIndex) -> str:
        return self._extras[index.column() - len(_COLUMNS)]
