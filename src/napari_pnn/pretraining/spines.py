"""Rebuild a shipped spine model from labelled images and simulated stacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from napari_pnn.detector.crops import Crops
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, digest, load_model, new_model, save_model
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.detector.scoring import best_threshold, figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.errors import InputError
from napari_pnn.pretraining.augmentation import record, restage
from napari_pnn.pretraining.conspicuity import grain, judge
from napari_pnn.pretraining.first_look import sharpen_first_look
from napari_pnn.pretraining.training_data import (
    read_labelled_planes,
    read_traced_stacks,
    simulated_stack,
    with_shafts_by_brightness,
)
from napari_pnn.progress import Progress, part, silent, track

_CREDITS = {
    "dendritic2": 'Roboflow "Dendritic2" v2, through github.com/nspiller/SpineDetector; '
    "CC BY 4.0 by its uploader's statement",
    "gong": "github.com/Meng-De-Gong/Dendritic-Spine-Analyzer-YOLO11-; MIT",
    "mapmanager": "Robert Cudmore's map rr30a, labelled by Nancy Luo; MIT",
}
_CHANGED = 0.35
"""The share of crops whose haze is cleared."""
_EMPHASIS_PER_NOISE, _MOST_EMPHASIS = 14.0, 2.0


@dataclass(frozen=True)
class Folders:
    """Of labelled images, each as `training_data` reads them."""

    planes: Path
    """Every bump is marked, over the shaft too."""
    validation: Path
    cut_out: Path | None = None
    """Planes that show one dendrite on black."""
    traced: Path | None = None
    """Stacks with traced dendrites, of which only `segment` is learned from."""
    segment: int = 2


@dataclass(frozen=True)
class Plan:
    name: str
    architecture: str
    stages: tuple[Recipe, ...]
    start: Path | None = None
    """A model whose weights are the first ones, as far as they fit."""
    simulated: int = 0
    """How many stacks to simulate."""
    threshold: float | None = None
    """By default, the best on the validation images."""
    first_look: int = 0
    """The steps for which the first look trains on its own, at the end."""

    def with_steps(self, steps: int) -> "Plan":
        """The stages keep their proportions."""
        scale = steps / sum(stage.steps for stage in self.stages)
        stages = (replace(each, steps=max(1, round(each.steps * scale))) for each in self.stages)
        return replace(self, stages=tuple(stages), first_look=round(self.first_look * scale))


def default_plan(architecture: str, start: Path | None = None) -> Plan:
    if architecture != "unet":
        # As in the paper: real planes only, and all that is unlabelled is background, drawn 2 : 1.
        recipe = Recipe(2000, 12, 48, 2e-3, 1e-3, from_scratch=True, background_ratio=2.0)
        return Plan(f"The paper's sliding window ({architecture})", architecture, (recipe,), start)
    # Small fields come when the batch norms are fixed: they would skew the statistics.
    tuning = Recipe(5000, 10, 80, 8e-4, weight_decay=0.05, zoom=1.4, small_fields=True, seed=1)
    stages: tuple[Recipe, ...] = (
        tuning,
        replace(tuning, steps=3600, learning_rate=5e-4, seed=3),
        replace(tuning, steps=1600, learning_rate=3e-4, seed=4),
    )
    if start is None:
        stages = (Recipe(15_000, 64, 128, 3e-3, 0.15, zoom=1.4, from_scratch=True), *stages)
    return Plan(
        "Spines 3", architecture, stages, start, simulated=600, threshold=0.52, first_look=2500
    )


class Labels(IntEnum):
    """What a source's points mark."""

    EVERY_BUMP = 0
    """All that a person saw, over the shaft too."""
    CLEAR_OF_THE_SHAFT = 1
    EVERY_SPINE = 2
    """All that were simulated, whether or not a person would mark them."""


@dataclass(frozen=True)
class Source:
    images: Sequence[LabelledImage]
    labels: Labels
    share: float
    """Of the crops."""
    emphasis: float = 1.0
    """How much more a missed spine costs than a false alarm."""


class Mix:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.images = [
            replace(image, weight=source.share / len(source.images))
            for source in sources
            for image in source.images
        ]
        each = [source for source in sources for _ in source.images]
        self._labels = torch.tensor([source.labels for source in each])
        self._emphasis = torch.tensor([source.emphasis for source in each]).view(-1, 1, 1, 1)

    def augment(self, crops: Crops, rng: RandomGenerator) -> Crops:
        """Where no person has seen a crop as it now looks, judge what they would have marked.

        Noise comes afterwards, so that the count does not depend on it.
        """
        labels = self._labels.to(crops.images.device)[crops.images, None]
        changed = rng.chance(_CHANGED) & (labels != Labels.CLEAR_OF_THE_SHAFT)[..., None, None]
        crops = restage(crops, rng, changed)
        has_depth = ~(crops.missing[:, 0] & crops.missing[:, 2]).view(-1, 1)
        shares, over_shaft = judge(crops.slabs[:, 1:2], crops.points, has_depth)
        is_judged = (labels == Labels.EVERY_SPINE) | changed.view(-1, 1)
        crops = replace(
            crops,
            shares=crops.shares * torch.where(is_judged, shares, 1),
            over_shaft=over_shaft * (labels != Labels.CLEAR_OF_THE_SHAFT),
        )
        crops = record(crops, rng)
        # Noise makes a network unsure, which at one threshold would lower the count.
        emphasis = (1 + _EMPHASIS_PER_NOISE * grain(crops.slabs[:, 1:2])).clamp(max=_MOST_EMPHASIS)
        return replace(crops, emphasis=emphasis * self._emphasis.to(emphasis.device)[crops.images])


def pretrain(
    folders: Folders,
    out: Path,
    plan: Plan,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> Model:
    """Train, score on the validation images, and save. A stopped run resumes."""
    model, validation = _first_model(plan), read_labelled_planes(folders.validation)
    if model.network.sees_shafts:
        sources = _sources(folders, plan.simulated, model.card.pixel_um, part(progress, 0, 0.1))
        mix = Mix(list(sources.values()))
        scouting = Mix([_for_first_look(source) for source in sources.values()])
        images, augment = mix.images, mix.augment
        data = ", ".join(f"{len(each.images)} {name}" for name, each in sources.items())
    else:
        planes = read_labelled_planes(folders.planes)
        images, augment = [replace(image, unknown_weight=1.0) for image in planes], None
        data = f"{len(planes)} planes of {folders.planes.resolve().name}"

    checkpoints = [Path(f"{out.resolve()}.checkpoint-{n + 1}") for n in range(len(plan.stages))]
    marks = np.cumsum([0, *(stage.steps for stage in plan.stages)])
    spans = pairwise(0.1 + 0.75 * marks / marks[-1])
    for recipe, checkpoint, span in zip(plan.stages, checkpoints, spans, strict=True):
        model = train(
            model,
            images,
            recipe,
            augment=augment,
            device=device,
            checkpoint=checkpoint,
            progress=part(progress, *span),
        )
    if plan.first_look:
        model = sharpen_first_look(
            model, scouting.images, scouting.augment, plan.first_look, part(progress, 0.85, 0.95)
        )
    outcomes = evaluate(model, validation, device=device, progress=part(progress, 0.95, 1))
    threshold = plan.threshold or best_threshold(outcomes)
    card = replace(
        model.card,
        threshold=threshold,
        data=data,
        credit=". ".join(credit for name, credit in _CREDITS.items() if name in data.lower()),
        scores={"validation F1": round(figures(outcomes, threshold).f1, 3)},
    )
    model = Model(card, model.network)
    save_model(model, out)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    return model


def _for_first_look(source: Source) -> Source:
    """It is stacks that are mostly empty, so they get most of the crops."""
    has_stacks = any(image.stack.shape[0] > 1 for image in source.images)
    return source if has_stacks else replace(source, share=source.share / 7)


def _first_model(plan: Plan) -> Model:
    model = new_model(plan.architecture, plan.name)
    if plan.start is None:
        return model
    start, weights = load_model(plan.start), model.network.state_dict()
    if start.card.architecture != plan.architecture or start.network.state_dict().keys() - weights:
        raise InputError(f"{plan.start}: its weights do not fit the latest {plan.architecture}")
    for name, old in start.network.state_dict().items():
        if old.shape != weights[name].shape:
            weights[name][: len(old)] = 0  # The old outputs begin by ignoring the new features.
        weights[name][*map(slice, old.shape)] = old
    return Model(replace(model.card, digest=digest(model.network)), model.network)


def _sources(
    folders: Folders, simulated: int, working_um: float, progress: Progress
) -> dict[str, Source]:
    """Each by the words that the card has for it."""

    def planes(folder: Path, *, is_cut_out: bool) -> list[LabelledImage]:
        return [
            with_shafts_by_brightness(image.at_working_scale(working_um), is_cut_out=is_cut_out)
            for image in read_labelled_planes(folder, own_scales=True)
        ]

    # Far from any label, most look-alikes are boutons and debris, but not all.
    dense = [replace(each, unknown_weight=0.6) for each in planes(folders.planes, is_cut_out=False)]
    sources = {f"planes of {folders.planes.resolve().name}": Source(dense, Labels.EVERY_BUMP, 0.43)}
    if folders.cut_out:
        alone = [replace(each, complete=True) for each in planes(folders.cut_out, is_cut_out=True)]
        name = f"planes of {folders.cut_out.resolve().name}"
        sources[name] = Source(alone, Labels.CLEAR_OF_THE_SHAFT, 0.07)
    if folders.traced:
        stacks = read_traced_stacks(folders.traced, folders.segment)
        name = f"stacks of {folders.traced.resolve().name} (segment {folders.segment})"
        # Following spines over days, its labeller marked many that one day hardly shows.
        sources[name] = Source(stacks, Labels.CLEAR_OF_THE_SHAFT, 0.17, emphasis=2.4)
    seeds = track(range(simulated), progress, "Simulating")
    stacks = [simulated_stack(seed, working_um) for seed in seeds]
    return sources | {"simulated stacks": Source(stacks, Labels.EVERY_SPINE, 0.33)}
