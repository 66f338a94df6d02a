import numpy as np
import pytest
from qtpy.QtTest import QTest

from napari_pnn.study.dendrites import Dendrite
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.points import detection, review
from napari_pnn.workflows.spines import editing
from tests.spines.scenes import LOWER, UPPER, two_dendrite_study
from tests.spines.scenes import SPINES as PLACES

PAGE, RESULTS = (SPINES, "Dendrites"), (SPINES, "Results")


def test_one_dendrite_is_traced_corrected_and_completed(window, tmp_path):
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
    w.click(PAGE, "Move waypoint")
    w.drag((50, 260), (50, 280))
    assert waypoints()[:, 2] == pytest.approx([20, 150, 280], abs=1.5)
    w.click_at(50, 150)
    w.press("Delete")
    assert waypoints()[:, 2] == pytest.approx([20, 280], abs=1.5)
    w.press("Ctrl+Z")
    assert len(waypoints()) == len(w.viewer.layers["waypoints"].data) == 3

    w.click(PAGE, "Propose all")
    w.press("Shift+D")
    assert "Dendrite 1 still has 4 undecided points" in w.dialog().text()
    w.answer("Accept them")
    assert w.panel(PAGE).table.rows[["No.", "Spines"]].values.tolist() == [["1 ✓", 4], ["2", 2]]
    assert not w.workspace.image.complete
    w.panel(RESULTS)
    assert "waypoints" not in w.viewer.layers


def test_dendrites_are_cut_joined_and_labelled_with_the_mouse(window, tmp_path):
    with two_dendrite_study(tmp_path, ["control/m1/a.tif"]) as study:
        review.revise(study, study.images()[0], add=[*PLACES, (4, 80, 150)])
        for ends in (UPPER, LOWER):
            editing.trace_dendrite(study, study.images()[0], ends)
    w = window(study.folder)

    def after(button, *clicks):
        if button:
            w.click(PAGE, button)
        for y, x in clicks:
            w.click_at(y, x)
            w.settle()
        rows = w.panel(PAGE).table.rows
        return list(zip(rows["µm"].astype(float).round(), rows["Spines"], strict=True))

    assert after("Split", (50, 100)) == [(8, 1), (20, 2), (18, 4)]
    assert w.viewer.layers["dendrite numbers"].text.values.tolist() == ["1", "2", "3"]
    assert after("Join", (50, 200)) == [(26, 5), (20, 2)]
    assert after("Move a spine", (80, 150), (150, 150)) == [(26, 4), (20, 3)]
    w.click(PAGE, "Trim")
    w.dialog().setTextValue("10")
    w.answer("OK")
    assert after(None, (50, 40)) == [(10, 2), (20, 3)]
    after("Mark soma", (50, 5))
    QTest.keyClicks(w.panel(PAGE).labels, "b")
    shown = w.panel(PAGE).table.rows[["Label", "Order"]]
    assert shown.values.tolist() == [["basal", "1"], ["", "1"]]

    w.viewer.dims.roll()  # the lines that have no depth would be drawn over the side view
    w.settle()
    assert {layer.ndim for layer in w.viewer.layers} == {3}


def test_proposing_forgets_a_half_traced_dendrite(window, tmp_path):
    with two_dendrite_study(tmp_path, ["control/m1/a.tif"]) as study:
        w = window(study.folder)
    w.click(PAGE, "Trace a new one")
    w.click_at(50, 20)
    w.click(PAGE, "Propose all")
    assert len(w.study.records(Dendrite)) == 2
    w.press("Ctrl+Z")
    assert w.study.records(Dendrite) == []
