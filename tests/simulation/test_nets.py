import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.keypoints import keypoint_counts
from napari_pnn.simulation.nets import simulate_field, simulate_net


def soma_and_ring(pixels, centre, pixel_um):
    """The brightness in the middle of a cell, and of the brighter parts of the band around it."""
    rows, columns = np.indices(pixels.shape)
    distance_um = np.hypot(rows - centre[0], columns - centre[1]) * pixel_um
    band = (distance_um > 5) & (distance_um < 13)
    return np.median(pixels[distance_um < 2]), np.percentile(pixels[band], 97)


def test_a_net_is_twelve_bit_data_decided_by_its_seed():
    net = simulate_net(1, 0.5)
    assert (net.shape, net.dtype) == ((400, 400), np.uint16)
    assert 255 < net.max() <= 4095
    np.testing.assert_array_equal(net, simulate_net(1, 0.5))
    assert not np.array_equal(net, simulate_net(2, 0.5))


@pytest.mark.parametrize(
    ("size", "pixel_um"), [(400, 0.124), (101, 0.5), (500, 0.08), (256, 0.124)]
)
def test_a_net_is_a_bright_ring_around_a_dark_soma_at_any_pixel_size(size, pixel_um):
    net = simulate_net(3, 0.7, size=size, pixel_um=pixel_um)
    soma, ring = soma_and_ring(net, (size / 2, size / 2), pixel_um)
    assert net.shape == (size, size)
    assert soma < np.median(net) < ring / 2


def test_the_same_cell_is_brighter_when_stronger():
    for seed in range(4):
        weak, strong = (np.percentile(simulate_net(seed, strength), 99) for strength in (0, 1))
        assert strong > 1.3 * weak


@pytest.mark.parametrize(("strength", "mean", "spread"), [(0.35, 103, 56), (0.65, 171, 86)])
def test_keypoint_counts_are_near_the_papers(strength, mean, spread):
    counts = keypoint_counts(strength, nets=40)
    assert np.mean(counts) == pytest.approx(mean, rel=0.2)
    assert np.std(counts) == pytest.approx(spread, rel=0.35)


def test_a_field_has_its_nets_where_it_says_and_well_apart():
    field = simulate_field(0, [0.6, 0.7, 0.8, 1.0])
    assert (field.pixels.shape, field.centres.shape) == ((1024, 1024), (4, 2))
    assert pdist(field.centres, "chebyshev").min() > 300
    assert np.abs(field.centres - 511.5).max() <= 311.5
    for centre in field.centres:
        soma, ring = soma_and_ring(field.pixels, centre, 0.124)
        assert soma < np.median(field.pixels) < ring / 2


def test_a_field_may_be_empty():
    assert simulate_field(0, [], size=64).centres.shape == (0, 2)
