"""The page on which groups are compared, animals classified and the report written."""

from collections.abc import Sequence
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QComboBox, QFormLayout

import napari_pnn as api
from napari_pnn.ui.nets.classifier_form import ClassifierForm
from napari_pnn.ui.nets.result_tables import ResultTables
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.workflows.nets.analysis import choices
from napari_pnn.workflows.nets.analysis.results import OUTDATED, NetAnalysis, stored_analysis


class ClassifyPage(Panel):
    title = "Compare"

    def build(self) -> None:
        self._analysis: NetAnalysis | None = None
        self._folder: Path | None = None  # of the study that the choices were made for

        self.heading("1. Choose")
        self._advice = self.label()
        self.first, self.second, self.by = self._choice(), self._choice(), self._choice()
        self.by.setToolTip("An extra column of the table of animals, or the nets' tag")
        form = QFormLayout()
        form.addRow("Tell", self.first)
        form.addRow("from", self.second)
        form.addRow("Also by", self.by)
        self.column.addLayout(form)
        self.settings = ClassifierForm(self.workspace)
        self.row(self.settings)
        self._compare = self.button("Compare groups", self._analyse)
        self.row(self._compare)

        self.heading("2. Result")
        self.status = self.label()
        self.status.setStyleSheet("font-weight: bold")
        self.result = self.label()
        self._tables = self.button("Show tables…", self._show_tables, tip="Each animal, each test")
        self.row(self._tables)

        self.heading("3. Report")
        self._write = self.button(
            "Write report…", self._ask_to_write, tip="With tables and figures"
        )
        self._open = self.button("Open it", self._open_report, tip="In your browser")
        self.row(self._write, self._open)

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        analysis = self._analysis = stored_analysis(study)
        groups, columns = choices.study_groups(study), list(choices.splitting_columns(study))
        chosen = [box.currentData() for box in (self.first, self.second, self.by)]
        if self._folder != study.folder:
            self._folder = study.folder
            pair = analysis.whole.groups if analysis else []
            chosen = [*(pair or (None, None)), analysis and analysis.by]
        if len(groups) == 2 and {*chosen[:2]} != {*groups}:
            chosen[:2] = groups
        _offer(self.first, "Choose a group", groups, chosen[0])
        _offer(self.second, "Choose a group", groups, chosen[1])
        _offer(self.by, "Nothing", columns, chosen[2])
        self._advice.setText(_advice(len(groups)))
        self._advice.setVisible(len(groups) != 2)
        self.settings.refresh()

        self._is_current = analysis is not None and analysis.is_current(study)
        self.status.setText(OUTDATED if analysis and not self._is_current else "")
        self.status.setVisible(bool(self.status.text()))
        self.result.setText(_in_brief(analysis) if analysis else "None yet.")
        self.result.setEnabled(self._is_current)
        self._tables.setEnabled(bool(analysis and (analysis.tests or analysis.whole.scores)))
        self._report = Path(analysis.report) if analysis and self._is_current else Path()
        self._open.setEnabled(self._report.is_file())
        self._point_to_next_step()

    def refresh_points(self) -> None:
        self.refresh()

    def _choice(self) -> QComboBox:
        box = QComboBox(minimumContentsLength=8)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.activated.connect(lambda _: self._point_to_next_step())
        return box

    def _pair(self) -> list[str]:
        pair = [self.first.currentData(), self.second.currentData()]
        return pair if all(pair) else []

    def _point_to_next_step(self) -> None:
        shown = self._analysis and (self._analysis.whole.groups, self._analysis.by)
        if self._is_current and shown == (self._pair(), self.by.currentData()):
            highlight(self._open if self._open.isEnabled() else self._write, self)
        else:
            highlight(self._compare, self)

    def _analyse(self, out: Path | None = None) -> None:
        workspace = self.workspace

        def done(_: object) -> None:
            workspace.tell(f"The report and its tables are in {out}." if out else "")

        workspace.run(
            "Comparing groups",
            api.analyse_nets,
            workspace.study,
            out,
            groups=self._pair() or None,
            by=self.by.currentData(),
            then=done,
        )

    def _ask_to_write(self) -> None:
        if out := self.ask_folder("Where to write the report and its tables"):
            self._analyse(out)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report)))

    def _show_tables(self) -> None:
        assert self._analysis is not None
        ResultTables(self.workspace, self._analysis).show()


def _offer(box: QComboBox, nothing: str, names: Sequence[str], chosen: object) -> None:
    box.clear()
    box.addItem(nothing, None)
    for name in names:
        box.addItem(name, name)
    box.setCurrentIndex(max(box.findData(chosen), 0))
    box.setEnabled(bool(names))


def _advice(groups: int) -> str:
    if groups < 2:
        return "To compare groups, name each image's animal and group in the Study dock."
    return "Choose the two groups to train on. The others are predicted."


def _in_brief(analysis: NetAnalysis) -> str:
    whole = analysis.whole
    figures = "\n".join(whole.figures())
    warnings = [f"⚠ {text}" for text in whole.warnings + analysis.warnings]
    subsets = [
        "\n".join([f"{each.subset}:", *(each.figures() or [each.reason]), *each.warnings])
        for each in analysis.subsets
    ]
    return "\n\n".join(filter(None, [figures, whole.verdict(), *warnings, *subsets]))
