"""The Results page for spines."""

from collections.abc import Callable

from magicgui import widgets
from qtpy.QtWidgets import QTabWidget

from napari_pnn.study.dendrites import Dendrite, DendriteSettings
from napari_pnn.study.store import Study
from napari_pnn.ui.results.page import TOPIC, ResultsPage
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.side_windows import SideWindow
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.spines.dendrite_editor import with_z_step
from napari_pnn.workflows.results.comparing import Analysis
from napari_pnn.workflows.spines.analysis import SpineAnalysis, analyse_spines, own_columns


class SpineResultsPage(ResultsPage):
    def analysis_job(self) -> Callable[..., Analysis]:
        return analyse_spines

    def columns(self, study: Study) -> dict[str, list[str]]:
        levels, dendrites = super().columns(study), study.records(Dendrite)
        for name in own_columns(study):
            levels.setdefault(name, sorted({one.labels.get(name, "") for one in dendrites} - {""}))
        return levels

    def prepare(self, then: Callable[[], None]) -> None:
        with_z_step(self.workspace, self.workspace.images, then)

    def build_details(self) -> None:
        self._tables = self.button("Show all tables", self._show_tables)
        self.row(self._tables)
        reach = widgets.FloatSpinBox(label="Longest spine (µm)", min=0.5, max=10, step=0.5)
        reach.tooltip = "Points farther than this from every centreline are not counted"
        fields = {"spine_reach_um": reach}
        self._settings = SettingsForm(self.workspace, "Expert settings", fields, DendriteSettings)
        self.row(self._settings)

    def refresh(self) -> None:
        super().refresh()
        self._settings.refresh()
        self._tables.setEnabled(isinstance(self.analysis, SpineAnalysis))

    def _show_tables(self) -> None:
        analysis = self.analysis
        assert isinstance(analysis, SpineAnalysis)
        tables = analysis.tables
        shown = {
            "Spines": tables.spines,
            "Dendrites": tables.dendrites,
            "Images": tables.images,
            "Animals": tables.animals,
            "Tests": analysis.findings.results.tests,
        }
        window = SideWindow(self.workspace, TOPIC, "Tables", tabs := QTabWidget())
        for title, table in shown.items():
            tabs.addTab(Table(table), title)
        window.resize(1000, 500)
        window.show()
