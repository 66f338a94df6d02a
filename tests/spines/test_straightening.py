import numpy as np
import pytest

from napari_pnn.spines.centrelines import Centreline
from napari_pnn.spines.straightening import Straightening
from tests.spines.scenes import HEADS, UPPER, VOXEL, draw, recorded


def level():
    return Straightening(Centreline(np.array(UPPER) * VOXEL).points, VOXEL)


def pixel_at(strip, along, across):
    row = round((across + strip.half_width_um) / strip.step_um)
    return strip.pixels[row, round((along - strip.start_um) / strip.step_um)]


def test_a_quarter_circle_is_laid_out_by_its_arc_length_and_not_mirrored():
    angle = np.linspace(0, np.pi / 2, 200)
    arc = np.column_stack([np.full(200, 2), 35 - 30 * np.cos(angle), 5 + 30 * np.sin(angle)])
    bent = Straightening(Centreline(arc).points, VOXEL)
    assert bent.length_um == pytest.approx(15 * np.pi, rel=0.005)
    inside = np.array([2, 35 - 28 * np.sqrt(0.5), 5 + 28 * np.sqrt(0.5)])  # to the right hand
    np.testing.assert_allclose(bent.to_strip(inside / VOXEL), [[7.5 * np.pi, 2]], atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_places_come_back_from_the_stack_on_winding_dendrites(seed):
    random = np.random.default_rng(seed)
    heading = random.uniform(0, 7) + random.normal(0, 0.2, 12).cumsum()
    steps = np.column_stack([random.normal(0, 0.2, 12), np.sin(heading), np.cos(heading)])
    winding = Straightening(Centreline(4 * steps.cumsum(axis=0)).points, VOXEL)
    places = random.uniform((-1, -3.5), (winding.length_um + 1, 3.5), (200, 2))
    np.testing.assert_allclose(winding.to_strip(winding.to_stack(places)), places, atol=0.01)


def test_a_strip_leaves_out_other_depths_but_never_one_of_its_spines():
    stack = np.concatenate([recorded(draw(heads=HEADS)), np.full((8, 200, 300), 200, np.uint16)])
    stack[14, 65:76, 95:106] = 3000  # 5 µm deeper, 8 µm along and 2 µm below
    strip = level().project(stack)
    assert pixel_at(strip, 4, -1.5) > 900
    assert pixel_at(strip, 8, 2) < 220
    assert pixel_at(level().project(stack, np.array([[14, 70, 100]])), 8, 2) > 2900


def test_a_click_beside_a_head_finds_its_middle_and_its_plane():
    light = draw(rows=(50,)) + np.roll(draw(rows=(), heads=[(38, 120, 0.8, 0.4)]), 3, axis=0)
    found = level().head_near(recorded(light), (10.3, -1.0))
    np.testing.assert_allclose(found, (7, 38, 120), atol=1.01)
    assert found[0] == 7


def test_pixels_that_are_not_numbers_do_not_spoil_a_strip():
    stack = recorded(draw()).astype(np.float32)
    stack[4, 50, 100:102] = np.nan, np.inf
    assert np.isfinite(level().project(stack).pixels).all()
