"""The Results page for nets: the common one, with batch normalisation and the classifier."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from qtpy.QtWidgets import QComboBox, QFormLayout, QTabWidget, QWidget

from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study
from napari_pnn.ui.nets.classifier_form import ClassifierForm
from napari_pnn.ui.results.page import TOPIC, ResultsPage
from napari_pnn.ui.shell.side_windows import SideWindow
from napari_pnn.ui.shell.table import Table
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.nets import analysis as nets
from napari_pnn.workflows.nets.regions import REGION, RegionSettings
from napari_pnn.workflows.results.comparing import Analysis

_CHOOSE = "Choose a group"


class NetResultsPage(ResultsPage):
    def analysis_job(self) -> Callable[..., Analysis]:
        return nets.analyse_nets

    def columns(self, study: Study) -> dict[str, list[str]]:
        levels = super().columns(study)
        if tags := nets.splitting_columns(study).get(nets.TAG):
            levels.setdefault(nets.TAG, sorted(tags - {""}))
        if study.kind is Kind.FIELDS and (names := {s.name for s in study.shapes(REGION)} - {""}):
            levels.setdefault("region", sorted(names))
        return levels

    def own_arguments(self) -> dict[str, Any]:
        pair = [self.first.currentData(), self.second.currentData()]
        return {"groups": pair if all(pair) else None}

    def build_choices(self) -> None:
        self.normalise_to, self.first, self.second = _choice(), _choice(), _choice()
        self.normalise_to.setToolTip(
            "Divide intensities by this group's mean in each staining batch"
        )
        self.normalise_to.activated.connect(self._store_control)
        self._choices = QFormLayout(holder := QWidget())
        self._choices.setContentsMargins(0, 0, 0, 0)
        self._choices.addRow("Normalise to", self.normalise_to)
        for title, box in (("Classify group A", self.first), ("against group B", self.second)):
            self._choices.addRow(title, box)
            box.activated.connect(lambda _: self.refresh())
        self.row(holder)

    def build_details(self) -> None:
        self.classification = self.label()
        self._tables = self.button("Show all tables", self._show_tables)
        self.row(self._tables)
        self.settings = ClassifierForm(self.workspace)
        self.row(self.settings)

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        groups, stored = nets.study_groups(study), nets.stored_analysis(study)
        control = study.settings_for(RegionSettings).control_group
        _offer(self.normalise_to, "Do not normalise", groups, control)
        has_batches = column_named("batch", super().columns(study)) is not None
        self._choices.setRowVisible(self.normalise_to, has_batches or control is not None)
        # Of two groups there is nothing to choose, and without a resolved mesh nothing to classify.
        has_choice = len(groups) > 2 and nets.can_resolve_mesh(study)
        last = stored.whole.groups if stored and stored.whole.groups else (None, None)
        for box, name in zip((self.first, self.second), last, strict=True):
            chosen = box.currentData() if box.count() else name
            _offer(box, _CHOOSE, groups if has_choice else [], chosen)
            self._choices.setRowVisible(box, has_choice)
        super().refresh()
        self.settings.refresh()
        self._tables.setEnabled(self.analysis is not None)
        is_shown = stored and stored.whole.scores and stored.is_current(study)
        self.classification.setText(_in_brief(stored) if stored and is_shown else "")

    def _store_control(self) -> None:
        with self.workspace.editing() as study:
            nets.normalise_to(study, self.normalise_to.currentData())

    def _show_tables(self) -> None:
        analysis = self.analysis
        assert isinstance(analysis, nets.NetAnalysis)
        window = SideWindow(self.workspace, TOPIC, "Tables", tabs := QTabWidget())
        for name, table in (analysis.tables | {"tests": analysis.findings.results.tests}).items():
            tabs.addTab(Table(table), name.replace("_", " ").capitalize())
        stored = analysis.stored
        results = [each for each in (stored.whole, *stored.subsets) if not each.reason]
        for title, (caption, _) in (results[0].tables() if results else {}).items():
            parts = {r.subset or "all": t[title][1] for r in results if title in (t := r.tables())}
            table = pd.concat(parts, names=["Nets"]).reset_index(0) if stored.by else parts["all"]
            tabs.setTabToolTip(tabs.addTab(Table(table), title), caption)
        window.resize(1040, 580)
        window.show()


def _choice() -> QComboBox:
    box = QComboBox(minimumContentsLength=8)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def _offer(box: QComboBox, nothing: str, names: Sequence[str], chosen: object) -> None:
    box.clear()
    box.addItem(nothing, None)
    for name in names:
        box.addItem(name, name)
    box.setCurrentIndex(max(box.findData(chosen), 0))


def _in_brief(analysis: nets.StoredAnalysis) -> str:
    whole = analysis.whole
    subsets = [
        "\n".join([f"{each.subset}:", *(each.figures() or [each.reason]), *each.warnings])
        for each in analysis.subsets
    ]
    warnings = [f"⚠ {text}" for text in whole.warnings]
    return "\n\n".join([whole.verdict(), "\n".join(whole.figures()), *warnings, *subsets])
