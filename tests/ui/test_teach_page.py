import numpy as np

from napari_pnn.study.records import Status
from napari_pnn.ui.learning.evaluation import EvaluationDialog
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.workflows.learning.learned_rule import assess
from napari_pnn.workflows.learning.reviewed_images import COMPLETE_REGION
from napari_pnn.workflows.points import models
from napari_pnn.workflows.points.detection import propose
from tests.teaching.studies import altered_model, proposed_study, review_by, spot_study

TEACH = SPINES, "Teach"


def test_review_orders_and_a_region_drawn_with_the_mouse(window, spines):
    found = [[0, 50, 90, 0.4], [0, 20, 10, 0.9], [0, 30, 50, 0.7]]
    propose(spines, spines.images()[0], found, "m")
    w = window(spines.folder)

    def tour():
        for _ in found:
            w.press("N")
            yield w.main_window.part(PointLayer).selected[0].x

    assert list(tour()) == [10, 50, 90]
    w.main_window.part(PointLayer).select([])
    w.panel((SPINES, "Review")).order.setCurrentIndex(1)
    assert list(tour()) == [90, 50, 10]

    w.viewer.reset_view()
    w.click(TEACH, "Draw a complete region")
    w.viewer.layers["complete regions"].mode = "add_rectangle"
    w.drag((5, 3), (40, 60))
    w.settle()
    w.answer("Accept them")
    (region,) = spines.shapes(COMPLETE_REGION)
    assert np.allclose(np.ptp(region.outline, axis=0), (35, 57), atol=1)
    assert [p.x for p in spines.points() if p.status == Status.ACCEPTED] == [10, 50]


def test_a_model_is_evaluated_taught_and_looked_into(window, pick, tmp_path):
    with spot_study(tmp_path) as study:
        models.use_model(study, altered_model(tmp_path / "strict", threshold=0.99))
    w = window(study.folder)
    page = w.panel(TEACH)
    w.click(TEACH, "Evaluate")
    assert "recall 0.000" in w.window.findChild(EvaluationDialog).summary.text()
    assert len(w.viewer.layers["false negatives (25)"].data) == 25

    page.fine_tuning.expand(animate=False)
    page.steps.setValue(12)
    w.click(TEACH, "Fine-tune", wait=False)
    w.qtbot.waitUntil(lambda: 0 < len(page.curve.line) < 12, timeout=120_000)
    w.settle()
    assert "now uses it" in page.verdict.text()
    assert page.choice.currentText() == "Fine-tuned 1 (in use)"
    assert "false negatives (25)" not in w.viewer.layers  # They were the old model's.

    w.click(TEACH, "Score map")
    scores = w.viewer.layers["score map"].data
    assert scores[12, 12] > 5 * scores[20, 20]
    w.click(TEACH, "Filters")
    assert "first-layer filters" in w.viewer.layers
    pick(tmp_path / "gift.zip")
    w.click(TEACH, "Export model")
    assert (tmp_path / "gift.zip").is_file()

    page.steps.setValue(5000)
    w.click(TEACH, "Fine-tune", wait=False)
    w.workspace.jobs.cancel()
    w.panel((SPINES, "Review"))
    assert len(w.viewer.layers) == 2
    assert len(list(w.study.models_folder.iterdir())) == 2


def test_a_rule_is_learned_in_the_background_and_applied_on_the_next_image(window, tmp_path):
    study, truth = proposed_study(tmp_path, images=3)
    study.close()
    w = window(study.folder)
    page, (first, second, _) = w.panel(TEACH), w.study.images()
    with w.workspace.editing() as study:
        review_by(study, first, truth)
    w.qtbot.waitUntil(page.learning.update_button.isVisible, timeout=120_000)
    assert f"learned rule {assess(study).agreement.learned:.0%}" in page.learning.label.text()
    assert not study.rule().learned

    w.press("PgDown")
    w.qtbot.waitUntil(lambda: bool(study.rule().learned))
    w.settle()
    drawn = {point.id for point in w.main_window.part(PointLayer).rows}
    assert np.mean([p.id in drawn for p in study.points(second)] == truth[second.id]) > 0.8
    w.press("Ctrl+Z", "PgDown")
    w.settle()
    assert not study.rule().learned
    w.click(TEACH, "Update scores")
    assert "(in use)" in page.learning.label.text()
