import shutil

from napari_pnn.ui.rating.rating_view import RatingView
from napari_pnn.ui.shell.docks import RATING
from tests.builders import net_study
from tests.ui.leaks import MARKER, leaks
from tests.ui.test_blindness import begin
from tests.ui.test_explore_page import side_window


def test_a_sample_is_rated_in_a_window_without_a_study_and_merged_back(window, pick, tmp_path):
    with net_study(tmp_path / MARKER, name=MARKER + "{group}/{animal}/{number}.tif") as study:
        lab = window(study.folder)
    lab.panel(RATING).scope.setCurrentText("A sample")
    lab.panel(RATING).how_many.setValue(2)
    lab.click(RATING, "Start a blind round")
    pick(tmp_path / "abroad/nets.pnnround")
    lab.click(RATING, "Save round file")
    assert leaks(lab) == []

    guest = window()
    guest.click(RATING, "Open a round file")
    begin(guest)
    guest.press(*"W" * 4)
    guest.click(RATING, "Stop for now")
    guest.click(RATING, "Open a round file")
    begin(guest)
    assert guest.main_window.part(RatingView).position == 4 and leaks(guest) == []
    guest.press(*"S" * 6)
    assert "last net" in guest.workspace.message and not guest.viewer.layers
    pick(tmp_path / "answers.json")
    guest.click(RATING, "Save answers")
    guest.close()
    shutil.rmtree(tmp_path / "abroad")

    lab.click(RATING, "Merge answers")
    assert "test rater, 10 of 10" in lab.workspace.message and leaks(lab) == []
    lab.click(RATING, "Unblind")
    lab.answer("Unblind")
    lab.click(RATING, "Show results")
    shown = side_window(lab).toPlainText()
    assert "1 rater rated 8 nets" in shown and "Share strong" in shown
