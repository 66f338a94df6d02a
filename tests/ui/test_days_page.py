import pandas as pd
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest

from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.ui.spines.days_view import DaysView
from tests.days.scenes import three_days
from tests.ui.driver import LEFT

DAYS = (SPINES, "Days")


def click_spine(view, day, row):
    x, y = view.panels[day].transData.transform(view.places[day][row]) / view.device_pixel_ratio
    QTest.mouseClick(view, LEFT, pos=QPoint(round(x), view.height() - round(y)))


def test_links_are_mended_with_two_clicks_and_reach_the_tables(window, pick, tmp_path):
    three_days(tmp_path).close()
    w = window(tmp_path / "study")
    w.click(DAYS, "Show the days")
    view = w.window.findChild(DaysView)
    view.draw()
    for earlier, later in [(0, 8), (5, 3)]:  # link a lost to a gained spine, and part a stable one
        click_spine(view, 0, earlier)
        click_spine(view, 1, later)
    links = view.course.intervals[0].links
    assert (0, 8) in links and (5, 3) not in links
    w.click(DAYS, "Undo")
    assert (5, 3) in view.course.intervals[0].links
    pick(tmp_path / "out")
    w.click(DAYS, "Write tables")
    first = pd.read_csv(tmp_path / "out" / "turnover.csv").iloc[0]
    assert (first.stable, first.gained, first.lost, first.mended_links) == (9, 0, 1, 1)
