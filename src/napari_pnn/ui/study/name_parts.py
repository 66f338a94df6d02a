"""The dialog that fills in animal, group and other columns from the parts of the file names."""

import pandas as pd
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_pnn.ui.shell.panel import text
from napari_pnn.ui.shell.reading_choices import COLUMNS
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.shell.wheel import WheelGuard
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.animals import listing
from napari_pnn.workflows.cohort.name_parts import (
    SEPARATORS,
    assign_from_names,
    columns_from_name,
    name_parts,
)
from napari_pnn.workflows.common.outcome import counted

_SEPARATOR_NAMES = {"_": "underscore", "-": "hyphen", " ": "space", ".": "dot"}


class NamePartsDialog(QDialog):
    """Above, a box for each part of the names; below, what the study's table would become."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.window, windowTitle="Fill in from the file names")
        self._workspace = workspace
        self._names = [image.name for image in workspace.images]
        self.boxes: list[QComboBox] = []
        self._separators = {}
        cuts = QHBoxLayout()
        cuts.addWidget(QLabel("Split the names at each"))
        for separator, title in _SEPARATOR_NAMES.items():
            self._separators[separator] = box = QCheckBox(title, checked=separator in SEPARATORS)
            box.toggled.connect(self._show_parts)
            cuts.addWidget(box)
        cuts.addStretch()
        self.preview, self._summary = Table(), text()
        self._parts = QScrollArea(widgetResizable=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self._fill = buttons.addButton("Fill in", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addLayout(cuts)
        column.addWidget(text("For each part that you need, choose a column or type a new one."))
        column.addWidget(self._parts, stretch=2)
        column.addWidget(self._summary)
        column.addWidget(self.preview, stretch=3)
        column.addWidget(buttons)
        self.accepted.connect(self._apply)
        self.finished.connect(self.deleteLater)
        self.resize(720, 520)
        self._show_parts()
        WheelGuard(self)

    @property
    def _cuts(self) -> str:
        return "".join(separator for separator, box in self._separators.items() if box.isChecked())

    @property
    def _columns(self) -> dict[int, str]:
        titles = (box.currentText().strip() for box in self.boxes)
        return {place: title for place, title in enumerate(titles) if title}

    def _show_parts(self) -> None:
        rows = [name_parts(name, self._cuts) for name in self._names]
        self._parts.setWidget(sheet := QWidget())
        form = QFormLayout(sheet)
        self.boxes = [QComboBox(editable=True) for _ in range(max(map(len, rows), default=0))]
        for place, box in enumerate(self.boxes):
            box.addItems(["", *COLUMNS])
            box.lineEdit().setPlaceholderText("skip")
            box.currentTextChanged.connect(self._show_preview)
            form.addRow(box, text(listing(parts[place] for parts in rows if len(parts) > place)))
        self._show_preview()

    def _show_preview(self) -> None:
        columns, cuts = self._columns, self._cuts
        filled = [columns_from_name(name, columns, cuts) for name in self._names]
        titles = list(next(filter(None, filled), {}))
        rows = [
            [name, *(values or dict.fromkeys(titles, "(unchanged)")).values()]
            for name, values in zip(self._names, filled, strict=True)
        ]
        self.preview.show_rows(pd.DataFrame(rows, columns=["image", *titles]))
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
