"""The Results page: the design, the main plot, the table by animal, and every export."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices, QPixmap
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy

from napari_pnn.report import statements
from napari_pnn.study.store import Study
from napari_pnn.ui.exchange.buttons import ask_to_export, export_as
from napari_pnn.ui.results.design_form import DesignForm
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.side_windows import close_side_windows
from napari_pnn.ui.shell.table import Table
from napari_pnn.workflows.results.comparing import Analysis, image_levels, last_design, plot_of

TOPIC = "results"
"""Of side windows that go out of date with the analysis."""
_PLOT_PX = 300, 230


@dataclass
class _Run:
    analysis: Analysis
    study: Path
    arguments: dict[str, Any]
    report: Path | None
    plots: dict[tuple[int, str], bytes] = field(default_factory=dict)


class _Latest:
    """The window's last analysis, which outlives the page."""

    def __init__(self, main_window: MainWindow) -> None:
        self.run: _Run | None = None


class ResultsPage(Panel):
    """A subclass names the analysis, and may add to the page."""

    title = "Results"

    def analysis_job(self) -> Callable[..., Analysis]:
        raise NotImplementedError

    def columns(self, study: Study) -> dict[str, list[str]]:
        """The columns that could be a factor, `group` first, with their values."""
        return image_levels(study)

    def own_arguments(self) -> dict[str, Any]:
        return {}

    def prepare(self, then: Callable[[], None]) -> None:
        """Ask for whatever the analysis would otherwise lack."""
        then()

    def build_choices(self) -> None:
        """Below the design."""

    def build_details(self) -> None:
        """Below the exports."""

    @property
    def analysis(self) -> Analysis | None:
        """The latest, if the study has not changed since."""
        run, study = self._latest.run, self.workspace.study
        if (
            run
            and study
            and (run.study, run.analysis.findings.revision)
            == (study.folder, study.history.revision)
        ):
            return run.analysis
        return None

    def build(self) -> None:
        self._latest = self.main_window.part(_Latest)
        self._offered: object = None
        self.design = DesignForm()
        self.design.changed.connect(self._show_result)
        self.row(self.design)
        self.build_choices()
        self._analyse = self.button("Analyse", lambda: self._start(None))
        self.row(self._analyse)
        self.measure = QComboBox(minimumContentsLength=8)
        self.measure.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.measure.activated.connect(lambda _: self._show_result())
        self.row(self.measure)
        self.plot = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, minimumHeight=_PLOT_PX[1])
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.row(self.plot)
        self.about = self.label()
        self.animals = Table()
        self.animals.setFixedHeight(130)
        self.row(self.animals)
        self._write = self.button("Write report…", self._ask_where, tip="With tables and figures")
        self._open = self.button("Open report", self._open_report, tip="In your browser")
        self.row(self._write, self._open)
        self.row(
            self.button("Prism…", lambda: export_as(self, "prism")),
            self.button("Excel…", lambda: export_as(self, "xlsx")),
            self.button("Other…", lambda: ask_to_export(self), tip="Points, ROIs and pictures"),
        )
        self.warnings = self.label()
        self.build_details()

    def refresh(self) -> None:
        study = self.workspace.study
        assert study is not None
        if self._latest.run and self._latest.run.study != study.folder:
            self._latest.run = None
        offer = self.columns(study), last_design(study)
        if offer != self._offered:  # or choices that were not yet analysed would be lost
            self._offered = offer
            animals = {(one.group, one.animal) for one in self.workspace.images if one.animal}
            repeats = len({name for _, name in animals}) < len(animals)
            self.design.offer(*offer, has_repeated_names=repeats)
        analysis, shown = self.analysis, self.measure.currentText()
        self.measure.clear()
        if analysis:
            self.measure.addItems([each.title for each in analysis.findings.results.results])
            self.measure.setCurrentText(shown)
        else:
            close_side_windows(self.workspace, TOPIC)
        self._show_result()

    def refresh_points(self) -> None:
        self.refresh()

    def _show_result(self) -> None:
        """Numbers that the study or the design has outdated are not shown at all."""
        run, place = self._latest.run, self.measure.currentIndex()
        is_current = bool(run and self.analysis and run.arguments == self._arguments())
        for widget in (self.measure, self.plot):
            widget.setVisible(is_current and place >= 0)
        self.animals.setVisible(is_current)
        self._open.setEnabled(bool(is_current and run and run.report))
        following = self._open if self._open.isEnabled() else self._write
        highlight(following if is_current else self._analyse, self)
        if not (run and is_current):
            outdated = "⚠ The study or the design has changed. Analyse again."
            self.about.setText(
                outdated if run else "Compares the groups, with the animal as the unit."
            )
            self.warnings.clear()
            return
        findings = run.analysis.findings
        warnings = [*findings.warnings, *statements.caveats(findings.results)]
        self.warnings.setText("\n".join(f"⚠ {warning}" for warning in warnings))
        if place < 0:
            self.about.setText("Name animals and groups in the Study dock to compare them.")
            self.animals.show_rows(findings.by_image)
            return
        result = findings.results.results[place]
        self.about.setText(". ".join(statements.headline(findings.results, result)) + ".")
        names = {"items": f"{result.measure.item}s"}
        self.animals.show_rows(result.animals.drop(columns="weight").rename(columns=names))
        self._show_plot(run, place)

    def _show_plot(self, run: _Run, place: int) -> None:
        ink, sharpness = (
            get_theme(self.workspace.viewer.theme).text.as_hex(),
            self.devicePixelRatioF(),
        )
        workspace, key = self.workspace, (place, ink)

        def keep(picture: bytes) -> None:
            run.plots[key] = picture
            workspace.changed.emit()  # this page may have gone by now

        pixmap = QPixmap()
        pixmap.loadFromData(run.plots.get(key, b""))
        pixmap.setDevicePixelRatio(sharpness)
        self.plot.setPixmap(pixmap)
        if key not in run.plots:
            size = [round(side * sharpness) for side in _PLOT_PX]
            results = run.analysis.findings.results
            workspace.run_latest(
                "Drawing", plot_of, results, place, ink=ink, size_px=size, then=keep
            )

    def _arguments(self) -> dict[str, Any]:
        return self.design.arguments | self.own_arguments()

    def _start(self, out: Path | None) -> None:
        workspace, study, latest = self.workspace, self.workspace.study, self._latest
        assert study is not None
        job, arguments, report = self.analysis_job(), self._arguments(), out and out / "report.html"

        def keep(analysis: Analysis) -> None:
            latest.run = _Run(analysis, study.folder, arguments, report)
            workspace.refresh()
            if not analysis.problems:  # the page says the rest
                workspace.tell(analysis.where)

        self.prepare(lambda: workspace.run("Analysing", job, study, out, **arguments, then=keep))

    def _ask_where(self) -> None:
        if out := self.ask_folder("Choose a folder for the report and its tables"):
            self._start(out)

    def _open_report(self) -> None:
        assert self._latest.run is not None
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._latest.run.report)))
