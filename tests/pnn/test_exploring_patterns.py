import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_pnn.pnn import embedding
from napari_pnn.pnn.pattern_count import best_supported, candidate_counts, score_count


def blobs(kinds, each):
    truth = np.repeat(np.arange(kinds), each)
    return np.eye(15)[truth] + np.random.default_rng(0).normal(0, 0.05, (len(truth), 15)), truth


def test_the_planted_number_of_patterns_is_best_supported():
    descriptors, _ = blobs(4, 20)
    assert best_supported([score_count(descriptors, count) for count in (2, 3, 4, 5)]) == 4


def test_noise_has_no_stable_patterns():
    descriptors, _ = blobs(1, 80)
    assert best_supported([score_count(descriptors, count) for count in (2, 3)]) is None
    assert not candidate_counts(descriptors[:7])


def test_nets_beyond_those_laid_out_land_among_their_kind(monkeypatch):
    monkeypatch.setattr(embedding, "MOST_FITTED", 60)
    descriptors, truth = blobs(3, 100)
    places = embedding.embed(descriptors)
    assert (truth[KDTree(places).query(places, 5)[1]] == truth[:, None]).all()
    np.testing.assert_array_equal(places, embedding.embed(descriptors))


@pytest.mark.parametrize("distinct", [1, 3, 4])
def test_a_tiny_study_has_a_map(distinct):
    places = embedding.embed(np.tile(blobs(distinct, 1)[0], (2, 1)))
    assert np.isfinite(places).all() and len(np.unique(places, axis=0)) == distinct
