import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass

from napari_pnn.errors import InputError
from napari_pnn.pnn import crops
from napari_pnn.pnn.crops import WORKING_PIXEL_UM, crop_net, full_scale, overlapping

FIELD = np.random.default_rng(0).integers(0, 4095, (600, 700), np.uint16)


@pytest.mark.parametrize(
    ("brightest", "is_float", "expected"),
    [
        (0, False, 255),
        (1, False, 255),
        (255, False, 255),
        (256, False, 4095),
        (4095, False, 4095),
        (4096, False, 16383),
        (16384, False, 65535),
        (70_000, False, 131_071),
        (0.3, True, 1),
        (1.0, True, 1),
        (200.5, True, 255),
        (3000.0, True, 4095),
    ],
)
def test_full_scale_is_the_least_usual_depth_that_fits(brightest, is_float, expected):
    assert full_scale([brightest], is_float) == expected


@pytest.mark.parametrize("pixel_um", [0.124, 0.125, 0.123])
def test_at_the_working_size_pixels_are_only_cut_and_scaled(pixel_um):
    crop = crop_net(FIELD, (299.5, 349.5), pixel_um, 4095)
    assert crop.pixels.dtype == np.float32
    np.testing.assert_allclose(crop.pixels, FIELD[100:500, 150:550] / 4095 * 255, rtol=1e-6)
    assert crop.to_image(np.array([[0, 0], [399, 399]])).tolist() == [[100, 150], [499, 549]]
    assert not crop.runs_off_field


def test_a_net_that_is_already_cropped_is_used_whole():
    crop = crop_net(FIELD, None, 2 * WORKING_PIXEL_UM, 4095)
    assert crop.pixels.shape == (1200, 1400)
    assert not crop.runs_off_field


def test_a_crop_off_the_field_is_smaller_and_not_padded():
    crop = crop_net(FIELD, (49.5, 649.5), WORKING_PIXEL_UM, 4095)
    np.testing.assert_allclose(crop.pixels, FIELD[:250, 450:] / 4095 * 255, rtol=1e-6)
    assert crop.runs_off_field


@given(st.floats(0.05, 0.5), st.floats(60, 240), st.floats(60, 240))
def test_a_spot_in_the_crop_maps_back_to_where_it_is(pixel_um, y, x):
    rows, columns = np.indices((300, 300))
    plane = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 32)
    crop = crop_net(plane, (y + 9, x - 7), pixel_um, 1.0)
    spot = np.array([center_of_mass(crop.pixels)])
    assert crop.to_image(spot)[0] == pytest.approx([y, x], abs=0.05)


def test_shrinking_averages_stripes_that_sampling_would_keep():
    stripes = np.tile([0, 255, 0], (300, 100))
    crop = crop_net(stripes, None, WORKING_PIXEL_UM / 3, 255)
    np.testing.assert_allclose(crop.pixels, np.full((100, 100), 85), rtol=1e-5)


def test_values_outside_the_scale_are_brought_into_it():
    plane = np.array([[np.nan, -np.inf, -3, 0.5, 7, np.inf]])
    crop = crop_net(plane, None, WORKING_PIXEL_UM, 1.0)
    assert crop.pixels.tolist() == [[0, 0, 0, 127.5, 255, 255]]


def test_only_saturation_inside_the_crop_counts():
    plane = FIELD.copy()
    plane[:104] = 4095
    share = crop_net(plane, (299.5, 349.5), WORKING_PIXEL_UM, 4095).saturated_share
    assert share == pytest.approx(4 / 400)
    assert crops.saturated(share)
    assert not crops.saturated(1 / 400**2)


def test_the_papers_nets_pass_the_flags_and_poor_ones_do_not():
    assert not crops.too_few_keypoints(103)
    assert crops.too_few_keypoints(5)
    assert not crops.too_coarse(WORKING_PIXEL_UM)
    assert crops.too_coarse(0.65)


def test_nets_overlap_when_a_centre_is_inside_the_square_crop():
    centres = np.array([[0, 0], [24, 24], [100, 0], [100, 26]])
    assert overlapping(centres, 50).tolist() == [True, True, False, False]
    assert overlapping(centres[:1], 50).tolist() == [False]
    assert overlapping(centres[:0], 50).tolist() == []


@pytest.mark.parametrize(
    ("plane", "centre", "pixel_um", "cause"),
    [
        (FIELD, (-5, 20), 0.124, "outside"),
        (FIELD, (20, np.nan), 0.124, "outside"),
        (FIELD, None, 0, "pixel size must be"),
        (FIELD, None, 124, "Check the pixel size"),
        (FIELD[None], None, 0.124, "one plane"),
    ],
)
def test_bad_input_is_named(plane, centre, pixel_um, cause):
    with pytest.raises(InputError, match=cause):
        crop_net(plane, centre, pixel_um, 4095)
