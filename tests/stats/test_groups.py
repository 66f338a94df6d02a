import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_pnn.stats.groups import animal_means, compare_means, holm
from napari_pnn.stats.labellings import labellings


@pytest.mark.parametrize("sizes", [(3, 3), (2, 5), (6, 4), (5, 5)])
def test_both_tests_agree_with_scipy(sizes):
    rng = np.random.default_rng(sum(sizes))
    a, b = rng.normal(0, 1, sizes[0]), rng.normal(1, 2, sizes[1])
    ours, welch = compare_means(a, b), stats.ttest_ind(b, a, equal_var=False)
    exact = stats.permutation_test(
        (a, b), lambda x, y: abs(x.mean() - y.mean()), alternative="greater", n_resamples=np.inf
    )
    assert ours.p == pytest.approx(welch.pvalue)
    assert (ours.ci_low, ours.ci_high) == pytest.approx(tuple(welch.confidence_interval()))
    assert ours.p_permutation == pytest.approx(exact.pvalue)


def test_three_against_three_cannot_go_below_a_tenth():
    result = compare_means(np.array([1.0, 2, 3]), np.array([101.0, 102, 103]))
    assert result.p_permutation == result.smallest_p == pytest.approx(0.1)


def test_one_animal_or_no_variation_is_explained():
    assert "too few animals" in compare_means(np.ones(1), np.arange(4.0)).note
    flat = compare_means(np.full(3, 0.1), np.full(4, 0.1))
    assert np.isnan(flat.p)
    assert flat.p_permutation == 1


def test_labellings_start_with_the_true_one_and_hold_no_mirror_image():
    truth = np.random.default_rng(0).permutation(12) < 6
    rows = labellings(truth, 500)
    assert (rows[0] == truth).all()
    assert (rows.sum(axis=1) == 6).all()
    assert len(np.unique(np.vstack([rows, ~rows]), axis=0)) == 2 * len(rows) == 924
    assert labellings(np.arange(14) < 7, 500).shape == (500, 14)


def test_holm_by_hand():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(corrected, [0.06, np.nan, 0.03, 0.06])


def test_an_animal_counts_once_and_is_known_by_group_and_name():
    rows = [("a", "1", 0.0)] * 9 + [("a", "2", 10), ("b", "1", 7), ("b", "2", 9), ("b", "", 99)]
    items = pd.DataFrame(rows, columns=["group", "animal", "size"])
    assert animal_means(items, ["size"])["items"].tolist() == [9, 1, 1, 1]
