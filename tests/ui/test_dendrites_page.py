import numpy as np
import pandas as pd
import pytest

from napari_pnn.study.dendrites import Dendrite
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.points import detection
from tests.spines.scenes import SPINES as PLACES
from tests.spines.scenes import two_dendrite_study

PAGE, RESULTS = (SPINES, "Dendrites"), (SPINES, "Results")


def listed(table):
    rows = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [[row.text(n) for n in range(table.columnCount())] for row in rows]


def test_one_dendrite_is_traced_steered_reviewed_and_reported(window, pick, tmp_path):
    with two_dendrite_study(tmp_path, ["control/m1/a.tif"], z_um=None) as study:
        change_settings(study, model="m", threshold=0.5)
        detection.propose(study, study.images()[0], [[*at, 0.9] for at in PLACES], "m")
    w = window(study.folder)

    def waypoints():
        w.settle()
        return w.study.records(Dendrite)[0].waypoints

    w.click(PAGE, "Trace a new one")
    w.dialog().setTextValue("0.5")
    w.answer("OK")
    w.viewer.dims.set_current_step(0, 2)  # out of focus
    w.click_at(50, 20)
    w.click_at(50, 150)
    assert waypoints() == pytest.approx(np.array([(4, 50, 20), (4, 50, 150)]), abs=1.5)
    w.click_at(50, 260)
    assert waypoints()[:, 2] == pytest.approx([20, 150, 260], abs=1.5)
    w.click(PAGE, "Move")
    w.drag((50, 260), (50, 280))
    assert waypoints()[:, 2] == pytest.approx([20, 150, 280], abs=1.5)
    w.click_at(50, 150)
    w.press("Delete")
    assert waypoints()[:, 2] == pytest.approx([20, 280], abs=1.5)
    w.press("Ctrl+Z")
    assert len(waypoints()) == len(w.viewer.layers["waypoints"].data) == 3

    w.click(PAGE, "Propose all")
    w.press("N", "T", "N", "K", "R", "Shift+D")
    assert "Dendrite 1 still has 1 undecided point" in w.dialog().text()
    w.answer("Accept them")
    traced, proposed = listed(w.panel(PAGE).table)
    assert (traced[0], *traced[2:4], *proposed[2:]) == ("1 ✓", "3", "0", "0", "2", "–")
    assert [point.tag for point in w.study.points() if point.tag] == ["thin"]
    assert not w.workspace.image.complete

    pick(tmp_path / "out")
    w.click(RESULTS, "Write tables and report")
    assert "waypoints" not in w.viewer.layers
    assert len(w.main_window.part(Reviewer).undecided) == 2
    density = pd.read_csv(tmp_path / "out/animals.csv")["reviewed_per_um"][0]
    assert density == pytest.approx(3 / 26, rel=0.02)
    assert listed(w.panel(RESULTS).animals)[0][0] == "control, m1"


def test_proposing_forgets_a_half_traced_dendrite(window, tmp_path):
    with two_dendrite_study(tmp_path, ["control/m1/a.tif"]) as study:
        w = window(study.folder)
    w.click(PAGE, "Trace a new one")
    w.click_at(50, 20)
    w.click(PAGE, "Propose all")
    assert len(w.study.records(Dendrite)) == 2
    w.press("Ctrl+Z")
    assert w.study.records(Dendrite) == []
