"""The dialog that fills in animal, group and other columns from the parts of the file names."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
)

from napari_pnn.ui.shell.panel import text
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.name_parts import (
    SEPARATORS,
    assign_from_names,
    columns_from_name,
    name_parts,
)
from napari_pnn.workflows.common.outcome import counted

_SEPARATOR_NAMES = {"_": "underscore", "-": "hyphen", " ": "space", ".": "dot"}
_SUGGESTED = ("", "animal", "group", "sex", "age", "region", "section")
_MOST_ROWS = 500


class NamePartsDialog(QDialog):
    """Above, a box over each part of the names; below, what the study's table would become."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.window, windowTitle="Fill in from the file names")
        self._workspace = workspace
        self._names = [image.name for image in workspace.images]
        self.boxes: list[QComboBox] = []
        self._separators = {}
        cuts = QHBoxLayout()
        cuts.addWidget(QLabel("Cut the names at each"))
        for separator, title in _SEPARATOR_NAMES.items():
            self._separators[separator] = box = QCheckBox(title, checked=separator in SEPARATORS)
            box.toggled.connect(self._show_parts)
            cuts.addWidget(box)
        cuts.addStretch()
        self._parts, self.preview, self._summary = _table(), _table(), text()
        self._parts.horizontalHeader().hide()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self._fill = buttons.addButton("Fill in", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addLayout(cuts)
        column.addWidget(text("Above each part that you need, pick a column or type a new one."))
        column.addWidget(self._parts, stretch=2)
        column.addWidget(self._summary)
        column.addWidget(self.preview, stretch=3)
        column.addWidget(buttons)
        self.accepted.connect(self._apply)
        self.finished.connect(self.deleteLater)
        self.resize(720, 520)
        self._show_parts()

    @property
    def _cuts(self) -> str:
        return "".join(separator for separator, box in self._separators.items() if box.isChecked())

    @property
    def _columns(self) -> dict[int, str]:
        titles = (box.currentText().strip() for box in self.boxes)
        return {place: title for place, title in enumerate(titles) if title}

    def _show_parts(self) -> None:
        rows = [name_parts(name, self._cuts) for name in self._names]
        _fill_table(self._parts, [[], *rows], max(map(len, rows), default=0))
        self.boxes = [QComboBox(editable=True) for _ in range(self._parts.columnCount())]
        for place, box in enumerate(self.boxes):
            box.addItems(_SUGGESTED)
            box.lineEdit().setPlaceholderText("skip")
            box.currentTextChanged.connect(self._show_preview)
            self._parts.setCellWidget(0, place, box)
        self._parts.setRowHeight(0, 30)
        self._show_preview()

    def _show_preview(self) -> None:
        columns, cuts = self._columns, self._cuts
        filled = [columns_from_name(name, columns, cuts) for name in self._names]
        titles = list(next(filter(None, filled), {}))
        rows = [
            [name, *(values or dict.fromkeys(titles, "(unchanged)")).values()]
            for name, values in zip(self._names, filled, strict=True)
        ]
        _fill_table(self.preview, rows, 1 + len(titles))
        self.preview.setHorizontalHeaderLabels(["image", *titles])
        self.preview.resizeColumnToContents(0)
        kinds = (
            f"{counted(len({values[title] for values in filled if values}), 'value')} of {title}"
            for title in titles
        )
        short = filled.count(None)
        warning = f" Too few parts in {counted(short, 'name')}." * bool(short)
        self._summary.setText(f"Preview: {', '.join(kinds) or 'nothing chosen yet'}.{warning}")
        self._fill.setEnabled(bool(titles))

    def _apply(self) -> None:
        with self._workspace.editing() as study:
            self._workspace.tell_outcome(assign_from_names(study, self._columns, self._cuts))


def _table() -> QTableWidget:
    table = QTableWidget(editTriggers=QTableWidget.EditTrigger.NoEditTriggers, wordWrap=False)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(22)
    return table


def _fill_table(table: QTableWidget, rows: list[list[str]], columns: int) -> None:
    table.clear()
    table.setColumnCount(columns)
    table.setRowCount(min(len(rows), _MOST_ROWS))
    for row, cells in enumerate(rows[:_MOST_ROWS]):
        for column, cell in enumerate(cells):
            table.setItem(row, column, QTableWidgetItem(cell))
