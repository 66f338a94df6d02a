import pandas as pd

from napari_pnn import trace_dendrite
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.workflows.points import review
from tests.spines.scenes import SPINES as PLACES
from tests.spines.scenes import UPPER, two_dendrite_study

RESULTS = SPINES, "Results"


def test_the_page_shows_the_reports_numbers_until_the_study_changes(window, tmp_path, pick):
    names = [f"{group}/{group}{n}/a.tif" for group in ("wt", "ko") for n in (1, 2)]
    with two_dendrite_study(tmp_path, names) as study:
        for count, image in enumerate(study.images(), start=1):
            trace_dendrite(study, image, UPPER)
            review.revise(study, image, add=PLACES[:count])
            review.mark_complete(study, study.image(image.id))
    w = window(study.folder)
    pick(tmp_path / "out")
    w.click(RESULTS, "Write report")
    w.settle()
    page = w.panel(RESULTS)
    written = pd.read_csv(tmp_path / "out/animals.csv").set_index("animal").reviewed_per_um
    shown = page.animals.rows.set_index("animal").value.round(4)
    assert list(shown.index) == ["wt1", "wt2", "ko1", "ko2"]  # the control first
    assert shown.to_dict() == written.to_dict()
    assert "-57%" in page.about.text() and not page.plot.pixmap().isNull()  # 1.5 against 3.5

    with w.workspace.editing() as study:
        review.revise(study, study.images()[0], add=[(4, 65, 100)])
    assert "Analyse again" in page.about.text() and not page.animals.isVisible()
