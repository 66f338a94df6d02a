import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates

from benchmarks.keypoints import f1, load_vlfeat, real_images
from napari_pnn.errors import InputError
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.pnn.scale_space import level_sigma, octaves


@pytest.fixture(scope="module")
def vlfeat(shared):
    peer = load_vlfeat(shared)
    try:
        peer(np.zeros((8, 8)))
    except OSError:
        pytest.skip("needs VLFeat (libvlfeat1)")
    return peer


def blob(y, x, sigma, height):
    rows, columns = np.indices((96, 128))
    return height * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2))


def texture(seed, shape=(90, 70)):
    return gaussian_filter(np.random.default_rng(seed).uniform(0, 255, shape), 1.0)


def test_real_images_give_vlfeats_points(shared, vlfeat):
    scores = {name: f1(find_keypoints(image), vlfeat(image)) for name, image in real_images(shared)}
    assert scores
    assert min(scores.values()) >= 0.99, scores


@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(4, 90), st.integers(4, 90)),
    peak=st.sampled_from([0.0, 1.0, 2.0, 4.0]),
    edge=st.sampled_from([3.0, 10.0, 30.0]),
)
def test_any_shape_and_thresholds_give_vlfeats_points_and_scales(vlfeat, seed, shape, peak, edge):
    image = texture(seed, shape)
    ours = find_keypoints(image, peak, edge)
    theirs = np.unique(vlfeat(image, peak=peak, edge=edge), axis=0)
    same = np.abs(ours[:, None] - theirs).max(axis=2) < 0.05
    # Rounding can tip one point over a threshold, or to the next sample.
    assert max((~same.any(axis=0)).sum(), (~same.any(axis=1)).sum()) <= 1


@pytest.mark.parametrize("sigma", [1.5, 3.0, 6.0])
@pytest.mark.parametrize("height", [100, -100])
def test_a_bright_or_dark_blob_is_found_at_its_centre_and_size(sigma, height):
    points = find_keypoints(120 + blob(40.3, 70.6, sigma, height))
    assert len(points) == 1
    assert points[0, :2] == pytest.approx([40.3, 70.6], abs=0.1)
    assert points[0, 2] == pytest.approx(sigma, rel=0.2)


def test_brightness_is_not_normalised_away():
    faint = blob(40.3, 70.6, 3, height=10)
    assert len(find_keypoints(faint)) == 0
    assert len(find_keypoints(faint, peak=0.5)) == 1


def test_each_position_comes_once():
    points = find_keypoints(texture(0, (300, 300)), peak=0.5)
    assert len(np.unique(points[:, :2], axis=0)) == len(points) > 1000


def test_type_and_memory_layout_do_not_matter_and_the_image_is_left_alone():
    image = texture(1).astype(np.uint8)
    expected = find_keypoints(image)
    for variant in (image.astype(">u2"), np.asfortranarray(image), image.astype(np.float32)):
        variant.flags.writeable = False
        np.testing.assert_array_equal(find_keypoints(variant), expected)


def test_threads_do_not_disturb_each_other():
    images = [texture(seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for image, points in zip(images, pool.map(find_keypoints, images), strict=True):
            np.testing.assert_array_equal(points, find_keypoints(image))


@given(shape=st.tuples(st.integers(2, 70), st.integers(2, 70)))
def test_the_first_octave_is_the_doubled_image_blurred_step_by_step(shape):
    image = np.random.default_rng(0).uniform(0, 255, shape)
    expected = map_coordinates(image, np.indices(2 * np.array(shape)) / 2, order=1, mode="nearest")
    for level, found in enumerate(next(octaves(image))):
        sigma = np.sqrt(level_sigma(level) ** 2 - (level_sigma(level - 1) if level else 1) ** 2)
        expected = gaussian_filter(expected, sigma, mode="nearest", radius=math.ceil(4 * sigma))
        np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.parametrize("shape", [(0, 0), (0, 9), (1, 1), (1, 50), (2, 2), (3, 40), (64, 64)])
@pytest.mark.parametrize("peak", [0, 2])
def test_tiny_and_flat_images_have_none(shape, peak):
    assert find_keypoints(np.full(shape, 200), peak).shape == (0, 3)


@pytest.mark.parametrize(
    ("image", "settings", "cause"),
    [
        (np.zeros((3, 9, 9)), {}, "one plane"),
        (np.broadcast_to(0, (50_000, 50_000)), {}, "too large"),
        (np.full((9, 9), np.nan), {}, "not finite"),
        (np.full((9, 9), 1e300), {}, "not finite"),
        (np.zeros((9, 9)), {"peak": -1}, "peak"),
        (np.zeros((9, 9)), {"edge": 0}, "edge"),
    ],
)
def test_bad_input_is_named(image, settings, cause):
    with pytest.raises(InputError, match=cause):
        find_keypoints(image, **settings)
