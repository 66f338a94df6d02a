"""Sharpen a trained model's first look on crops from anywhere, most of which hold nothing."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops, CropSource
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, digest
from napari_pnn.detector.networks import SIDE_MULTIPLE
from napari_pnn.detector.normalisation import normalise
from napari_pnn.detector.prediction import detect
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.progress import Progress, silent, track
from napari_pnn.spines.proposing import propose

_BATCH, _SIDE, _ZOOM = 8, 96, 1.4
_LEARNING_RATE = 4e-3
_NEAR_A_SHAFT = 0.1
_OVERLOOKING_WEIGHT = 4.0


def sharpen_first_look(
    model: Model,
    images: Sequence[LabelledImage],
    augment: Callable[[Crops, RandomGenerator], Crops],
    steps: int,
    progress: Progress = silent,
) -> Model:
    """The rest of the network stays as it is."""
    network, cpu = copy.deepcopy(model.network), torch.device("cpu")
    assert network.first_look is not None
    first_look = network.first_look.train()
    source = CropSource([_all_labelled(model, each) for each in images], model.card.pixel_um, cpu)
    optimiser = torch.optim.AdamW(first_look.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
    for step in track(range(steps), progress, "Training the first look"):
        rng = RandomGenerator(_BATCH, step, cpu)
        crops = augment(source.draw(rng, _SIDE, _ZOOM), rng)
        wanted = _worth_seeing(crops)
        is_inside = functional.avg_pool2d(crops.inside.float(), SIDE_MULTIPLE)
        weights = is_inside * (1 + (_OVERLOOKING_WEIGHT - 1) * wanted)
        logits = first_look(normalise(crops.slabs))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, wanted, weights).backward()
        optimiser.step()
        schedule.step()
    network.eval().zero_grad()
    return Model(replace(model.card, digest=digest(network)), network)


def _all_labelled(model: Model, image: LabelledImage) -> LabelledImage:
    """Where people left dendrites out, the model's own stand in.

    Spines become doubtful points, on which no crop is centred.
    """
    spines, shafts = image.positives, image.shafts
    if image.shafts_complete is not True:
        found = detect(model, image.stack, image.pixel_um, image.z_um)
        assert found.shafts is not None
        voxel_um = (image.z_um or 1, image.pixel_um, image.pixel_um)
        lines = np.vstack([np.empty((0, 3)), *propose(found.shafts)]) / voxel_um
        spines, shafts = np.vstack([spines, found.zyx]), np.pad(lines, [(0, 0), (0, 1)])
    return replace(image, positives=spines[:0], doubtful=spines, shafts=shafts, complete=True)


def _worth_seeing(crops: Crops) -> Tensor:
    wanted = (functional.max_pool2d(crops.shaft, SIDE_MULTIPLE) > _NEAR_A_SHAFT).float()
    cells = (crops.points[..., 1:] // SIDE_MULTIPLE).long()
    is_shown = ((cells >= 0) & (cells < wanted.shape[-1])).all(-1) & (crops.shares > 0.2)
    item, point = torch.nonzero(is_shown & (crops.points[..., 0].abs() < 1), as_tuple=True)
    wanted[item, 0, cells[item, point, 0], cells[item, point, 1]] = 1
    return wanted
