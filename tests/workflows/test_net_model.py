import numpy as np
import pytest
from scipy.spatial.distance import cdist

from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.pretraining.nets import WORKING_PIXEL_UM, pretrain_nets
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.workflows.points.models import find_model

UNSEEN_SEED = 2_000_000


@pytest.fixture(scope="module")
def model():
    return load_model(find_model("nets"))


@pytest.mark.parametrize("pixel_um", [0.124, 0.6, 2.5])
def test_the_shipped_model_finds_simulated_nets_with_at_most_one_false_alarm(model, pixel_um):
    size = round(140 / pixel_um)
    field = simulate_field(UNSEEN_SEED, [0.2, 0.5, 0.9], size=size, pixel_um=pixel_um)
    found = detect(model, field.pixels[None], pixel_um).zyx
    apart_um = cdist(found[:, 1:], field.centres) * pixel_um
    assert (apart_um < 5).sum(axis=0).tolist() == [1, 1, 1]
    assert (apart_um.min(axis=1) > 5).sum() <= 1


@pytest.mark.parametrize("z_um", [0.5, 2.0])
def test_a_stack_gives_one_point_a_net(model, z_um):
    centres = np.array([[10, 30, 30], [18, 70, 40], [14, 45, 75]])
    grid = np.moveaxis(np.mgrid[0:30:z_um, :100, :100], 0, -1)
    shells = sum(np.exp(-((np.linalg.norm(grid - at, axis=-1) - 8) ** 2) / 2) for at in centres)
    stack = np.random.default_rng(0).poisson(10 + 60 * shells)
    found = detect(model, stack, 1.0, z_um).zyx * (z_um, 1, 1)
    assert len(found) == 3 and cdist(found, centres).min(axis=0).max() < 5


def test_it_finds_nothing_in_bare_neuropil(model):
    field = simulate_field(UNSEEN_SEED, [], size=400, pixel_um=0.6)
    assert not len(detect(model, field.pixels[None], 0.6).scores)


def test_pretraining_saves_a_model_for_nets(tmp_path):
    trained = pretrain_nets(tmp_path / "model", steps=2, fields=4)
    assert load_model(tmp_path / "model").card == trained.card
    assert trained.card.pixel_um == WORKING_PIXEL_UM
