"""Importing labels and exporting results, from whichever dock offers it."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QButtonGroup, QDialog, QDialogButtonBox, QRadioButton, QVBoxLayout

from napari_pnn.formats.labels import SUFFIXES
from napari_pnn.ui.exchange.import_dialog import ImportDialog
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.workflows.export.exporting import export_study

TABLES = "Tables (*.csv *.tsv *.txt *.xlsx *.xlsm *.xls *.ods)"
EXPORT_TIP = "Tables for Excel or Prism, ROIs for Fiji, or pictures"
_LABELS = f"Labels ({' '.join(f'*{suffix}' for suffix in SUFFIXES)})"
_FORMATS = {
    "csv": "CSV tables: points, counts, ratings and the log",
    "xlsx": "Excel workbook: the same tables, a sheet each",
    "prism": "Prism tables: a column for each group",
    "imagej": "Fiji: a RoiSet.zip of accepted points for each image",
    "png": "Pictures: each image with its points and a scale bar",
    "voc": "Pascal VOC: boxes and images, to train a detector",
    "yolo": "YOLO: boxes and images, to train a detector",
}


def ask_to_import(panel: Panel) -> None:
    if _is_refused(panel, "imported"):
        return

    def preview(path: Path | None) -> None:
        if path:
            ImportDialog(panel.workspace, path).open()

    questions.choose(
        panel.workspace.window,
        "Labels can be a spreadsheet, Fiji's Results or ROIs, Cell Counter's XML, napari's points, "
        "or VOC or YOLO boxes. In a folder, each file is named after its image.",
        {
            "A file…": lambda: preview(panel.ask_file("Choose a file of labels", _LABELS)),
            "A folder…": lambda: preview(panel.ask_folder("Choose a folder of labels")),
        },
    )


def ask_to_export(panel: Panel) -> None:
    if not _is_refused(panel, "exported"):
        _choose_format(panel, lambda format: export_as(panel, format))


def export_as(panel: Panel, format: str) -> None:
    if out := panel.ask_folder("Choose a folder for the export"):
        panel.workspace.run("Exporting", export_study, panel.workspace.study, out, format=format)


def _is_refused(panel: Panel, verb: str) -> bool:
    if panel.workspace.is_masked:
        message = f"Nothing can be {verb} while you count blind, because files name their images."
        panel.workspace.tell(f"{message} End blind counting first.", is_error=True)
    return panel.workspace.is_masked


def _choose_format(panel: Panel, then: Callable[[str], None]) -> None:
    dialog = QDialog(panel.workspace.window, windowTitle="Export")
    column, group = QVBoxLayout(dialog), QButtonGroup(dialog)
    for number, title in enumerate(_FORMATS.values()):
        column.addWidget(button := QRadioButton(title, checked=number == 0))
        group.addButton(button, number)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    column.addWidget(buttons)
    dialog.accepted.connect(lambda: then(list(_FORMATS)[group.checkedId()]))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
