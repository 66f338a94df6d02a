"""What all contenders share: data, budget, normalisation, merging across planes, and scoring."""

import runpy
from dataclasses import replace

import numpy as np
import torch
from detector_accuracy import SHARED, detect_in_set

from napari_pnn.detector.card import ModelCard
from napari_pnn.detector.crops import CropSource, Kind
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.model import Model, new_model
from napari_pnn.detector.networks import FIRST_CENTRE, Network
from napari_pnn.detector.normalisation import normalise
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.detector.scoring import best_threshold
from napari_pnn.detector.tiling import pick_device
from napari_pnn.detector.training import Recipe, train
from napari_pnn.pretraining.training_data import read_labelled_planes

SETS = SHARED / "data/spines"
PIXEL_UM, BATCH, CROP = 0.2, 8, 64
DEVICE = pick_device()


def planes(part):
    return read_labelled_planes(SETS / f"dendritic2-{part}")


def train_own(architecture, images, steps, unknown_weight=1.0):
    """One of the plugin's networks. Like the baselines, it takes unlabelled for background."""
    recipe = Recipe(
        steps,
        BATCH,
        CROP,
        learning_rate=3e-3,
        from_scratch=True,
        background_ratio=2.0 if architecture.startswith("window") else None,
    )
    images = [replace(image, unknown_weight=unknown_weight) for image in images]
    return train(
        new_model(architecture, architecture, revision=2 if architecture == "unet" else 1),
        images,
        recipe,
    )


def batches(images, steps, side=CROP):
    """Turned and mirrored crops, (batch, 1, side, side), and each one's rows of y, x."""
    source = CropSource(images, PIXEL_UM, DEVICE)
    for step in range(steps):
        crops = source.draw(
            RandomGenerator(BATCH * (CROP // side) ** 2, step, DEVICE), side, zoom=1.15
        )
        yx = crops.points[..., 1:]
        shown = (crops.kinds == Kind.POSITIVE) & ((yx >= 0) & (yx <= side - 1)).all(-1)
        points = [points[kept] for points, kept in zip(yx, shown, strict=True)]
        yield normalise(crops.slabs)[:, 1:2], points


def fit(network, cost_of, images, steps, learning_rate, side=CROP):
    network.to(DEVICE).train()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=steps)
    for crops, points in batches(images, steps, side):
        optimiser.zero_grad()
        cost_of(crops, points).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        schedule.step()
    network.eval()


def convolutions(*widths):
    """Each stage halves the resolution."""
    stages = [
        torch.nn.Sequential(
            torch.nn.LazyConv2d(width, 3, padding=1),
            torch.nn.BatchNorm2d(width),
            torch.nn.LeakyReLU(0.1),
            torch.nn.MaxPool2d(2),
        )
        for width in widths
    ]
    return torch.nn.Sequential(*stages)


class _PointFinder(Network):
    """Lays the points that a function finds in a plane out as the plugin's networks do."""

    stride, pixel_um, merge_um = 1, PIXEL_UM, 0.6

    def __init__(self, find):
        super().__init__()
        self._find = find

    def forward(self, slabs):
        yx, scores = (np.asarray(values, np.float32) for values in self._find(slabs[:, 1:2]))
        output = np.zeros((4, *slabs.shape[2:]), np.float32)
        order = scores.argsort()  # Where two share a cell, the better is written last.
        cells = yx[order].astype(int).clip(0, np.subtract(slabs.shape[2:], 1))
        output[0, *cells.T] = scores[order]
        output[2:, *cells.T] = (yx[order] - cells - FIRST_CENTRE).T
        output = torch.from_numpy(output)
        output[0].logit_(eps=1e-6)
        return output[None]


def as_model(name, find):
    """`find` takes a (1, 1, height, width) plane, and gives rows of y, x and their scores."""
    return Model(ModelCard(name, name, PIXEL_UM, 0.5, ""), _PointFinder(find))


def report(title, model, sets):
    """Print F1 and AP, at the threshold that is best on dendritic2-val."""
    threshold = best_threshold(evaluate(model, planes("val")))
    score = runpy.run_path(str(SHARED / "score_points.py"))["score"]
    for name in sets:
        regions = score(SETS / name, detect_in_set(model, SETS / name), threshold)
        figures = (f"{at}: F1 {of['f1']:.3f} AP {of['ap']:.3f}" for at, of in regions.items())
        print(f"{title}, threshold {threshold:.2f}, {name}", *figures, sep="; ", flush=True)
