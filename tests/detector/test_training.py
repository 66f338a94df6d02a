import argparse
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.cli import pretrain
from napari_pnn.detector.crops import CropSource
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.loss import targets_for
from napari_pnn.detector.model import digest, load_model, new_model
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.detector.scoring import figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.errors import InputError
from napari_pnn.pretraining.augmentation import other_microscopes
from napari_pnn.pretraining.training_data import labelled
from napari_pnn.progress import silent
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.tissue import Tissue

CPU = torch.device("cpu")
RELEASED = Path(__file__).parent / "released"
MIDDLE = np.array([[0, 15.5, 15.5]])
QUICK = Recipe(steps=10, batch=2, crop=32, from_scratch=True)


def spots(centres, shape=(3, 90, 70)):
    """Gaussian spots that show only in their own plane."""
    z, y, x = np.indices(shape)
    return sum((z == c) * np.exp(-((y - b) ** 2 + (x - a) ** 2) / 8) for c, b, a in centres)


@given(seed=st.integers(0, 10**6), pixel_um=st.sampled_from([0.13, 0.2, 0.3]))
def test_labels_follow_the_pixels_through_any_crop(seed, pixel_um):
    centre = np.array([[0, 41.3, 36.6]])
    image = LabelledImage(spots(centre), pixel_um, 1.0, centre, complete=True)
    crops = CropSource([image], 0.2, CPU).draw(RandomGenerator(8, seed, CPU), 48, zoom=1.4)
    for slabs, inside, (point, *_) in zip(crops.slabs, crops.inside, crops.points, strict=True):
        if abs(point[0]) <= 1 and 10 < point[1:].min() < point[1:].max() < 37:
            light = (slabs[1 + int(point[0])] * inside[0]).double()
            seen = (torch.nonzero(light > -1) * light.view(-1, 1)).sum(0) / light.sum()
            assert (seen - point[1:]).abs().max() < 0.1


@pytest.mark.parametrize(
    ("is_there", "labels", "score", "weight"),
    [
        (True, {"positives": MIDDLE}, 1, 1),
        (True, {"negatives": MIDDLE}, 0, 3),
        (True, {}, 0, 0),
        (True, {"complete": True}, 0, 1),
        (True, {"complete": np.pad(np.ones((16, 16), bool), 8)}, 0, 1),
        (True, {"complete": np.pad(np.zeros((16, 16), bool), 8, constant_values=True)}, 0, 0),
        (True, {"complete": True, "doubtful": MIDDLE}, 0, 0),
        (False, {}, 0, 1),
    ],
)
def test_an_unlabelled_spot_is_unknown_unless_labels_are_complete(is_there, labels, score, weight):
    stack = spots([(0, 3, 3), *MIDDLE[: int(is_there)]], (1, 32, 32))
    image = LabelledImage(stack, 0.2, None, **{"positives": np.empty((0, 3))} | labels)
    # A crop that is much larger than the image is centred on it.
    crops = CropSource([image], 0.2, CPU).draw(RandomGenerator(1, 0, CPU), 64, zoom=1)
    targets = targets_for(crops, 1)
    assert (targets.scores[0, 0, 31, 31], targets.score_weights[0, 0, 31, 31]) == (score, weight)


def test_missing_neighbours_are_exact_copies_as_in_prediction(scene):
    plane = LabelledImage(scene.stack[4:5], 0.1, None, np.array([[0.0, 99, 99]]))
    rng = RandomGenerator(32, 0, CPU)
    crops = other_microscopes(CropSource([plane], 0.2, CPU).draw(rng, 32, 1.4), rng)
    copies = (crops.slabs[:, 0] == crops.slabs[:, 1]).flatten(1).all(1)
    assert copies[crops.missing[:, 0].flatten()].all()
    assert 16 < copies.sum() < 32


@pytest.mark.parametrize("architecture", ["unet", "window3", "window7"])
def test_a_new_model_learns_to_find_spines_that_it_has_not_seen(architecture, scene):
    recipe = Recipe(steps=70, batch=6, crop=32, learning_rate=5e-3, from_scratch=True)
    if architecture != "unet":
        recipe = replace(recipe, background_ratio=10)
    unseen, losses = labelled(simulate_dendrites(8, shape=(6, 256, 256))), []
    start = new_model(architecture, "")
    model = train(start, [labelled(scene)], recipe, on_loss=lambda _, loss: losses.append(loss))
    before, after = (figures(evaluate(each, [unseen]), 0.5).ap for each in (start, model))
    assert after > before + 0.3
    assert np.mean(losses[-10:]) < np.mean(losses[:10])


def test_fine_tuning_learns_a_labs_own_rule_and_leaves_the_original(model):
    def only_large_heads(seed):
        scene = simulate_dendrites(seed, shape=(6, 256, 256), tissue=Tissue(dendrites=4))
        large, small = scene.head_diameters_um > 0.7, scene.head_diameters_um < 0.55
        return LabelledImage(
            scene.stack, scene.pixel_um, scene.z_um, scene.spines[large], scene.spines[small]
        )

    def recall(model, points):
        return figures(evaluate(model, [replace(unseen, positives=points)]), 0.4).recall

    unseen = only_large_heads(2)
    taught = train(model, [only_large_heads(1)], Recipe(steps=50, batch=4, crop=48))
    assert recall(taught, unseen.negatives) < recall(model, unseen.negatives) / 2
    assert recall(taught, unseen.positives) > 0.7
    assert digest(model.network) == model.card.digest != taught.card.digest


def test_a_stopped_run_resumes_to_the_same_weights(scene, tmp_path):
    start, images, checkpoint = new_model("unet", ""), [labelled(scene)], tmp_path / "checkpoint"

    def stop(fraction, message):
        if fraction > 0.55:
            raise KeyboardInterrupt

    def steps_taken(recipe):
        steps = []
        model = train(
            start, images, recipe, checkpoint=checkpoint, on_loss=lambda n, _: steps.append(n)
        )
        return model.card.digest, steps

    with pytest.raises(KeyboardInterrupt):
        train(start, images, QUICK, checkpoint=checkpoint, progress=stop, device="cpu")
    assert steps_taken(QUICK) == (train(start, images, QUICK).card.digest, [7, 8, 9, 10])
    assert steps_taken(replace(QUICK, seed=1))[1][0] == 1


def test_training_needs_a_positive(model, scene):
    with pytest.raises(InputError, match="no accepted points"):
        train(model, [replace(labelled(scene), positives=np.empty((0, 3)))], Recipe())


def run_pretrain(*arguments):
    parser = argparse.ArgumentParser()
    pretrain.register(parser.add_subparsers())
    args = parser.parse_args(["pretrain", *map(str, arguments)])
    return args.run(args, silent)


def traced_stack(scene, folder):
    """All spines are given to the first dendrite."""
    (folder / "images").mkdir(parents=True)
    cv2.imwritemulti(str(folder / "images/a.tif"), list(scene.stack))
    rules = {"pixel_um": scene.pixel_um, "z_um": scene.z_um, "near_um": 3}
    (folder / "scoring.json").write_text(json.dumps(rules))
    for name, parts in {"points": [scene.spines], "dendrites": scene.centrelines}.items():
        tables = (
            pd.DataFrame(p, columns=list("zyx")).assign(segment=n) for n, p in enumerate(parts)
        )
        pd.concat(tables).assign(image="a.tif").to_csv(folder / f"{name}.csv")
    return folder


def test_pretrain_builds_a_model_from_a_folder_and_simulation(scene, tmp_path):
    data, out = tmp_path / "planes", tmp_path / "model"
    (data / "images").mkdir(parents=True)
    cv2.imwrite(str(data / "images/a.png"), scene.stack.max(0))
    pd.DataFrame(scene.spines, columns=list("zyx")).assign(image="a.png").to_csv(
        data / "points.csv"
    )
    with pytest.raises(InputError, match=r"scoring\.json"):
        run_pretrain(data, data, "--out", out)
    (data / "scoring.json").write_text(json.dumps({"pixel_um": 0.1, "near_um": 3}))
    traced = traced_stack(scene, tmp_path / "stacks")
    sources = "--cut-out", data, "--traced", traced, "--segment", 0, "--simulated", 2
    run_pretrain(data, data, "--out", out, "--steps", 8, "--start", RELEASED / "spines-2", *sources)
    assert load_model(out).network.sees_shafts
    assert load_model(out).card.scores["validation F1"] > 0.2  # It goes on from what it knew.
    assert load_model(out).card.data.endswith("1 stacks of stacks (segment 0), 2 simulated stacks")
    assert sorted(tmp_path.iterdir()) == [out, data, traced]
