import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch

from napari_pnn.detector.card import SHIPPED_MODELS, read_card
from napari_pnn.detector.model import first_layer_filters, load_model, new_model, save_model
from napari_pnn.detector.prediction import detect
from napari_pnn.errors import InputError

RELEASED = Path(__file__).parent / "released"
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(SHIPPED_MODELS / "spines", tmp_path / "model"))


@pytest.mark.parametrize("name", ["spines", "window3"])
def test_shipped_models_are_small_and_credit_their_data(name):
    assert sum(path.stat().st_size for path in (SHIPPED_MODELS / name).iterdir()) < 5e6
    assert "CC BY 4.0" in load_model(SHIPPED_MODELS / name).card.credit


def test_cards_and_scoring_do_not_import_torch():
    modules = "napari_pnn.detector.card, napari_pnn.detector.scoring"
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize("architecture", ["unet", "window3", "window7"])
def test_a_model_saved_over_another_comes_back_the_same(architecture, folder):
    model = new_model(architecture, "Lab’s own", seed=4)
    save_model(model, folder)
    loaded, image = load_model(folder), torch.rand(1, 3, 16, 16)
    assert loaded.card == model.card
    assert torch.equal(loaded.network(image), model.network(image))
    assert list(folder.parent.iterdir()) == [folder]


def test_a_format_1_card_means_the_first_revision(folder):
    model = new_model("unet", "Taught 1", revision=1)
    save_model(model, folder)
    fields = json.loads((folder / "card.json").read_text()) | {"format": 1}
    del fields["revision"]
    (folder / "card.json").write_text(json.dumps(fields))
    assert load_model(folder).card == model.card


def test_a_failed_save_leaves_the_old_model(folder, model, monkeypatch):
    rename = Path.rename

    def fail_at_the_last_step(path, target):
        if path.name == "new":
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_at_the_last_step)
    with pytest.raises(InputError, match="No space"):
        save_model(new_model("window3", "other"), folder)
    assert load_model(folder).card == model.card


def test_saving_never_replaces_other_files(tmp_path, model):
    (tmp_path / "thesis.txt").write_text("only copy")
    with pytest.raises(InputError, match="other files"):
        save_model(model, tmp_path)
    assert (tmp_path / "thesis.txt").read_text() == "only copy"


@pytest.mark.parametrize(
    "change",
    [
        {"format": 99},
        {"threshold": 1.5},
        {"threshold": "high"},
        {"pixel_um": float("nan")},
        {"name": None},
        {"scores": [1]},
        {"architecture": "window3"},
        {"architecture": "transformer"},
        {"revision": 1},
        {"revision": 9},
        {"revision": 0},
        {"revision": "latest"},
        {"digest": "0" * 12},
    ],
)
def test_a_wrong_card_is_refused_by_name(folder, change):
    card = folder / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(InputError, match=folder.name):
        load_model(folder)


@pytest.mark.parametrize("name", ["card.json", "weights.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"\xff\xfe\x80\x04"])
def test_a_damaged_file_is_refused_by_name(folder, name, content):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_model(folder)


def test_the_digest_follows_the_weights_and_not_the_card(folder, model):
    save_model(replace(model, card=replace(model.card, threshold=0.9)), folder)
    assert read_card(folder).digest == model.card.digest
    assert new_model("unet", "a", 1).card.digest == new_model("unet", "b", 1).card.digest
    assert new_model("unet", "a", 1).card.digest != new_model("unet", "a", 2).card.digest


def test_first_layer_filters_are_the_papers_32_of_5_by_5():
    assert first_layer_filters(new_model("window3", "")).shape == (32, 1, 5, 5)


@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)
def test_a_released_model_finds_what_it_found(folder):
    stack = tifffile.imread(FORMAT_1 / "simulated-dendrites/wild type/007/day0.tif")
    found = detect(load_model(folder), stack, 0.1, 0.5)
    then = np.loadtxt(folder / "found.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(np.column_stack([found.zyx, found.scores]), then, atol=1e-3)
