import numpy as np
import pytest

from napari_pnn.stats.agreement import ordinal_alpha, ordinal_alpha_interval


def counts_of(ratings, levels):
    """From raters × items, with 0 for no rating."""
    return (np.array(ratings).T[:, :, None] == np.arange(1, levels + 1)).sum(axis=1)


def test_alpha_is_that_of_krippendorffs_worked_example():
    ratings = [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, 0, 0, 0],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, 0, 3],
        [0, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 0],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, 0],
    ]
    assert ordinal_alpha(counts_of(ratings, 5)) == pytest.approx(0.815, abs=5e-4)


def test_raters_who_guess_agree_by_chance_only():
    counts = counts_of(np.random.default_rng(0).integers(1, 4, (3, 300)), 3)
    low, high = ordinal_alpha_interval(counts)
    assert -0.15 < low < 0 < high < 0.15


@pytest.mark.parametrize("ratings", [[[1, 2, 3]], [[2, 2], [2, 2]], [[1, 0], [0, 3]]])
def test_there_is_no_alpha_without_pairs_or_without_variety(ratings):
    counts = counts_of(ratings, 3)
    assert np.isnan([ordinal_alpha(counts), *ordinal_alpha_interval(counts)]).all()
