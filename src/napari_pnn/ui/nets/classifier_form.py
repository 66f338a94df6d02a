"""The classifier's expert settings."""

import re
from functools import partial

from magicgui import widgets
from qtpy.QtWidgets import QFormLayout, QLineEdit, QWidget

from napari_pnn.errors import InputError
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.classifier_settings import (
    MOST_REPEATS,
    ClassifierSettings,
    checked_sizes,
)

_SIZES = {"vocabulary_sizes": "Patterns (L)", "further_sizes": "L, other groups"}


class ClassifierForm(SettingsForm):
    def __init__(self, workspace: Workspace) -> None:
        fields = {
            "classifier_repeats": widgets.SpinBox(label="Repeats", min=1, max=MOST_REPEATS),
            "permutation_test": widgets.CheckBox(text="Permutation test"),
            "balanced_classes": widgets.CheckBox(
                text="Balanced class weights", tooltip="The paper did not"
            ),
            "bag_of_counts": widgets.CheckBox(
                text="Counts, not shares",
                tooltip="As in the paper. The number of nets imaged can then predict the group",
            ),
        }
        super().__init__(workspace, "Classifier settings", fields, ClassifierSettings)
        self.sizes = {name: QLineEdit(toolTip="Numbers, with spaces between") for name in _SIZES}
        rows = QFormLayout(holder := QWidget())
        rows.setContentsMargins(0, 0, 0, 0)
        for name, line in self.sizes.items():
            rows.addRow(_SIZES[name], line)
            line.editingFinished.connect(partial(self._store_sizes, name))
        self.addWidget(holder)

    def refresh(self) -> None:
        super().refresh()
        if study := self._workspace.study:
            settings = study.settings_for(ClassifierSettings)
            for name, line in self.sizes.items():
                line.setText(" ".join(map(str, getattr(settings, name))))

    def _store_sizes(self, name: str) -> None:
        line = self.sizes[name]
        if not line.isModified():
            return
        with self._workspace.editing() as study:
            if not re.fullmatch(r"[0-9,; ]*", line.text()):
                raise InputError("Type whole numbers of patterns, such as 2 3 4 5.")
            sizes = checked_sizes(map(int, re.findall(r"[0-9]+", line.text())))
            change_settings(study, **{name: sizes})
