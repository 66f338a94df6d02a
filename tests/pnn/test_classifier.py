from itertools import product

import numpy as np
import pytest
from sklearn.cluster import KMeans

from benchmarks.classifier_speed import compare_with_svc, shares
from napari_pnn.errors import InputError
from napari_pnn.pnn import classifier
from napari_pnn.pnn.grid_search import C_GRID, GAMMA_GRID, best_cell, decision_values, rbf_kernels
from napari_pnn.stats.labellings import labellings

TRUTH = np.arange(12) >= 6


@pytest.mark.parametrize(("size", "balanced"), [(2, True), (5, True), (3, False)])
def test_clear_decisions_agree_with_svc_on_shuffled_labels(size, balanced):
    rng = np.random.default_rng(size)
    features = shares(rng, size, 16).round(1)  # so that some animals coincide
    y = rng.permutation([1.0] * 5 + [-1.0] * 6 + [0.0] * 5)
    clear, different = compare_with_svc(features, y, balanced, product(range(6, 13), range(9))).sum(
        0
    )
    assert clear > 300
    assert different == 0


@pytest.mark.parametrize("gamma", range(len(GAMMA_GRID)))
def test_the_largest_c_is_solved_too(gamma):
    """Where SVC loses precision. Points in general position must end up on or beyond the margin."""
    features, y = shares(np.random.default_rng(gamma), 12), np.tile([1.0, -1.0], 6)
    margins = y * decision_values(rbf_kernels(features)[gamma], y, 1e12, True)
    assert margins.min() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_first_best_cell_of_the_whole_grid(seed):
    rng = np.random.default_rng(seed)
    kernels, y = rbf_kernels(shares(rng, 3, 9)), rng.permutation([1.0] * 4 + [-1.0] * 5)
    errors = np.zeros((len(C_GRID), len(GAMMA_GRID)))
    for (c, gamma), out in product(np.ndindex(errors.shape), range(9)):
        value = decision_values(kernels[gamma], y * (np.arange(9) != out), C_GRID[c], True)[out]
        errors[c, gamma] += ((value >= 0) != (y[out] > 0)) * np.sum(y != y[out])
    assert best_cell(kernels, y, C_GRID, True) == np.unravel_index(errors.argmin(), errors.shape)


def test_identical_animals_do_not_give_themselves_away_by_the_size_of_their_group():
    called = classifier.leave_one_out(np.ones((12, 12, 3)), TRUTH)
    assert np.mean(called == TRUTH) == 0.5


def test_a_folds_vocabulary_never_sees_its_animal():
    rng, animal = np.random.default_rng(0), np.repeat(np.arange(4), 30)
    descriptors = rng.normal(size=(120, 15)) + 8 * rng.integers(3, size=(120, 1))
    bags = classifier.Cohort(descriptors, animal).folds(3, (0,))[0]
    words = KMeans(3, n_init=5, random_state=0).fit(descriptors[30:]).predict(descriptors)
    expected = [np.bincount(words[animal == each]) / 30 for each in range(4)]
    assert sorted(bags.T.tolist()) == sorted(np.transpose(expected).tolist())
    descriptors[:30] += 1000
    np.testing.assert_array_equal(
        classifier.Cohort(descriptors, animal).folds(3, (0,))[0, 1:], bags[1:]
    )


def test_giving_up_early_changes_no_answer_and_nor_do_the_groups_names():
    rng = np.random.default_rng(0)
    sets = [np.array([shares(rng, size, 9)] * 9) for size in (2, 3)]
    rows = labellings(np.arange(9) >= 4, 30)
    best = np.array(
        [
            max(
                classifier.balanced_accuracy(classifier.leave_one_out(folds, row), row)
                for folds in sets
            )
            for row in rows
        ]
    )
    goal = np.sort(best)[15]
    for named in (rows, ~rows):
        assert (
            classifier.reach_accuracy(sets, named, goal).tolist() == (best >= goal - 1e-12).tolist()
        )


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_solver_never_gets_what_is_not_a_number(bad):
    with pytest.raises(InputError, match="not finite"):
        rbf_kernels(np.array([[0.0], [1.0], [bad]]))
