"""The part of the Nets page where regions are drawn, named and imported, with their densities."""

import pandas as pd
from qtpy.QtWidgets import QSizePolicy

from napari_pnn.ui.nets.net_shapes import RegionLayer
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.ui.shell.questions import ask_text
from napari_pnn.workflows.nets.regions import (
    REGION,
    UNNAMED,
    density_table,
    import_regions,
    rename_regions,
)

_MOST_LINES = 4


class RegionBox(Panel):
    def build(self) -> None:
        self.column.setContentsMargins(0, 0, 0, 0)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._regions = self.main_window.part(RegionLayer)
        draw = self.button("Draw", self._regions.activate, tip="Drag around the region")
        self._name = self.button("Name…", self._rename, tip="The selected one, or else the newest")
        self._import = self.button("Import…", self._import_file, tip="From Fiji or napari")
        self.row(draw, self._name, self._import)
        self._densities = self.label()

    def set_active(self, is_active: bool) -> None:
        self._regions.set_shown(False)

    def refresh_points(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        if study is None or image is None:
            return
        self._import.setEnabled(not self.workspace.is_masked)  # choosing a file shows its folder
        has_regions = bool(study.shapes(REGION, image))
        self._name.setEnabled(has_regions)
        if not has_regions:
            self._densities.setText("Draw or import a region to get nets per mm².")
            return
        if self._regions.layer is None:
            self._regions.set_shown(True)
        table = density_table(study, image)
        if self.workspace.is_masked:
            table["region"] = [f"{UNNAMED} {number + 1}" for number in table.index]
        lines = [_in_words(row) for _, row in table.head(_MOST_LINES).iterrows()]
        if len(table) > _MOST_LINES:
            lines.append(f"The other {len(table) - _MOST_LINES:,} are in the exported results.")
        if not image.complete:
            lines.append(
                f"All nets marked? Mark the image complete ({Key.COMPLETE.label}) to count."
            )
        self._densities.setText("\n".join(lines))

    def _rename(self) -> None:
        study, shapes = self.workspace.study, self._regions.selected or self._regions.rows[-1:]
        assert study is not None

        def rename(name: str) -> None:
            with self.workspace.editing() as study:
                rename_regions(study, shapes, name)

        used = [] if self.workspace.is_masked else study.shapes(REGION)
        names = dict.fromkeys(shape.name for shape in reversed(used) if shape.name)
        ask_text(self.workspace.window, "Which region is this?", list(names) or [""], rename)

    def _import_file(self) -> None:
        image = self.workspace.image
        if image and (file := self.ask_file("Import regions", "Regions (*.roi *.zip *.csv)")):
            with self.workspace.editing() as study:
                self.workspace.tell_outcome(import_regions(study, image, file))


def _in_words(row: pd.Series) -> str:
    densities = [
        f"{row[f'per_mm2_{way}']:,.1f} per mm² {way}"
        for way in ("reviewed", "automatic")
        if pd.notna(row[f"per_mm2_{way}"])
    ]
    return (
        f"{row['region']}, {row['area_mm2']:.3g} mm²: {', '.join(densities) or 'not counted yet'}"
    )
