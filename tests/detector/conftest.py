import pytest

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.simulation.dendrites import simulate_dendrites


@pytest.fixture(scope="session")
def model():
    return load_model(SHIPPED_MODELS / "spines")


@pytest.fixture(scope="session")
def scene():
    return simulate_dendrites(3, shape=(8, 256, 256))
