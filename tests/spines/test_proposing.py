"""Dendrites from a map of shafts: drawn by hand, then from the shipped model, then in a study."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.detections import ShaftMap
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.spines.centrelines import Centreline, resample
from napari_pnn.spines.proposing import propose
from napari_pnn.spines.tracing import trace
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.detect import detect_study
from napari_pnn.workflows.spines.editing import trace_dendrite
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.proposing import propose_dendrites
from tests.spines.scenes import SHAPE, UPPER, VOXEL, draw, recorded, two_dendrite_study

CELL_UM = np.array([1, 0.4, 0.4])
TRUNK = [(2, 20, 0), (2, 20, 39)]


@pytest.fixture(scope="module")
def model():
    return load_model(SHIPPED_MODELS / "spines")


def shaft_map(*lines):
    places = np.indices((5, 100, 100)).reshape(3, -1).T * CELL_UM
    points = np.vstack([resample(np.array(line, float), 0.1) for line in lines])
    apart, _ = KDTree(points / (0.9, 0.3, 0.3)).query(
        places / (0.9, 0.3, 0.3), distance_upper_bound=3
    )
    scores = np.exp(-(apart**2) / 2).reshape(5, 100, 100)
    return ShaftMap(scores, np.full(scores.shape, 0.5), CELL_UM, np.zeros(3))


@pytest.mark.parametrize(
    ("other", "lengths_um"),
    [
        pytest.param([(2, 0, 15), (2, 39, 15)], [39, 39], id="crossing"),
        pytest.param([(2, 20, 15), (2, 34, 15)], [24, 15, 14], id="side branch"),
        pytest.param([(2, 20, 15), (2, 32, 31)], [24, 20, 15], id="fork"),
        pytest.param([(2, 20, 15), (2, 23, 15)], [39], id="long spine"),
    ],
)
def test_paths_run_through_crossings_and_end_at_forks(other, lengths_um):
    found = [Centreline(path).length_um for path in propose(shaft_map(TRUNK, other))]
    assert found == pytest.approx(lengths_um, abs=2)


def test_what_is_traced_already_is_left_out():
    (rest,) = propose(shaft_map(TRUNK), [np.array([(2, 20, 0), (2, 20, 25.0)])])
    assert sorted(rest[[0, -1], 2]) == pytest.approx([26, 39], abs=0.8)


@pytest.mark.parametrize("seed", [100, 101, 102])
def test_proposals_cover_the_simulated_dendrites_and_little_else(model, seed):
    scene = simulate_dendrites(seed)
    shafts = detect(model, scene.stack, scene.pixel_um, scene.z_um).shafts
    proposed = np.vstack(propose(shafts))
    truth = np.vstack(scene.centrelines) * (scene.z_um, scene.pixel_um, scene.pixel_um)
    assert (KDTree(proposed).query(truth)[0] < 1).mean() > 0.85
    assert (KDTree(truth).query(proposed)[0] < 1).mean() > 0.85


@pytest.mark.parametrize("stack", [np.zeros(SHAPE), recorded(np.zeros(SHAPE)), np.ones((1, 2, 2))])
def test_nothing_is_proposed_in_an_empty_stack(model, stack):
    assert propose(detect(model, stack, 0.1, 0.5).shafts) == []


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, 3e38])
def test_an_unusable_pixel_on_the_shaft_does_not_stop_tracing(value):
    stack = recorded(draw()).astype(np.float32)
    stack[4, 50, 150] = stack[UPPER[0]] = value
    path = trace(stack, VOXEL, np.array(UPPER))
    assert Centreline(path * VOXEL).length_um == pytest.approx(26, rel=0.01)


def lengths(study):
    return [line.length_um for line in Layout.of(study, study.images()[0]).centrelines]


@pytest.mark.parametrize("model_name", ["spines", "window3"])
def test_detect_leaves_dendrites_with_any_model_and_no_z_step(tmp_path, model_name):
    with two_dendrite_study(tmp_path, ["a.tif"], z_um=None) as study:
        assert not detect_study(study, model=model_name).problems
        assert lengths(study) == pytest.approx([29.9, 29.9], rel=0.04)
        before = study.records(Dendrite)
        detect_study(study, study.images())
        assert study.records(Dendrite) == before


def test_proposals_made_at_a_wrong_pixel_size_go_and_a_persons_dendrite_stays(tmp_path):
    with two_dendrite_study(tmp_path, ["a.tif"]) as study:
        calibrate(study, study.images(), pixel_um=0.16)
        detect_study(study)
        wrong = {one.id for one in study.records(Dendrite)}
        traced = trace_dendrite(study, study.images()[0], [(4, 50, 0), (4, 50, 299)])
        calibrate(study, study.images(), pixel_um=0.1)
        propose_dendrites(study)
        now = study.records(Dendrite)
        assert wrong
        assert not wrong & {one.id for one in now}
        assert traced.id in {one.id for one in now}
        assert lengths(study) == pytest.approx([29.9, 29.9], rel=0.04)
