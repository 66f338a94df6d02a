"""Rebuild the shipped models of nets and cells, from simulation alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, new_model, save_model
from napari_pnn.detector.scoring import figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.pretraining.augmentation import other_microscopes
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.simulation.nets_section import Stain, simulate_section

WORKING_PIXEL_UM = 2.0
"""A net is then about eight pixels across, and still a ring."""


@dataclass(frozen=True)
class _Plan:
    steps: int
    fields: int
    threshold: float
    """That of nets is the best on real marks, which serve for nothing else."""
    finishing_share: float = 0.0
    """Of the steps, added at a low rate on fields rich in bare neuropil and cut-off nets."""


_PLANS = {"nets": _Plan(9000, 2000, 0.62, 0.2), "cells": _Plan(1500, 400, 0.5)}
_FINISHING_RATE = 5e-4
_RECIPE = Recipe(
    batch=8,
    crop=48,
    learning_rate=3e-3,
    weight_decay=0.05,
    zoom=1.3,
    from_scratch=True,
)
_HELD_OUT_SEEDS, _AWKWARD_SEEDS = 1_000_000, 1_500_000
_CLOSE_UP_EVERY = 10
_PLAIN, _LOST = 1.0, 0.5


def pretrain_nets(
    out: Path,
    stain: Stain = "nets",
    *,
    steps: int | None = None,
    fields: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train on simulated fields, score on others, and save. A stopped run resumes."""
    plan = _PLANS[stain]
    steps, fields = steps or plan.steps, fields or plan.fields
    model = new_model("unet", stain.capitalize(), revision=1)
    # The architecture is made for targets of a spine's size, so nets are shown to it as that small.
    shrink = model.card.pixel_um / WORKING_PIXEL_UM
    seeds = [*range(fields), *range(_HELD_OUT_SEEDS, _HELD_OUT_SEEDS + max(fields // 10, 1))]
    images = [
        _shrunk(simulated_field(seed, stain), shrink).at_working_scale(model.card.pixel_um)
        for seed in track(seeds, part(progress, 0, 0.15), "Simulating")
    ]
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    model = train(
        model,
        images[:fields],
        replace(_RECIPE, steps=steps),
        augment=other_microscopes,
        checkpoint=checkpoint,
        progress=part(progress, 0.15, 0.97),
    )
    if plan.finishing_share:
        model = _finish(model, images[: max(fields // 4, 1)], round(plan.finishing_share * steps))
    outcomes = evaluate(model, images[fields:], progress=part(progress, 0.97, 1))
    card = replace(
        model.card,
        pixel_um=WORKING_PIXEL_UM,
        threshold=plan.threshold,
        data=f"{fields} simulated fields and no real image",
        scores={"simulated F1": round(figures(outcomes, plan.threshold).f1, 3)},
    )
    model = Model(card, model.network)
    save_model(model, out)
    checkpoint.unlink(missing_ok=True)
    return model


def _finish(model: Model, images: Sequence[LabelledImage], steps: int) -> Model:
    shrink = model.card.pixel_um / WORKING_PIXEL_UM
    more = (_shrunk(_awkward_field(seed), shrink) for seed in range(len(images) * 2 // 5))
    recipe = replace(_RECIPE, steps=steps, learning_rate=_FINISHING_RATE, seed=1)
    return train(model, [*images, *more], recipe, augment=other_microscopes)


def _awkward_field(seed: int) -> LabelledImage:
    """Bare neuropil, or a small window that the edge of a net reaches into, on a dark ground."""
    rng = np.random.default_rng([seed, 4])
    if seed % 2:
        bare = simulate_field(_AWKWARD_SEEDS + seed, [], size=220, pixel_um=0.8).pixels
        return LabelledImage(bare[None], 0.8, None, np.empty((0, 3)), complete=True)
    field = simulate_field(_AWKWARD_SEEDS + seed, [rng.random()], size=400, pixel_um=0.5)
    side = int(rng.integers(50, 130))
    at = np.array([rng.uniform(0, side), rng.uniform(0, 12)])
    top, left = np.clip(field.centres[0] - at, 0, 400 - side).astype(int)
    window = field.pixels[top : top + side, left : left + side].astype(np.float32)
    window = np.maximum(window - np.median(window), 0) ** rng.uniform(1, 1.5)
    centre = np.insert(field.centres - (top, left), 0, 0, axis=1)
    return LabelledImage(window[None], rng.uniform(0.4, 0.7), None, centre, complete=True)


def simulated_field(seed: int, stain: Stain = "nets") -> LabelledImage:
    """Mostly a section at low magnification, and now and then a close-up that shows the mesh."""
    if stain == "nets" and seed % _CLOSE_UP_EVERY == _CLOSE_UP_EVERY - 1:
        rng = np.random.default_rng(seed)
        pixel_um, side_um = rng.uniform(0.3, 0.8), rng.uniform(25, 120)
        strengths = rng.random(rng.integers(0, 2 + side_um // 35) + (side_um < 60)).tolist()
        field = simulate_field(seed, strengths, size=round(side_um / pixel_um), pixel_um=pixel_um)
        centres = np.insert(field.centres, 0, 0, axis=1)
        # Nets of other species and regions are up to half as large again.
        pixel_um *= rng.uniform(0.8, 1.5)
        return LabelledImage(field.pixels[None], pixel_um, None, centres, complete=True)
    section = simulate_section(seed, stain)
    plain, lost = section.visibility >= _PLAIN, section.visibility < _LOST
    return LabelledImage(
        section.stack,
        section.pixel_um,
        section.z_um,
        positives=section.centres[plain],
        doubtful=section.centres[~plain & ~lost],
        complete=True,
    )


def _shrunk(image: LabelledImage, factor: float) -> LabelledImage:
    return replace(image, pixel_um=image.pixel_um * factor, z_um=image.z_um and image.z_um * factor)
