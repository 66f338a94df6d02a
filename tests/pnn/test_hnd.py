import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.errors import InputError
from napari_pnn.pnn.hnd import describe, neighbour_links

# Sides of 5, 12 and 13, and a point out of everyone's reach.
TRIANGLE = np.array([[0, 0], [0, 5], [12, 0], [200, 200]])

clouds = st.builds(
    lambda seed, count: np.random.default_rng(seed).uniform(0, 100, (count, 2)),
    st.integers(0, 1000),
    st.integers(0, 60),
)


def test_a_triangle_worked_by_hand():
    # Bins end at 10.67, 20.33 and 30. First neighbours: 5, 5, 12. Second: 12, 13, 13.
    counts = np.array([[2, 1, 0], [0, 3, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]])
    np.testing.assert_array_equal(describe(TRIANGLE, normalise=False), counts)
    np.testing.assert_allclose(describe(TRIANGLE), counts / 6)


@pytest.mark.parametrize(
    ("distance", "counts"),
    [(0.5, [0, 0, 0]), (1, [2, 0, 0]), (11, [0, 2, 0]), (30.9, [0, 0, 2]), (31, [0, 0, 0])],
)
def test_a_bin_holds_its_lower_edge_and_not_its_upper(distance, counts):
    pair = np.array([[0, 0], [0, distance]])
    assert describe(pair, neighbours=1, reach_px=31, normalise=False).tolist() == [counts]


def test_a_neighbour_closer_than_a_pixel_keeps_its_rank():
    points = np.array([[0, 0], [0, 0.5], [0, 25]])
    assert describe(points, neighbours=2, normalise=False).tolist() == [[0, 0, 1], [0, 0, 3]]


@pytest.mark.parametrize("count", [0, 1])
def test_without_neighbours_there_are_zeros_and_no_links(count):
    np.testing.assert_array_equal(describe(np.zeros((count, 2))), np.zeros((5, 3)))
    assert neighbour_links(np.zeros((count, 2))).shape == (0, 2)


@given(clouds, st.integers(1, 7), st.integers(1, 5), st.floats(2, 60))
def test_counts_and_links_match_a_search_of_all_pairs(points, neighbours, bins, reach):
    counts, links = np.zeros((neighbours, bins)), set()
    for i, point in enumerate(points):
        others = sorted((math.dist(point, other), j) for j, other in enumerate(points) if j != i)
        for rank, (distance, j) in enumerate(others[:neighbours]):
            if distance < reach:
                links.add((min(i, j), max(i, j)))
            if 1 <= distance < reach:
                counts[rank, int((distance - 1) / (reach - 1) * bins)] += 1
    np.testing.assert_array_equal(describe(points, neighbours, bins, reach, False), counts)
    assert list(map(tuple, neighbour_links(points, neighbours, reach))) == sorted(links)


@given(clouds, st.floats(0, 2 * math.pi), st.tuples(st.floats(-500, 500), st.floats(-500, 500)))
def test_rotation_translation_and_order_change_nothing(points, angle, shift):
    rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    np.testing.assert_array_equal(describe(points[::-1] @ rotation + shift), describe(points))


@pytest.mark.parametrize(
    ("setting", "cause"), [("neighbours",) * 2, ("bins",) * 2, ("reach_px", "distance")]
)
def test_a_setting_of_zero_is_named(setting, cause):
    with pytest.raises(InputError, match=cause):
        describe(TRIANGLE, **{setting: 0})
