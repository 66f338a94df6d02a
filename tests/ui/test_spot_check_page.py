from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_pnn.study.spot_checks import SpotCheck
from napari_pnn.ui.nets.spot_check_page import NetSpotCheckPage
from napari_pnn.ui.shell.docks import NETS, SPINES
from tests.spines.test_spot_checked_spines import SPINES as TRUTH
from tests.spines.test_spot_checked_spines import check, dim_group_study
from tests.workflows.test_spot_checked_nets import dim_group_fields


def test_stretches_are_dealt_blind_corrected_undone_and_summed_up(window, tmp_path):
    with dim_group_study(tmp_path) as study:
        check(study, 10)
    w = window(tmp_path / "study")
    w.click(SPINES, "Spot checks")
    page, known = w.panel(SPINES), w.workspace.image
    w.qtbot.waitUntil(lambda: page.checks is not None, timeout=120_000)
    w.click(SPINES, "Check more")
    assert w.workspace.is_counting_blind and w.workspace.image.id != known.id
    strips = page.strips

    def complete_stretch():
        unit = page.unit
        w.settle()
        w.qtbot.waitUntil(lambda: strips.is_ready)
        present = {placed.point.position for placed in strips.shown.points}
        start, end = strips.strip.counted
        for place in strips.shown.straightening.to_strip([at for at in TRUTH if at not in present]):
            if start < place[0] < end:
                at = strips.strip.to_widget(tuple(place)).toPoint()
                QTest.mouseClick(strips.strip, Qt.MouseButton.LeftButton, pos=at)
        w.qtbot.waitUntil(lambda: strips.is_ready)
        w.press("Return")
        w.qtbot.waitUntil(lambda: page.unit != unit)
        return unit

    first = complete_stretch()
    w.press("Ctrl+Z")
    w.qtbot.waitUntil(lambda: page.unit == first)
    assert len(w.study.records(SpotCheck)) == 10
    for _ in range(2):
        complete_stretch()
    assert sum(point.is_counted for point in w.study.points()) == 12 * 4
    w.click(SPINES, "Pause")
    w.qtbot.waitUntil(lambda: page.checks is not None, timeout=120_000)
    assert page.summary.text().startswith("12 of 40 stretches") and page.animals.rows.empty
    w.click(SPINES, "Blind")
    w.answer("Stop counting blind")
    w.qtbot.waitUntil(lambda: not page.groups.rows.empty, timeout=120_000)
    assert page.groups.rows["error (95% CI)"].str.split().str[0].tolist() == ["+0%", "-25%"]
    assert page.animals.rows["density (95% CI)"].str.split().str[0].tolist() == ["0.4"] * 4


def test_a_tile_is_framed_and_only_its_nets_are_accepted(window, tmp_path):
    dim_group_fields(tmp_path).close()
    w = window(tmp_path / "study")
    w.panel(NETS).parent().turn_to(NetSpotCheckPage)
    page = w.panel(NETS)
    w.click(NETS, "Start checking")
    tile, image = page.unit, w.workspace.image
    inside = [point for point in w.study.points(image) if tile.holds(point.position)]
    w.click_at(tile.low[0] + 50, tile.low[1] + 50)
    w.press("3")
    w.click_at(inside[0].y, inside[0].x)
    w.press("R")
    w.press("Return")
    w.qtbot.waitUntil(lambda: page.unit != tile)
    counted = [point for point in w.study.points() if point.is_counted]
    assert [point.id for point in counted[:-1]] == [point.id for point in inside[1:]]
    assert counted[-1].origin == "manual" and len(w.study.records(SpotCheck)) == 1
