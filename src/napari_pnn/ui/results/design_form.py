"""The boxes in which an experiment's factors and its control are named."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from napari_pnn.stats.design import Design
from napari_pnn.workflows.common.columns import LAB_SUFFIX


class DesignForm(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._levels: dict[str, list[str]] = {}
        self.factor, self.second, self.control, self.by = (self._box() for _ in range(4))
        self.second.setToolTip("For main effects and their interaction")
        self.by.setToolTip("Run the analysis separately for each value of this column")
        self.same_animals = QCheckBox("Same animals in every group")
        self.same_animals.setToolTip(
            "An animal's name in several groups is one animal, measured repeatedly"
        )
        self.same_animals.clicked.connect(self.changed)
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(3)
        self._form.addRow("Factor", self.factor)
        self._form.addRow("Second factor", self.second)
        self._form.addRow("Control", self.control)
        self._form.addRow("Stratify by", self.by)
        self._form.addRow(self.same_animals)

    @property
    def arguments(self) -> dict[str, Any]:
        """As the analyses take them."""
        return {
            "factors": self._factors,
            "control": list(filter(None, [self.control.currentData()])),
            "by": self.by.currentData(),
            "same_animals": self.same_animals.isChecked(),
        }

    def offer(
        self, levels: dict[str, list[str]], design: Design, *, has_repeated_names: bool
    ) -> None:
        """`levels` has each column's values. Boxes that would offer nothing are hidden."""
        self._levels, columns = levels, list(levels)
        lab_names = {name + LAB_SUFFIX: name for name in columns}
        first, second, *_ = (lab_names.get(name, name) for name in (*design.factors, ""))
        _fill(self.factor, None, columns, first)
        _fill(self.second, "None", columns, second)
        _fill(self.by, "Nothing", columns[1:], lab_names.get(design.by or "", design.by))
        self._offer_controls(next(iter(design.controls), None))
        self.same_animals.setChecked(design.same_animals)
        for box in (self.factor, self.second, self.by):
            self._form.setRowVisible(box, len(columns) > 1)
        self._form.setRowVisible(self.same_animals, has_repeated_names or design.same_animals)

    @property
    def _factors(self) -> list[str]:
        return list(
            dict.fromkeys(filter(None, [self.factor.currentData(), self.second.currentData()]))
        )

    def _offer_controls(self, chosen: str | None) -> None:
        levels = [level for name in self._factors for level in self._levels.get(name, [])]
        likely = Design().control_among(levels)
        _fill(self.control, f"Automatic ({likely})" if likely else "None", levels, chosen)

    def _box(self) -> QComboBox:
        box = QComboBox(minimumContentsLength=8)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.activated.connect(self._on_choice)
        return box

    def _on_choice(self) -> None:
        self._offer_controls(self.control.currentData())
        self.changed.emit()


def _fill(box: QComboBox, nothing: str | None, names: Sequence[str], chosen: str | None) -> None:
    box.clear()
    if nothing:
        box.addItem(nothing, None)
    for name in names:
        box.addItem(name, name)
    box.setCurrentIndex(max(box.findData(chosen), 0))
