"""Outlines, sizes, light and types, against shapes whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.spine_shapes import ball_on_a_stick
from napari_pnn.spines.morphology.measures import Correction, Flag, measure_spines
from napari_pnn.spines.morphology.outlines import outline_of
from napari_pnn.spines.morphology.types import TypeRules, refit_types, type_sizes
from tests.spines.scenes import VOXEL, draw, recorded

FINE = np.array([0.2, 0.06, 0.06])


def mushroom(neck_um=0.25, **details):
    light, head = ball_on_a_stick(0.8, neck_um, 0.6, **details)
    return recorded(light), head


def measured(stack, point, voxel=FINE, correction=None, **channels):
    corrections = [correction or Correction()]
    (shape,) = measure_spines({"fill": stack} | channels, "fill", voxel, [point], corrections)
    return shape


@pytest.mark.parametrize("rise", [0, 0.8])
def test_a_ball_on_a_stick_is_measured_in_three_dimensions(rise):
    stack, head = mushroom(rise=rise)
    shape = measured(stack, np.add(head, (2, 3, -1)))  # the point is neither in focus nor centred
    sizes = shape.sizes()
    assert sizes["head_diameter_um"] == pytest.approx(0.8, rel=0.1)
    assert sizes["spine_length_um"] == pytest.approx(1.4, rel=0.1)
    assert sizes["neck_length_um"] == pytest.approx(0.6, abs=0.15)
    assert sizes["shaft_diameter_um"] == pytest.approx(0.9, rel=0.12)
    volume = np.pi / 6 * 0.8**3 + np.pi / 4 * 0.25**2 * 0.6
    assert sizes["volume_um3"] == pytest.approx(volume, rel=0.3)
    voxels = np.transpose(shape.outline.voxels(stack.shape, FINE))
    assert len(voxels) * FINE.prod() == pytest.approx(volume, rel=0.3)
    assert np.median(voxels, axis=0) == pytest.approx(head, abs=1.5)


def test_blur_leaves_the_head_as_it_is_and_takes_the_neck_width_away():
    sharp, soft = (measured(*mushroom(0.2, blur_um=(0.3, blur))) for blur in (0.08, 0.27))
    assert sharp.sizes()["neck_width_um"] == pytest.approx(0.2, abs=0.07)
    assert np.isnan(soft.sizes()["neck_width_um"]) and Flag.NECK_NOT_RESOLVED in soft.flags()
    assert np.isnan(sharp.sizes(resolution_um=0.6)["neck_width_um"])
    assert soft.outline.head_diameter_um == pytest.approx(sharp.outline.head_diameter_um, rel=0.1)


def test_heads_in_simulated_tissue_are_measured_within_12_percent():
    scene = simulate_dendrites(11)
    voxel, plain = np.array([scene.z_um, *[scene.pixel_um] * 2]), scene.visibility >= 1
    shapes = measure_spines({"": scene.stack}, "", voxel, scene.spines[plain].round())
    heads = np.array([shape.sizes()["head_diameter_um"] for shape in shapes])
    assert np.isfinite(heads).mean() > 0.8
    assert np.nanmedian(abs(heads / scene.head_diameters_um[plain] - 1)) < 0.12


def test_brightness_is_background_subtracted_and_relative_in_each_channel():
    fill, twice = (draw(heads=[(30, 100, 1.0, brightness)]) for brightness in (1, 2))
    alone = draw(rows=[], heads=[(30, 100, 1.0, 1)])
    others = {"marker": recorded(twice) + 700, "puncta": recorded(alone)}
    lights = measured(recorded(fill), (5, 28, 101), VOXEL, **others).lights
    head, shaft = fill[4, 29:32, 99:102].mean(), fill[4, 50, 100]
    assert lights["fill"].head_to_shaft == pytest.approx(head / shaft, rel=0.05)
    assert lights["marker"].head_to_shaft == pytest.approx(2 * head / shaft, rel=0.05)
    assert lights["fill"].integrated_to_shaft == pytest.approx(
        alone[4].sum() / 100 / shaft, rel=0.1
    )
    assert lights["puncta"].head == pytest.approx(1000 * head, rel=0.05)
    assert lights["marker"].mean == pytest.approx(2 * lights["puncta"].mean, rel=0.05)
    assert np.isnan(lights["puncta"].head_to_shaft)


@pytest.mark.parametrize(
    ("rows", "head", "flag", "missing"),
    [
        ([50], (30, 100, 0.8, 0), Flag.NO_CLEAR_HEAD, "head_diameter_um"),
        ([20], (2, 100, 0.8, 1), Flag.AT_THE_EDGE, "head_diameter_um"),
        ([], (30, 100, 0.8, 1), Flag.NO_SHAFT_IN_VIEW, "spine_length_um"),
    ],
)
def test_no_value_is_given_where_the_image_cannot_support_one(rows, head, flag, missing):
    shape = measured(recorded(draw(rows=rows, heads=[head])), (4, *head[:2]), VOXEL)
    assert flag in shape.flags()
    assert np.isnan(shape.sizes()[missing])


@pytest.mark.parametrize("value", [0, 7, np.nan, np.inf])
@pytest.mark.parametrize("size", [(1, 1, 1), (3, 40, 50)])
def test_an_image_without_content_gives_no_spine(value, size):
    shape = measured(np.full(size, value, float), (0, 0, 0))
    assert not shape.is_outlined and np.isnan(list(shape.sizes().values())[:5]).all()


def test_a_person_can_measure_where_nothing_was_found():
    correction = Correction(base=(4.5, 10), tip=(3.3, 10), head_diameter_um=0.7)
    sizes = measured(recorded(draw()), (4, 30, 100), VOXEL, correction).sizes()
    assert (sizes["spine_length_um"], sizes["head_diameter_um"]) == pytest.approx((1.2, 0.7))


def drawn(angle, length, radius):
    """A ball on a neck 3 pixels wide, and its base."""
    base, way = np.array([40.3, 39.8]), np.array([np.sin(angle), np.cos(angle)])
    places = np.moveaxis(np.indices((80, 80)), 0, -1) - base
    along, aside = places @ way, np.abs(places @ (way[1], -way[0]))
    neck = np.minimum.reduce([2 - aside, along + 0.5, length - radius - along])
    head = radius + 0.5 - np.hypot(along - length + radius, aside)
    return np.maximum(neck, head).clip(0, 1).astype(np.float32), base


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0, 6.3), st.floats(18, 35), st.floats(3, 7))
def test_sizes_do_not_depend_on_the_direction(angle, length, radius):
    spine, base = drawn(angle, length, radius)
    outline = outline_of(spine, base, 0.1)
    assert outline.length_um == pytest.approx(length / 10, abs=0.04)
    assert outline.head_diameter_um == pytest.approx(radius / 5, abs=0.03)
    assert outline.neck_width_um == pytest.approx(0.3, abs=0.03)
    assert shapely.Polygon(outline.polygon).area == pytest.approx(spine.sum() / 100, rel=0.06)


def test_each_calliper_changes_its_own_measure():
    outline = outline_of(*drawn(0, 20, 4), 0.1)
    longer = outline.corrected(tip=outline.axis[-1, 1:] + (0, 0.5))
    assert longer.length_um == pytest.approx(outline.length_um + 0.5, abs=0.01)
    assert longer.head_diameter_um == outline.head_diameter_um
    shorter = outline.corrected(base=outline.axis[0, 1:] + (0, 0.4))
    assert shorter.neck_length_um == pytest.approx(outline.neck_length_um - 0.4, abs=0.01)
    wider = outline.corrected(head_diameter_um=1.2)
    assert (wider.head_diameter_um, wider.length_um) == pytest.approx((1.2, outline.length_um))
    assert np.ptp(wider.polygon[:, 0]) == pytest.approx(1.2, abs=0.05)
    assert wider.neck_width_um == pytest.approx(outline.neck_width_um, abs=0.01)


@pytest.mark.parametrize(
    ("spine", "rodriguez", "risher", "classifier"),
    [
        ((1.3, 0.8, 0.25), "mushroom", "mushroom", "mushroom"),
        ((1.4, 0.33, 0.15), "thin", "thin", "thin"),
        ((0.45, 0.55, 0.55), "stubby", "stubby", "stubby"),
        ((2.8, 0.25, 0.25), "thin", "filopodium", "filopodium"),
        ((0.6, 0.9, 0.9), "stubby", "mushroom", "stubby"),
    ],
)
def test_types_follow_each_method(spine, rodriguez, risher, classifier):
    methods = ("rodriguez", "risher", "classifier")
    found = [TypeRules(method).classify(np.array([spine])).item() for method in methods]
    assert found == [rodriguez, risher, classifier]


def test_the_classifier_learns_a_lab_s_habit_from_its_corrections_alone():
    rng = np.random.default_rng(0)
    head = rng.uniform(0.3, 1.1, 900)
    sizes = np.transpose([head * rng.uniform(0.8, 3, 900), head, head * rng.uniform(0.2, 1, 900)])
    shipped = TypeRules().classify(sizes)
    lab = np.where((shipped == "mushroom") & (head < 0.7), "thin", shipped)
    seen = np.arange(900) < 300
    corrected = seen & (lab != shipped)
    weights = refit_types(sizes[corrected], lab[corrected], sizes[~corrected])
    taught = replace(TypeRules(), type_weights=weights.tolist()).classify(sizes)
    assert (taught != lab)[~seen].mean() < 0.65 * (shipped != lab)[~seen].mean()


def test_a_head_above_the_shaft_has_a_neck_that_cannot_be_seen():
    shape = measured(*mushroom(rise=1.25))
    assert shape.sizes()["spine_length_um"] == pytest.approx(1.4, rel=0.15)
    assert shape.sizes()["volume_um3"] == pytest.approx(0.3, rel=0.35)
    assert np.isnan(shape.sizes()["neck_width_um"])
    assert TypeRules().classify(type_sizes([shape.outline])) == ["mushroom"]
