import pandas as pd
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QLabel

from napari_pnn.study.dendrites import Dendrite
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.ui.spines import days_review
from napari_pnn.ui.spines.days_review import DaysReview
from tests.days.scenes import straight_days
from tests.ui.driver import LEFT, PLAIN

DAYS = (SPINES, "Days")


class DaysDriver:
    def __init__(self, w):
        self.w, self.view = w, w.main_window.part(DaysReview)
        w.panel(DAYS)
        self.wait()

    def wait(self):
        self.w.settle()
        self.w.qtbot.waitUntil(lambda: self.view.shown is not None, timeout=60_000)

    def press(self, key):
        self.w.press(key)
        self.wait()

    def at(self, day, position):
        """Where in that day's strip a position of its stack is shown."""
        place = self.view.shown.days[day].straightening.to_strip(position)[0]
        return self.view.strips.rows[day].to_widget(place)

    def click(self, day, position):
        QTest.mouseClick(self.view.strips.rows[day], LEFT, pos=self.at(day, position).toPoint())
        self.wait()

    def drag(self, day, position, other_day, other_position):
        row, other = (self.view.strips.rows[n] for n in (day, other_day))
        start = self.at(day, position)
        end = self.at(other_day, other_position) + QPointF(other.pos() - row.pos())
        nothing = Qt.MouseButton.NoButton
        for kind, at, button, held in (
            (QEvent.Type.MouseButtonPress, start, LEFT, LEFT),
            (QEvent.Type.MouseMove, end, nothing, LEFT),
            (QEvent.Type.MouseButtonRelease, end, LEFT, nothing),
        ):
            QApplication.sendEvent(
                row, QMouseEvent(kind, at, row.mapToGlobal(at), button, held, PLAIN)
            )
        self.wait()

    def counts(self):
        tallies = (interval.tally() for interval in self.view.shown.series.intervals)
        return [(tally["stable"], tally["gained"], tally["lost"]) for tally in tallies]


@pytest.fixture
def days(window, tmp_path):
    study, places = straight_days(tmp_path)
    study.close()
    return DaysDriver(window(study.folder)), places


def test_a_dendrite_is_carried_reviewed_and_checked_on_all_days(days, pick, tmp_path):
    d, places = days
    assert list(d.view.shown.days) == [0]
    d.press("Enter")
    assert len(d.w.study.records(Dendrite)) == len(d.view.strips.rows) == 3
    columns = [d.at(day, places[day]["stable"]).x() for day in range(3)]
    assert max(columns) - min(columns) < 0.3 * d.view.strips.rows[0].px_per_um

    d.click(2, places[2]["false"])
    d.press("Enter")
    assert d.counts() == [(4, 0, 2), (4, 2, 0)]
    assert d.view.question.is_found and len(d.view.close_ups) == 2
    d.press("K")  # the spine that was missed on the middle day
    assert not d.view.question.is_found
    d.press("R")
    d.press("R")
    assert d.view.question is None and d.counts() == [(5, 0, 1), (5, 1, 0)]
    d.press("Ctrl+Z")
    assert d.view.question.spine.fate == "gained"

    for counts in ((4, 1, 2), (5, 0, 1)):  # a drag unlinks, and another links again
        d.drag(0, places[0]["stable"], 1, places[1]["stable"])
        assert d.counts()[0] == counts
    pick(tmp_path / "out")
    d.w.click(DAYS, "Write tables")
    table = pd.read_csv(tmp_path / "out" / "turnover.csv")
    assert table[["stable", "gained", "lost", "unchecked"]].values.tolist() == [
        [5, 0, 1, 0],
        [5, 1, 0, 1],
    ]

    plane, _, _ = d.view.shown.offer(d.view.question)
    d.w.press("D")
    d.w.settle()
    assert not d.view.is_shown and d.w.workspace.image.name.endswith("1.tif")
    assert d.w.viewer.dims.current_step[0] == plane


def test_the_days_are_reviewed_blind_and_in_parts(days, monkeypatch):
    monkeypatch.setattr(days_review, "_MOST_DAYS", 2)
    monkeypatch.setattr(days_review, "_LONGEST_PART_UM", 20)
    d, _ = days
    d.w.click(DAYS, "Blind")
    if d.w.workspace.image is None or not d.w.study.records(Dendrite, d.w.workspace.image):
        d.w.workspace.show(d.w.study.images()[0].id)
    d.wait()
    d.press("Enter")
    for _ in range(4):  # two halves, of two pairs of days
        assert not any(dendrite.complete for dendrite in d.w.study.records(Dendrite))
        d.press("Enter")
    widgets = d.w.panel(DAYS).findChildren((QLabel, QAbstractButton))
    shown = [widget.text() for widget in widgets if widget.isVisible()]
    shown += [row.caption for row in d.view.strips.rows] + [name for name, _ in d.view.close_ups]
    assert "Visit 2" in shown and d.view.question
    assert not [text for text in shown for secret in ("secret", "77") if secret in text]
