"""A folded form for a study's expert settings. Each change is stored at once, and can be undone."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from magicgui import widgets
from qtpy.QtWidgets import QAbstractSpinBox
from superqt import QCollapsible

from napari_pnn.study.settings import Settings
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.studies import change_settings


class Fold(QCollapsible):
    """Its arrow is text, because superqt's icon stays black in the dark theme."""

    def __init__(self, title: str) -> None:
        super().__init__(f"▸ {title}", expandedIcon=" ", collapsedIcon=" ")
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.toggled.connect(lambda is_open: self.setText(f"{'▾' if is_open else '▸'} {title}"))


class SettingsForm(Fold):
    """`fields` maps the names of settings to the magicgui widgets that edit them."""

    def __init__(
        self,
        workspace: Workspace,
        title: str,
        fields: Mapping[str, widgets.Widget],
        section: type = Settings,
    ) -> None:
        super().__init__(title)
        self._workspace = workspace
        self.fields = fields
        self._section = section
        self._form = widgets.Container(widgets=list(fields.values()))
        self._form.margins = (0, 0, 0, 0)
        self.addWidget(self._form.native)
        for box in self._form.native.findChildren(QAbstractSpinBox):
            box.setKeyboardTracking(False)  # or typing 25 would store 2 first
        for name, field in fields.items():
            field.changed.connect(partial(self._store, name))

    def refresh(self) -> None:
        if study := self._workspace.study:
            settings: object = study.settings_for(self._section)
            for name, field in self.fields.items():
                with field.changed.blocked():
                    field.value = getattr(settings, name)

    def _store(self, name: str, value: Any) -> None:
        with self._workspace.editing() as study:
            change_settings(study, **{name: value})
