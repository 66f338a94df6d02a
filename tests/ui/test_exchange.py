from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from napari import layers
from npe2 import PluginManager, PluginManifest
from qtpy.QtWidgets import QPushButton

import napari_pnn
from napari_pnn import import_labels
from napari_pnn.ui.contributions.writers import write_points
from napari_pnn.ui.exchange.buttons import ask_to_export
from napari_pnn.workflows.cohort.studies import change_settings

SPINES = "Spines"


def test_labels_are_previewed_asked_about_imported_and_exported(window, pick, spines, tmp_path):
    (tmp_path / "a.txt").write_text("1\t2\t3\n4\t5\t1\n400\t5\t1\n")
    w = window(spines.folder)
    pick(tmp_path / "a.txt")
    w.click(SPINES, "Import labels")
    w.answer("A file")
    dialog = w.dialog()
    (go,) = (button for button in dialog.findChildren(QPushButton) if button.text() == "Import")
    answers = {"axes": "xyz", "units": "um", "z_units": "plane", "first_plane": "1"}
    for option, answer in answers.items():
        assert not go.isEnabled()
        dialog.questions[option].setCurrentIndex(dialog.questions[option].findData(answer))
        w.settle()
    assert not go.isEnabled() and not spines.points()
    w.answer("Leave out the 1 row")
    w.answer("Import")
    assert [point.position for point in spines.points()] == [(2, 20, 10), (0, 50, 40)]

    pick(tmp_path / "out")
    w.click(SPINES, "Export")
    w.answer("Excel")
    w.answer("Export")
    assert pd.read_excel(tmp_path / "out/points.xlsx", engine="openpyxl").x_um.tolist() == [1, 4]

    with w.workspace.editing() as study:
        change_settings(study, counting_blind=True)
    ask_to_export(w.panel(SPINES))
    assert "while you count blind" in w.workspace.message


def test_a_saved_layer_keeps_its_microns_and_comes_back(spines, tmp_path):
    features = {"status": ["accepted", "proposed"], "note": ["=a", "-/-"]}
    where = {"scale": (1000, 100, 100), "units": ("nm",) * 3}
    layer = layers.Points([[2, 15, 42.5], [3, 60, 70]], features=features, **where)
    for name, count in {"a.xlsx": 2, "a.zip": 1, "a.geojson": 1}.items():
        write_points(str(tmp_path / name), [layer.as_layer_data_tuple()])
        import_labels(spines, tmp_path / name)
        np.testing.assert_equal([point.position for point in spines.points()], layer.data[:count])
        spines.history.undo()
    saved = pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")
    assert saved[["z_um", "y_um", "x_um", "note"]].values.tolist()[0] == [2, 1.5, 4.25, "=a"]


@pytest.mark.parametrize("name", ["x.csv", "x"])
def test_naparis_own_csv_stays_its_own(name):
    plugins = PluginManager()
    plugins.register(PluginManifest.from_file(Path(napari_pnn.__file__).with_name("napari.yaml")))
    plugins.register(PluginManifest.from_distribution("napari"))
    assert plugins.get_writer(name, ["points"])[0].plugin_name == "napari"
    assert plugins.get_writer("x.xlsx", ["points"])[0].plugin_name == "napari-pnn"
