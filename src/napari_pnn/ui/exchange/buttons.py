"""Importing labels and exporting results, from whichever dock offers it."""

from collections.abc import Collection
from pathlib import Path

from qtpy.QtWidgets import QButtonGroup, QDialog, QDialogButtonBox, QRadioButton, QVBoxLayout

from napari_pnn.formats.labels import SUFFIXES, TABLE_SUFFIXES
from napari_pnn.ui.exchange.import_dialog import ImportDialog
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.workflows.export.exporting import export_study, formats_for

TABLES = f"Tables ({' '.join(f'*{suffix}' for suffix in TABLE_SUFFIXES)})"
EXPORT_TIP = "Tables for Excel or Prism, points for Fiji or QuPath, or pictures"
_LABELS = (
    f"Labels ({' '.join(f'*{suffix}' for suffix in SUFFIXES)} *.json);;"
    "Images with a Fiji overlay (*.tif *.tiff)"
)
_FORMATS = {
    "csv": "CSV tables: points, counts, ratings and the log",
    "xlsx": "Excel workbook: the same tables, and the results by animal",
    "prism": "Prism tables: every measure by animal",
    "imagej": "Fiji: a RoiSet.zip of accepted points for each image",
    "qupath": "QuPath: a GeoJSON file of points and regions for each image",
    "png": "Pictures: each image with its points and a scale bar",
    "voc": "Pascal VOC: boxes and images, to train a detector",
    "yolo": "YOLO: boxes and images, to train a detector",
}
TABLE_FORMATS = ("csv", "xlsx")


def ask_to_import(panel: Panel) -> None:
    if _is_refused(panel, "imported"):
        return

    def preview(path: Path | None) -> None:
        if path:
            ImportDialog(panel.workspace, path).open()

    questions.choose(
        panel.workspace.window,
        "Labels can be a spreadsheet, or come from Fiji, Imaris, QuPath, NeuronStudio, DeepD3 and "
        "other programs. In a folder, each file is named after its image.",
        {
            "A file…": lambda: preview(panel.ask_file("Choose a file of labels", _LABELS)),
            "A folder…": lambda: preview(panel.ask_folder("Choose a folder of labels")),
        },
    )


def ask_to_export(panel: Panel, among: Collection[str] = tuple(_FORMATS)) -> None:
    """Offers those of the formats that suit the study."""
    if (study := panel.workspace.study) and not _is_refused(panel, "exported"):
        formats = [format for format in _FORMATS if format in {*among} & {*formats_for(study.kind)}]
        _choose_format(panel, formats)


def export_as(panel: Panel, format: str) -> None:
    if not _is_refused(panel, "exported") and (
        out := panel.ask_folder("Choose a folder for the export")
    ):
        panel.workspace.run("Exporting", export_study, panel.workspace.study, out, format=format)


def _is_refused(panel: Panel, verb: str) -> bool:
    if panel.workspace.is_counting_blind:
        message = f"Nothing can be {verb} while you count blind, because files name their images."
        panel.workspace.tell(f"{message} End blind counting first.", is_error=True)
    return panel.workspace.is_counting_blind


def _choose_format(panel: Panel, formats: list[str]) -> None:
    dialog = QDialog(panel.workspace.window, windowTitle="Export")
    column, group = QVBoxLayout(dialog), QButtonGroup(dialog)
    for number, format in enumerate(formats):
        column.addWidget(button := QRadioButton(_FORMATS[format], checked=number == 0))
        group.addButton(button, number)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    column.addWidget(buttons)
    dialog.accepted.connect(lambda: export_as(panel, formats[group.checkedId()]))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
