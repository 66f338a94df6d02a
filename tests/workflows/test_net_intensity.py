import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_pnn import ReadOptions, Study, describe_nets, new_study
from napari_pnn.errors import InputError
from napari_pnn.pnn import intensity
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.intensity import BACKGROUND, OUTLINE, net_intensities, outline_net
from napari_pnn.workflows.points import review


def box(top, left, bottom, right):
    """Around those rows and columns, ends included."""
    return (
        np.array([[top, left], [top, right + 1], [bottom + 1, right + 1], [bottom + 1, left]]) - 0.5
    ).tolist()


def ring(radius_um, pixel_um):
    side = round(70 / pixel_um)
    from_centre_um = np.hypot(*(np.indices((side, side)) - side // 2)) * pixel_um
    return np.exp(-0.5 * (from_centre_um - radius_um) ** 2), (side // 2, side // 2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(5, 11), st.floats(0.2, 2), st.floats(0.1, 100), st.floats(0, 500))
def test_the_outline_hugs_a_ring_whatever_the_gain_and_offset(radius_um, pixel_um, gain, offset):
    plane, centre = ring(radius_um, pixel_um)
    clicked = np.add(centre, (2 / pixel_um, -2 / pixel_um))
    found = intensity.measure_brightness(plane * gain + offset, clicked, pixel_um)
    radii_um = np.hypot(*(found.outline - centre).T) * pixel_um
    np.testing.assert_allclose(radii_um, radius_um + 1.8, atol=0.4 + pixel_um / 2)
    assert found.background == pytest.approx(offset, abs=1e-3 * gain)
    assert 0.6 < (found.stained - found.background) / gain < 0.9


def test_the_background_leaves_out_a_dendrite_a_vessel_neighbours_and_glass():
    plane = np.full((100, 100), 50.0)
    plane[48:52, 60:], plane[:35, 45:52] = 900, 0
    assert intensity.measure_brightness(plane, (50, 50), 1).background == pytest.approx(50, abs=0.1)
    # What covers most of the ring is no outlier, and must be known.
    plane[:, :58] = 0
    glass = shapely.box(-1, -1, 100, 59)
    assert intensity.measure_brightness(plane, (50, 50), 1, glass=glass).background > 49.5
    plane[:, :58] = 400
    crowd = np.mgrid[0:100:10, 0:58:10].reshape(2, -1).T
    assert intensity.measure_brightness(plane, (50, 50), 1, neighbours=crowd).background < 50.5


def test_real_nets_that_look_alike_score_alike_wherever_the_click_lands(shared):
    plane = tifffile.imread(shared / "data/fields/vva-cortex.tif")
    shifts = np.array([(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)]) / 0.862
    scores = np.array(
        [
            [
                (found := intensity.measure_brightness(plane, at + shift, 0.862)).stained
                - found.background
                for shift in shifts
            ]
            for at in ((544, 691), (403, 371))
        ]
    )
    assert (np.ptp(scores, axis=1) < 0.02 * scores[:, 0]).all()
    assert scores[0, 0] == pytest.approx(scores[1, 0], rel=0.1)


def test_noise_is_the_spread_of_pixels_and_not_the_slope():
    plane = np.random.default_rng(0).normal(0, 4, (100, 100)) + 3 * np.arange(100)[:, None]
    assert intensity.noise_inside(plane, np.array(box(0, 0, 99, 99))) == pytest.approx(4, rel=0.03)


@pytest.fixture
def study(tmp_path):
    """Two planes. On the second, a square is 819 above a background of 100, and has 700 of PV."""
    pixels = np.full((2, 2, 120, 120), 100, np.uint16)
    pixels[1, :, 50:70, 50:70] = np.array([700, 919])[:, None, None]
    names = {"axes": "ZCYX", "Channel": {"Name": ["PV", "WFA"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata=names)
    options = ReadOptions(channel="WFA", pixel_um=0.5)
    new_study(tmp_path / "study", tmp_path, "fields", options=options)
    with Study(tmp_path / "study") as study:
        review.revise(study, study.images()[0], add=[(1, 59.5, 59.5), (0, 59.5, 59.5)])
        yield study


def measured(study):
    return net_intensities(study, describe_nets(study))


def test_drawn_shapes_give_the_hand_calculation_until_they_are_undone(study):
    automatic, net = measured(study), study.points()[0]
    outline_net(study, net, {OUTLINE: box(50, 50, 69, 69)})
    expected = {
        "wfa_intensity": [51, 0],  # 819 of 4095
        "wfa_mean": [919 * 255 / 4095, 100 * 255 / 4095],
        "noise": [0, 0],
        "mean_PV": [700, 100],
        "mean_WFA": [919, 100],
    }
    np.testing.assert_allclose(measured(study)[list(expected)].T, [*expected.values()], atol=1e-4)
    outline_net(study, net, {BACKGROUND: box(50, 40, 59, 59)})  # half on the square
    assert measured(study).wfa_intensity[0] == pytest.approx(25.5)
    study.history.undo()
    study.history.undo()
    assert measured(study).equals(automatic)


@pytest.mark.parametrize(("projection", "expected"), [("max", 51), ("mean", 25.5)])
def test_a_projection_holds_for_nets_on_any_plane(study, projection, expected):
    for net in study.points():
        outline_net(study, net, {OUTLINE: box(50, 50, 69, 69)})
    change_settings(study, projection=projection)
    assert measured(study).wfa_intensity.tolist() == pytest.approx([expected] * 2)


def test_an_outline_without_pixels_is_refused_and_the_old_one_stays(study):
    outline_net(study, study.points()[0], {OUTLINE: box(50, 50, 69, 69)})
    with pytest.raises(InputError, match="at least one pixel"):
        outline_net(study, study.points()[0], {OUTLINE: box(-30, -30, -10, -10)})
    assert measured(study).wfa_intensity[0] == pytest.approx(51)


def test_pixels_that_are_no_numbers_change_a_measurement_little():
    plane, centre = ring(7, 0.5)
    clean = intensity.measure_brightness(100 * plane, centre, 0.5)
    plane[5, 70], plane[70, 84], plane[100, 100] = np.nan, np.inf, -np.inf
    found = intensity.measure_brightness(100 * plane, centre, 0.5)
    assert (found.stained, found.background) == pytest.approx((clean.stained, 0), abs=1)
