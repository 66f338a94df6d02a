import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from napari_pnn import make_demo
from tests.builders import blank_study

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data and peers, which are kept beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def demo_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    make_demo(folder)
    return folder


@pytest.fixture
def demo(demo_original, tmp_path):
    """A copy of the demo that a test may change."""
    return Path(shutil.copytree(demo_original, tmp_path / "demo"))


@pytest.fixture
def spines(tmp_path):
    """A study of two blank stacks, `a` and `b`: 8 × 100 × 100 voxels of 1 × 0.1 × 0.1 µm."""
    with blank_study(tmp_path) as study:
        yield study
