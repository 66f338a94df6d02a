import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation
from scipy.spatial.distance import cdist

from napari_pnn.detector import prediction
from napari_pnn.detector.first_look import boxes_to_see, with_focus
from napari_pnn.detector.networks import ShaftUNet
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.tissue import Tissue
from napari_pnn.spines.centrelines import is_near
from napari_pnn.spines.proposing import propose


@given(seed=st.integers(0, 1000), shape=st.tuples(st.integers(5, 60), st.integers(5, 60)))
def test_boxes_cover_each_cell_that_was_seen_exactly_once(seed, shape):
    seen = binary_dilation(np.random.default_rng(seed).random(shape) < 0.01, iterations=3)
    covered = np.zeros(shape, int)
    for box in boxes_to_see(seen.astype(float), np.ones(shape, bool)):
        covered[box] += 1
    assert (covered[seen] == 1).all()
    assert covered.max() <= 1


@given(count=st.integers(1, 30), data=st.data())
def test_glow_is_out_of_focus_and_a_dim_thing_elsewhere_is_not(count, data):
    bright, dim = (data.draw(st.integers(0, count - 1)) for _ in range(2))
    slabs = np.zeros((count, 3, 8, 40), np.float32)
    slabs[max(bright - 3, 0) : bright + 4, ..., :8] = 10
    slabs[bright, ..., :8], slabs[dim, ..., 32:] = 100, 1
    items, in_focus = map(np.array, zip(*with_focus(iter(slabs)), strict=True))
    np.testing.assert_array_equal(items, slabs)
    assert np.flatnonzero(in_focus[:, 0, 0] & (slabs[:, 1, 0, 0] > 0)).tolist() == [bright]
    assert in_focus[dim, 0, 4]


def test_most_is_skipped_and_a_dendrite_a_tenth_as_bright_is_kept(model, monkeypatch):
    lone = {"shape": (8, 200, 200), "pixel_um": 0.2, "z_um": 1.0, "tissue": Tissue(dendrites=1)}
    clean = Microscope(photons=5000, background=0.001)
    bright, dim = (simulate_dendrites(seed, **lone, microscope=clean) for seed in (1, 2))
    light = np.zeros((14, 200, 400))
    light[:8, :, :200], light[6:, :, 200:] = bright.stack - 100.0, (dim.stack - 100.0) / 10
    stack = np.random.default_rng(0).poisson(light.clip(0) / 10 + 3)

    seen, features = [], ShaftUNet.features
    monkeypatch.setattr(
        ShaftUNet, "features", lambda net, x: seen.append(x[0, 0].numel()) or features(net, x)
    )
    found = prediction.detect(model, stack, 0.2, 1.0)
    assert sum(seen) < stack.size / 2
    truth = (dim.centrelines[0] + (6, 0, 200)) * (1, 0.2, 0.2)
    assert is_near(truth, propose(found.shafts), 1).mean() > 0.9

    monkeypatch.setattr(prediction, "_LARGE_PIXELS", np.inf)
    sure = prediction.detect(model, stack, 0.2, 1.0, min_score=0.6)
    assert (cdist(sure.zyx, found.zyx).min(axis=1) < 2).mean() > 0.95
