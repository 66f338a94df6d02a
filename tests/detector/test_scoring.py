import json
import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from napari_pnn.detector.scoring import (
    Outcomes,
    best_threshold,
    figures,
    match,
    pooled,
    precision_recall,
)

# Hit, false alarm, hit, false alarm; four labels.
WORKED = Outcomes(np.array([0.9, 0.8, 0.6, 0.2]), np.array([0.3, np.nan, 0.4, np.nan]), 4)


def test_figures_of_a_worked_case():
    result = figures(WORKED, 0.6)
    assert (result.precision, result.recall, result.f1) == pytest.approx((2 / 3, 1 / 2, 4 / 7))
    assert result.ap == pytest.approx((1 + 2 / 3) / 4)
    assert result.error_um == pytest.approx(0.125**0.5)
    assert precision_recall(WORKED).recall.tolist() == [0.25, 0.25, 0.5, 0.5]
    assert best_threshold(WORKED) == pytest.approx(0.4, abs=0.011)


def test_nothing_found_and_nothing_labelled_score_zero():
    result = figures(pooled([]), 0.5)
    assert (result.precision, result.recall, result.f1, result.ap) == (0, 0, 0, 0)


def test_the_best_score_chooses_first_and_depth_limits_the_reach():
    labels = np.array([[0, 0, 0], [0, 0, 1], [9, 5, 5]], float)
    found = np.array([[0, 0, 0.0], [0, 0, 0.4], [0, 5, 5]])
    assert match(found, np.array([0.5, 0.9, 0.7]), labels, 0.8, 2).tolist() == [-1, 0, -1]


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=30))
def test_average_precision_agrees_with_scikit_learn(rows):
    scores, hits = (np.array(column) for column in zip(*rows, (5, True), strict=True))
    outcomes = Outcomes(scores / 10, np.where(hits, 0, np.nan), hits.sum())
    assert figures(outcomes, 0).ap == pytest.approx(average_precision_score(hits, scores))


def test_matching_agrees_with_the_reference_scorer(shared, tmp_path):
    rng = np.random.default_rng(0)
    labels, found = rng.uniform(0, 10, (150, 3)), rng.uniform(0, 10, (200, 3))
    scores = np.sort(rng.random(200))[::-1]
    rules = {"pixel_um": 1, "z_um": 1, "radius_um": 0.8, "radius_z_um": 2.5, "near_um": 99}
    (tmp_path / "scoring.json").write_text(json.dumps(rules))
    for name in ("points.csv", "dendrites.csv"):
        pd.DataFrame(labels, columns=list("zyx")).assign(image="a").to_csv(tmp_path / name)
    table = pd.DataFrame(found, columns=["z_px", "y_px", "x_px"]).assign(image="a", score=scores)
    expected, _ = runpy.run_path(str(shared / "score_points.py"))["match"](tmp_path, table)
    assert (match(found, scores, labels, 0.8, 2.5) >= 0).tolist() == expected.hit.tolist()
