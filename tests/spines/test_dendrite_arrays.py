import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.spines.centrelines import NO_DENDRITE, Centreline, assign, distances_along
from napari_pnn.spines.tracing import in_focus, trace, with_waypoint
from tests.spines.scenes import UPPER, VOXEL, draw, recorded


@pytest.fixture(scope="module", params=[100, 101, 102])
def scene(request):
    scene = simulate_dendrites(request.param)
    return scene, np.array([scene.z_um, scene.pixel_um, scene.pixel_um])


def line(*corners):
    return Centreline(np.array(corners, float))


def test_two_ends_give_a_simulated_dendrite_and_its_length(scene):
    scene, voxel = scene
    truth = scene.centrelines[0]
    path = trace(scene.stack, voxel, truth[[0, -1]].round()) * voxel
    assert KDTree((truth * voxel)[:, 1:]).query(path[:, 1:])[0].max() < 1
    assert Centreline(path).length_um == pytest.approx(distances_along(truth * voxel)[-1], rel=0.03)


@given(st.integers(0, 1000), st.floats(0, 0.5))
def test_jitter_between_planes_adds_no_length(seed, slope):
    x = np.arange(0, 40, 0.12)
    z = np.round(slope * x + np.random.default_rng(seed).normal(0, 0.4, len(x)))
    path = np.column_stack([z, 0 * x, x])
    assert distances_along(path)[-1] > 80
    assert Centreline(path).length_um == pytest.approx(x[-1] * np.hypot(1, slope), rel=0.035)


def test_spines_go_to_the_nearest_dendrite_but_not_past_its_ends():
    lines = [line((0, 0, 0), (0, 0, 20)), line((0, 4, 0), (0, 4, 10))]
    points = np.array([(0, 1, 5), (1, 3, 7), (0, 3, 11), (0, -3.6, 5), (0, 0, 21), (9, 0, 5)])
    where = assign(points, lines, 3.5)
    assert where.dendrite.tolist() == [0, 1, 0, *[NO_DENDRITE] * 3]
    assert lines[0].along_um[where.foot[[0, 2]]] == pytest.approx([5, 11], abs=0.1)


def test_a_shared_trunk_counts_once_but_a_crossing_costs_nothing():
    trunk = line((0, 0, 0), (0, 0, 30))
    branch = Centreline(np.array([(0, 0.1, 0), (0, 0.1, 10), (0, 15, 10)]), [trunk])
    crossing = Centreline(np.array([(0, -10, 20.0), (0, 10, 20)]), [trunk])
    assert branch.length_um == pytest.approx(14.2, abs=0.3)
    assert crossing.length_um == pytest.approx(20)
    assert assign(np.array([(0, 1, 5)]), [trunk, branch], 3.5).dendrite.tolist() == [0]


def test_a_click_finds_the_plane_in_focus_and_its_place_among_the_waypoints():
    assert in_focus(recorded(draw()), VOXEL, np.array([1, 50, 99])) == pytest.approx(
        [4, 50, 99], abs=1
    )
    for x, place in [(5, 0), (100, 1), (290, 2)]:
        assert with_waypoint(np.array(UPPER), VOXEL, np.array([4, 55, x]))[place, 2] == x
