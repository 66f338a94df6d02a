"""Importing labels and exporting results, from whichever dock offers it."""

from napari_pnn.ui.docks.panel import Panel
from napari_pnn.workflows.exporting import export_study
from napari_pnn.workflows.importing import import_labels

TABLES = "Tables (*.csv *.tsv *.txt)"


def ask_to_import(panel: Panel) -> None:
    if path := panel.ask_file("Choose a table of labels", TABLES):
        panel.workspace.run("Importing", import_labels, panel.workspace.study, path)


def ask_to_export(panel: Panel) -> None:
    if out := panel.ask_folder("Choose a folder for the tables"):
        panel.workspace.run("Exporting", export_study, panel.workspace.study, out)
