import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect, score_map
from napari_pnn.detector.scoring import figures
from napari_pnn.errors import InputError
from napari_pnn.pretraining.training_data import labelled, read_labelled_planes
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.tissue import Tissue
from tests.spines.scenes import draw, recorded

CONFOCAL = Microscope(blur_um=0.11, blur_z_um=0.35, photons=15)


def run(model, scene, stack=None, **options):
    stack = scene.stack if stack is None else stack
    return detect(model, stack, scene.pixel_um, scene.z_um, **options)


def f1(model, images):
    return figures(evaluate(model, images), model.card.threshold).f1


class Lazy:
    """A stack that is made plane by plane, and remembers which were asked for."""

    def __init__(self, shape, plane):
        self.shape, self.plane, self.asked = shape, plane, []

    def __getitem__(self, z):
        self.asked.append(z)
        return self.plane.copy()


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": (8, 256, 256), "pixel_um": 0.12, "z_um": 1.0},
        {"shape": (4, 128, 128), "pixel_um": 0.3, "z_um": 2.0},
        {"shape": (20, 512, 512), "pixel_um": 0.04, "z_um": 0.25, "microscope": CONFOCAL},
    ],
)
def test_each_simulated_spine_is_found_once_in_3d(model, settings):
    image = labelled(simulate_dendrites(5, **settings))
    assert len(image.positives) > 10
    result = figures(evaluate(model, [image]), model.card.threshold)
    assert result.f1 > 0.8
    assert result.error_um < 0.25


def test_an_unknown_z_step_still_gives_one_point_a_spine(model):
    scene = simulate_dendrites(6, shape=(24, 256, 256), z_um=0.25)
    found = detect(model, scene.stack, scene.pixel_um)
    on_spine = cdist(scene.spines[:, 1:], found.zyx[:, 1:]) * scene.pixel_um < 0.3
    assert on_spine.any(1).sum() > 15
    assert (on_spine.sum(1) > 1).sum() <= 2


@pytest.mark.parametrize(("name", "least"), [("spines", 0.79), ("window3", 0.7)])
def test_real_validation_planes(shared, name, least):
    planes = read_labelled_planes(shared / "data/spines/dendritic2-val")
    assert f1(load_model(SHIPPED_MODELS / name), planes[::2]) > least


def test_few_boutons_and_beads_are_taken_for_spines(model):
    tissue = Tissue(dendrites=0, axons=6, beads=30, smooth_dendrites=1)
    scenes = [simulate_dendrites(seed, shape=(8, 256, 256), tissue=tissue) for seed in range(3)]
    # They hold 90 beads and about as many boutons.
    assert sum(len(run(model, scene).scores) for scene in scenes) < 20


def test_a_lower_min_score_only_adds_points(model, scene):
    usual, more = run(model, scene), run(model, scene, min_score=0.05)
    passing = more.scores >= model.card.threshold
    assert 0 < passing.sum() < len(passing)
    np.testing.assert_array_equal(more.zyx[passing], usual.zyx)
    np.testing.assert_array_equal(more.scores[passing], usual.scores)


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [(16, 0, ">u2"), (1, -2000, "i2"), (1, 30000, "u4"), (1e-9, 0, "f8"), (1e9, 0, "f4")],
)
def test_gain_offset_and_type_change_nothing(model, scene, gain, offset, dtype):
    other = run(model, scene, (scene.stack.astype(float) * gain + offset).astype(dtype))
    np.testing.assert_allclose(np.sort(other.zyx, 0), np.sort(run(model, scene).zyx, 0), atol=0.05)


def test_points_stay_on_their_spines_when_pixels_are_halved(model, scene):
    finer = np.stack([cv2.resize(plane, None, fx=2, fy=2) for plane in scene.stack])
    found = detect(model, finer, scene.pixel_um / 2, scene.z_um).zyx[:, 1:]
    truth = scene.spines[:, 1:] * 2 + 0.5
    errors = found - truth[cdist(found, truth).argmin(1)]
    assert np.abs(np.median(errors, axis=0)).max() < 0.5


@pytest.mark.parametrize("pixel_um", [0.04, 0.12, 0.3])
@pytest.mark.parametrize("planes", [1, 5])
def test_nothing_is_found_in_nothing(model, planes, pixel_um):
    rng, shape = np.random.default_rng(0), (planes, 256, 256)
    holes = np.where(rng.random(shape) < 0.2, np.nan, rng.normal(100, 5, shape))
    for stack in (
        np.zeros(shape, np.uint8),
        np.full(shape, 65535, np.uint16),
        np.full(shape, np.nan),
        rng.normal(100, 5, shape),
        rng.integers(0, 256, shape),
        rng.poisson(0.02, shape),
        holes,
    ):
        assert len(detect(model, stack, pixel_um).scores) == 0


@pytest.mark.parametrize("pixel_um", [0.04, 0.12, 0.2])
def test_hot_pixels_smaller_than_a_spine_are_ignored(model, pixel_um):
    rng, shape = np.random.default_rng(0), (3, 256, 256)
    stack = np.where(rng.random(shape) < 1e-3, 4095, rng.poisson(5, shape))
    assert len(detect(model, stack, pixel_um).scores) == 0


def test_a_few_unusable_pixels_do_not_hide_the_spines(model, scene):
    stack = scene.stack.astype(np.float32)
    stack[:, :3], stack[2, 9, 9], stack[3, 9, 9] = np.nan, np.inf, -3e38
    assert abs(len(run(model, scene, stack).scores) - len(run(model, scene).scores)) <= 2


@given(
    shape=st.tuples(st.integers(0, 4), st.integers(0, 40), st.integers(0, 40)),
    pixel_um=st.floats(0.01, 1.0),
    z_um=st.none() | st.floats(0.05, 10),
    dtype=st.sampled_from(["?", "u1", "i1", "u2", "i8", "f2", "f8"]),
)
def test_any_small_stack_gives_points_inside_it(model, shape, pixel_um, z_um, dtype):
    stack = (np.random.default_rng(0).random(shape) ** 8 * 100).astype(dtype)
    found = detect(model, stack, pixel_um, z_um, min_score=0)
    assert found.zyx.shape == (len(found.scores), 3)
    assert ((found.zyx >= 0) & (found.zyx <= np.subtract(shape, 1))).all()
    assert (found.zyx[:, 0] % 1 == 0).all()
    assert ((found.scores > 0) & (found.scores <= 1)).all()
    assert score_map(model, stack, pixel_um, z_um).shape == shape


def test_planes_are_read_once_and_not_kept(model):
    stack = Lazy((200, 512, 512), np.ones((512, 512), np.uint16))
    tracemalloc.start()
    detect(model, stack, 0.02, 0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stack.asked == list(range(200))
    assert peak < 20 * stack.plane.nbytes


@pytest.mark.parametrize(
    ("shape", "pixel_um", "z_um"),
    [
        *(((2, 64, 64), pixel_um, 1) for pixel_um in (0, -0.1, np.nan, np.inf, 1e-7, 100)),
        *(((2, 64, 64), 0.1, z_um) for z_um in (0, -1, np.nan, 1e-13)),
        ((1, 10**6, 10**6), 0.1, 1),
        ((1, 8192, 8192), 1.5, 1),
        ((10**9, 8, 8), 0.1, 1),
        ((64, 64), 0.1, 1),
    ],
)
def test_absurd_sizes_are_refused_before_reading(model, shape, pixel_um, z_um):
    stack = Lazy(shape, None)
    with pytest.raises(InputError):
        detect(model, stack, pixel_um, z_um)
    assert not stack.asked


def test_progress_can_cancel(model, scene):
    def cancel(fraction, message):
        if fraction > 0:
            raise KeyboardInterrupt

    stack = Lazy((50, *scene.stack.shape[1:]), scene.stack[4])
    with pytest.raises(KeyboardInterrupt):
        run(model, scene, stack, progress=cancel)
    assert len(stack.asked) < 5


def test_the_score_map_is_high_on_spines_and_low_elsewhere(model, scene):
    scores = score_map(model, scene.stack, scene.pixel_um, scene.z_um)
    assert np.median(scores[tuple(np.rint(scene.spines).astype(int).T)]) > 0.5
    assert np.percentile(scores, 90) < 0.05


def test_false_alarms_count_only_where_labels_are_complete(model, scene):
    sparse = replace(labelled(scene), positives=labelled(scene).positives[::4])
    threshold = model.card.threshold
    assert figures(evaluate(model, [sparse]), threshold).precision < 0.4
    assert figures(evaluate(model, [replace(sparse, complete=False)]), threshold).precision == 1


def test_a_bump_on_the_shaft_is_marked_and_a_head_beside_it_is_not(model):
    plane = recorded(draw(rows=[100], heads=[(100, 80, 1.0, 1.2), (85, 200, 0.8, 1)]))[4:5]
    found = detect(model, plane, 0.1, min_score=0.05)
    bump, head = cdist([(100, 80), (85, 200)], found.zyx[:, 1:]).argmin(axis=1)
    assert found.zyx[[bump, head], 1:] == pytest.approx(np.array([(100, 80), (85, 200)]), abs=3)
    assert found.over_shaft[[bump, head]].tolist() == [True, False]
    # The last two features: both are far from the edge, and the free head rises more.
    assert found.features[[bump, head], -2].tolist() == [1, 1]
    assert found.features[head, -1] > found.features[bump, -1] > 0


@pytest.mark.parametrize("diameter_um", [0.7, 1.8])
def test_the_shafts_radius_is_that_of_the_simulated_dendrite(model, diameter_um):
    tissue = Tissue(dendrites=1, shaft_um=diameter_um)
    shafts = run(model, simulate_dendrites(1, shape=(6, 200, 200), tissue=tissue)).shafts
    radius_um = float(np.median(shafts.radii_um[shafts.scores > 0.5]))
    assert radius_um == pytest.approx(diameter_um / 2, rel=0.3)
