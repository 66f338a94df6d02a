import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gaussian_kde

from napari_pnn.errors import InputError
from napari_pnn.pnn.patterns import draw_representatives, find_patterns, nearest_patterns


@pytest.mark.parametrize("seed", range(4))
def test_planted_patterns_are_found_and_numbered_by_keypoints(seed):
    rng = np.random.default_rng(seed)
    centres = rng.dirichlet(np.ones(15), 3)
    truth = rng.integers(0, 3, 90)
    descriptors = centres[truth] + rng.normal(0, 0.005, (90, 15))
    patterns = find_patterns(descriptors, rng.poisson(40 + 60 * truth), seed=seed)
    np.testing.assert_array_equal(patterns.labels, truth + 1)
    np.testing.assert_allclose(patterns.centres, centres, atol=0.01)
    assert nearest_patterns(centres[::-1], patterns.centres)[0].tolist() == [3, 2, 1]


def test_one_seed_gives_one_answer_even_without_structure():
    descriptors = np.random.default_rng(0).random((200, 15))
    first, second = (find_patterns(descriptors, np.arange(200), 5, seed=3) for _ in range(2))
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.labels, nearest_patterns(descriptors, first.centres)[0])
    draws = [draw_representatives(descriptors, first.labels, seed=s).tolist() for s in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(
    ("descriptors", "distinct"), [(np.zeros((0, 15)), 0), (np.zeros((9, 15)), 1), (np.eye(2), 2)]
)
def test_too_few_distinct_nets_are_explained(descriptors, distinct):
    with pytest.raises(InputError, match=f"3 nets that differ, and this study has {distinct}"):
        find_patterns(descriptors, np.zeros(len(descriptors)))


@given(st.lists(st.integers(1, 25), min_size=1, max_size=4), st.sampled_from([0, 1e-2, 1e4]))
def test_each_pattern_gives_ten_different_nets_or_all_it_has(sizes, spread):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)) + 1, sizes))
    drawn = draw_representatives(rng.normal(0, spread, (len(labels), 15)), labels)
    assert len(set(drawn)) == len(drawn)
    assert np.bincount(labels[drawn])[1:].tolist() == [min(size, 10) for size in sizes]


def test_chances_follow_scipys_density_estimate():
    # In one dimension, SciPy's full bandwidth matrix is the diagonal one.
    values = np.array([0, 0.1, 0.2, 0.3, 0.4, 2, 3, 9])
    draws = [draw_representatives(values[:, None], np.ones(8), 1, seed)[0] for seed in range(3000)]
    density = gaussian_kde(values)(values)
    np.testing.assert_allclose(np.bincount(draws) / 3000, density / density.sum(), atol=0.02)


def test_a_large_pattern_is_represented_by_its_core_and_not_its_fringe():
    rng = np.random.default_rng(0)
    core, fringe = rng.normal(0, 0.002, (600, 15)), rng.normal(0, 0.1, (600, 15))
    drawn = draw_representatives(np.vstack([core, fringe]), np.ones(1200))
    assert (drawn < 600).sum() >= 9
