import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.mesh import FULL_SCALE, cut_net, dimmed, face_on_net, measured, photograph
from napari_pnn.pnn.mesh import measure_mesh
from napari_pnn.simulation.nets import simulate_field, simulate_net
from napari_pnn.workflows.nets.mesh import values_of


def circle(y, x, radius):
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.column_stack([y + radius * np.sin(turn), x + radius * np.cos(turn)])


def known(mesh):
    return {name: value for name, value in values_of(mesh).items() if np.isfinite(value)}


@pytest.fixture(scope="module")
def cut():
    stain, body, truth = cut_net(0)
    return photograph(stain, body, 0)[0], truth


@pytest.mark.parametrize("pixel_um", [0.08, 0.19])
@pytest.mark.parametrize(("net", "seed"), [(cut_net, 1), (cut_net, 2), (face_on_net, 1)])
def test_simulated_nets_are_measured_to_within_15_percent(net, seed, pixel_um):
    stain, body, truth = net(seed)
    mesh = measured(*photograph(stain, body, seed, pixel_um))
    # A bare wall has no holes, and a net that is seen face on has no wall.
    assert known(mesh) == pytest.approx({"holes": 0} | truth, rel=0.15)


def test_what_is_drawn_is_what_was_measured(cut):
    mesh = measured(cut[0], 0.124)
    gaps_um = np.linalg.norm(np.diff(mesh.gap_lines, axis=1), axis=2).sum() * 0.124
    assert gaps_um == pytest.approx(mesh.gaps * mesh.gap_length_um, rel=0.02)
    inner, outer = np.split(mesh.wall_edges[:, 0], 2)
    assert np.hypot(*(outer - inner).T) * 0.124 == pytest.approx(mesh.wall_thickness_um)
    on_wall, in_gaps = (
        np.median(cut[0][tuple(np.rint(places.T).astype(int))])
        for places in ((inner + outer) / 2, mesh.gap_lines[:, 0])
    )
    assert on_wall > 4 * in_gaps


def test_gain_and_offset_change_nothing_and_less_light_little():
    plane = simulate_net(2, 0.6)
    bright = known(measured(plane, 0.124))
    assert len(bright) == 7
    assert known(measured(0.3 * plane + 200, 0.124)) == pytest.approx(bright, rel=0.01)
    dim = known(measured(dimmed(plane, 0.5, 0), 0.124))
    for name in ("wall_thickness_um", "wall_covered_percent", "hole_area_um2"):
        assert dim[name] == pytest.approx(bright[name], rel=0.15)


def test_oblong_pixels_give_the_same_lengths(cut):
    plane, truth = cut
    halved = plane[:-1].reshape(161, 2, -1).mean(axis=1)
    mesh = measure_mesh(halved, circle(161, 161, 72) / (2, 1), 0.124, FULL_SCALE, aspect=2)
    assert known(mesh).keys() >= truth.keys()
    assert {name: known(mesh)[name] for name in truth} == pytest.approx(truth, rel=0.15)


def test_a_net_that_the_image_cuts_has_no_counts_and_no_gap_along_the_edge():
    y, x = np.indices((300, 170))
    ring = 100 + 1000 * (np.abs(np.hypot(y - 150, x - 150) - 70) < 4)
    plane = np.random.default_rng(0).poisson(ring)
    mesh = measure_mesh(plane, np.minimum(circle(150, 150, 78), (299.5, 169.5)), 0.124, FULL_SCALE)
    expected = {"wall_thickness_um": 8 * 0.124, "wall_covered_percent": 100}
    assert known(mesh) == pytest.approx(expected, rel=0.05)
    assert mesh.notes == ("cut by the edge",)


def test_there_is_no_value_where_the_pixels_cannot_support_one(cut):
    neuropil = simulate_field(0, [], size=400).pixels
    meshes = {
        "pixels too coarse": measured(cut[0][::4, ::4], 0.5),
        "too faint": measured(neuropil, 0.124),
        "saturated": measured(np.minimum(5 * cut[0], FULL_SCALE), 0.124),
    }
    for reason, mesh in meshes.items():
        assert not known(mesh) and mesh.notes[0].startswith(reason), reason


@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 120), st.integers(1, 120)),
    stray=st.sampled_from([0.0, 4095.0, np.nan, np.inf, -1e30]),
    corners=st.integers(3, 8),
)
def test_any_pixels_and_outline_give_values_in_range_or_a_reason(seed, shape, stray, corners):
    rng = np.random.default_rng(seed)
    plane = np.where(rng.random(shape) < 0.05, stray, rng.uniform(0, 50, shape))
    outline = rng.uniform(-0.1, 1.1, (corners, 2)) * shape
    mesh = measure_mesh(plane, outline, 0.15, FULL_SCALE)
    assert all(value >= 0 for value in known(mesh).values())
    assert mesh.notes or 0 < mesh.wall_covered_percent <= 100


def test_a_real_net_has_holes_where_it_is_grazed_and_a_wall_where_it_is_cut(shared):
    def mesh_in(plane):
        with Image.open(shared / f"data/pnn/mesh-planes/{plane}.png") as image:
            pixels = np.asarray(image.convert("L"))
        return measure_mesh(pixels, np.minimum(circle(200, 265, 65), 255.5), 0.124, 255)

    to_large_hole = np.hypot(*(mesh_in(5).hole_edges[:, 0] - (215, 237)).T)
    assert np.count_nonzero(to_large_hole < 14) > 6 and to_large_hole.min() > 5
    assert 0.5 < mesh_in(11).wall_thickness_um < 1.2
