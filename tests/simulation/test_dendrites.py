import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.shapes import balls, emitters
from napari_pnn.simulation.tissue import Tissue
from napari_pnn.simulation.variety import simulate_any_lab

SMALL = (8, 192, 192)


def test_the_seed_decides_everything():
    first, again, other = (simulate_dendrites(seed, shape=SMALL) for seed in (1, 1, 2))
    assert np.array_equal(first.stack, again.stack)
    assert not np.array_equal(first.stack, other.stack)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 5), st.integers(1, 60), st.integers(1, 60)),
    pixel_um=st.floats(0.04, 0.4),
)
def test_any_stack_holds_12_bits_with_its_truth_inside(seed, shape, pixel_um):
    scene = simulate_dendrites(seed, shape=shape, pixel_um=pixel_um, tissue=Tissue(dendrites=3))
    assert (scene.stack.shape, scene.stack.dtype) == (shape, np.uint16)
    assert scene.stack.max() < 4096
    assert ((scene.spines >= 0) & (scene.spines <= np.subtract(shape, 1))).all()
    assert len(scene.spines) == len(scene.head_diameters_um) == len(scene.visibility)


def test_heads_and_shafts_are_where_the_truth_says():
    scene = simulate_dendrites(0)
    voxel = (scene.z_um, scene.pixel_um, scene.pixel_um)
    shafts = np.concatenate(scene.centrelines)

    def brightness(points):
        return np.median(scene.stack[tuple(np.rint(points).astype(int).T)])

    beside = np.clip(scene.spines + np.array([0, 30, 30]), 0, 383)
    assert brightness(shafts) > brightness(scene.spines) > 2 * brightness(beside)
    assert 0.7 < np.median(cdist(scene.spines * voxel, shafts * voxel).min(1)) < 2


@pytest.mark.parametrize("asked", [0, 0.3, 0.8])
def test_spine_density_is_as_asked(asked):
    options = {"shape": (6, 64, 64), "pixel_um": 0.8, "z_um": 3, "spines_per_um": asked}
    scenes = [simulate_dendrites(seed, **options) for seed in range(8)]
    length = sum(0.1 * len(line) for scene in scenes for line in scene.centrelines)
    assert sum(len(scene.spines) for scene in scenes) / length == pytest.approx(asked, rel=0.2)


def test_a_blurred_ball_has_the_width_and_light_that_optics_predicts():
    microscope, radius = Microscope(blur_um=0.2, blur_z_um=0.6, haze=0), 0.5
    points, light = emitters([balls(np.full((1, 3), 3.0), np.array([radius]), 1.0)])
    stack = microscope.focus(points, light, (31, 121, 121), 0.05, 0.2)
    assert stack.sum() * 0.05**2 * 0.2 == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.01)
    for others, step, blur in (((1, 2), 0.2, 0.6), ((0, 1), 0.05, 0.2)):
        profile = stack.sum(others)
        variance = np.average((np.arange(len(profile)) * step - 3) ** 2, weights=profile)
        assert variance == pytest.approx(radius**2 / 5 + blur**2, rel=0.04)


def test_fewer_photons_hide_more_spines():
    bright, dim = (
        simulate_dendrites(0, shape=SMALL, microscope=Microscope(photons=n)) for n in (200, 0.5)
    )
    assert (bright.visibility >= 1).mean() > 0.7
    assert (dim.visibility >= 1).mean() < 0.3


def test_decoy_stacks_show_something_but_no_spines():
    scene = simulate_any_lab(4, confocal=True, spiny=False)
    assert len(scene.spines) == 0
    assert scene.stack.max() > 2 * np.median(scene.stack)


@pytest.mark.parametrize("decoy", ["clumps", "steep_fibres"])
def test_each_decoy_gives_light_and_no_spines(decoy):
    nothing = {"dendrites": 0, "axons": 0, "beads": 0}
    empty, shown = (
        simulate_dendrites(0, shape=SMALL, tissue=Tissue(**nothing, **{decoy: count}))
        for count in (0, 5)
    )
    assert len(shown.spines) == 0
    assert shown.stack.max() > 2 * empty.stack.max()
