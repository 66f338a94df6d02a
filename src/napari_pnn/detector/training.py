"""One training loop, for new models and for fine-tuning."""

import copy
import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from napari_pnn.detector.checkpoints import resume, save_checkpoint
from napari_pnn.detector.crops import Crops, CropSource
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.loss import drift_loss, first_look_loss, loss, shaft_loss, targets_for
from napari_pnn.detector.model import Model, digest
from napari_pnn.detector.networks import Network
from napari_pnn.detector.normalisation import normalise
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.detector.tiling import pick_device
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent

_REPORTS = 100
_CHECKPOINTS = 10
_SMALL_CROP = 48


@dataclass(frozen=True)
class Recipe:
    """The defaults fine-tune a trained model in about a minute on two cores."""

    steps: int = 400
    batch: int = 8
    crop: int = 96
    """The side of a crop in working pixels, a multiple of 8."""
    learning_rate: float = 3e-4
    weight_decay: float = 0.0
    zoom: float = 1.15
    """The most that a crop is enlarged or shrunk."""
    small_fields: bool = False
    """Give every third step many small crops: a field a few µm wide is mostly edge."""
    from_scratch: bool = False
    """Learn the batch norms' statistics too. A few images would only spoil trained ones."""
    background_ratio: float | None = None
    """Background cells drawn anew for each positive one; None takes them all."""
    seed: int = 0


def train(
    model: Model,
    images: Sequence[LabelledImage],
    recipe: Recipe,
    *,
    augment: Callable[[Crops, RandomGenerator], Crops] | None = None,
    device: str | None = None,
    checkpoint: Path | None = None,
    on_loss: Callable[[int, float], None] | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a copy of the model. Its card keeps the old threshold, and loses the old scores.

    A run that is stopped goes on from the `checkpoint` file, if model, labels and recipe are the
    same. `on_loss` is told the step and the mean loss since it was last told.
    """
    images = [image for image in images if math.prod(image.stack.shape)]
    if not any(len(image.positives) for image in images):
        raise InputError("there are no accepted points to learn from")
    where = pick_device(device)
    if where.type == "mps":  # Training has never been run on it.
        where = torch.device("cpu")
    progress(0, "Preparing the images")
    source = CropSource(images, model.card.pixel_um, where)
    network = copy.deepcopy(model.network).train(recipe.from_scratch)
    network.to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, foreach=True
    )
    has_shafts = any(image.shafts is not None for image in images)
    before = network.folded() if network.sees_shafts and not has_shafts else None
    run = _fingerprint(model, images, recipe)
    first = resume(checkpoint, run, network, optimiser) if checkpoint else 0

    losses = []
    for step in range(first, recipe.steps):
        progress(step / recipe.steps, "Training")
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * _pace((step + 0.5) / recipe.steps)
        batch, side = _batch_and_side(recipe, step)
        # Seeding each step lets a resumed run see the crops that it would have seen.
        rng = RandomGenerator(batch, recipe.seed * recipe.steps + step, where)
        crops = source.draw(rng, side, recipe.zoom)
        crops = augment(crops, rng) if augment else crops
        cost = _cost_of_a_batch(network, before, crops, rng, recipe)
        optimiser.zero_grad()
        cost.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        losses.append(cost.detach())
        done = step + 1
        if on_loss and done % math.ceil(recipe.steps / _REPORTS) == 0:
            on_loss(done, torch.stack(losses).mean().item())
            losses.clear()
        if checkpoint and done % math.ceil(recipe.steps / _CHECKPOINTS) == 0:
            save_checkpoint(checkpoint, run, done, network, optimiser)

    network.zero_grad()
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return Model(replace(model.card, digest=digest(network), scores={}), network)


def _batch_and_side(recipe: Recipe, step: int) -> tuple[int, int]:
    if recipe.small_fields and step % 3 == 2:
        return recipe.batch * recipe.crop**2 // _SMALL_CROP**2, _SMALL_CROP
    return recipe.batch, recipe.crop


def _cost_of_a_batch(
    network: Network, before: Network | None, crops: Crops, rng: RandomGenerator, recipe: Recipe
) -> torch.Tensor:
    """With the network as it was `before`, what it says of shafts is held to that."""
    # A crop is normalised a little differently from the whole plane that it was cut from.
    slabs = normalise(crops.slabs) * rng.factor(0.85, 1.2)
    slabs = slabs.contiguous(memory_format=torch.channels_last)
    with torch.autocast(slabs.device.type, torch.bfloat16, enabled=_has_fast_halves(slabs.device)):
        output = network(slabs).float()
    targets = targets_for(crops, network.stride)
    cost = loss(output, targets, rng, recipe.background_ratio)
    if before is not None:
        with torch.no_grad():
            earlier = before(slabs)
        cost = cost + drift_loss(output, earlier)
    elif network.sees_shafts:
        cost = cost + shaft_loss(output, targets, crops)
    if network.first_look is not None:
        cost = cost + first_look_loss(network.first_look(slabs), output)
    return cost


def _has_fast_halves(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _pace(fraction: float) -> float:
    """The learning rate's share of its peak: a short climb, then half a cosine."""
    return min(1, fraction / 0.04) * (1 + math.cos(math.pi * fraction)) / 2


def _fingerprint(model: Model, images: Sequence[LabelledImage], recipe: Recipe) -> str:
    hashed = hashlib.sha256(f"{model.card.digest} {recipe}".encode())
    for image in images:
        hashed.update(f"{image.stack.shape} {image.pixel_um} {image.z_um} {image.weight}".encode())
        for labels in (image.positives, image.negatives, image.doubtful, image.complete):
            hashed.update(np.asarray(labels).tobytes() + b"|")
    return hashed.hexdigest()
