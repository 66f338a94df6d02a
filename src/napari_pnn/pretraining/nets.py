"""Rebuild the shipped models of nets and cells, from simulation alone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, load_model, new_model, save_model
from napari_pnn.detector.scoring import figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.pretraining.augmentation import other_microscopes
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.nets import simulate_cortex, simulate_field
from napari_pnn.simulation.nets_section import Stain, simulate_section

WORKING_PIXEL_UM = 2.0
"""A net is then about eight pixels across, and still a ring."""


@dataclass(frozen=True)
class _Plan:
    steps: int
    fields: int
    threshold: float
    """That of nets is set on real marks, which serve for nothing else."""


_PLANS = {"nets": _Plan(9000, 2000, 0.65), "cells": _Plan(2000, 400, 0.6)}
_RECIPE = Recipe(
    batch=8,
    crop=48,
    learning_rate=3e-3,
    weight_decay=0.05,
    zoom=1.3,
    from_scratch=True,
)
_HELD_OUT_SEEDS = 1_000_000
_CLOSE_UP_EVERY, _CORTEX_EVERY = 10, 8
_CELLS_ARE_PLAINER = 1.4  # than nets must be, as a faint one has no ring to tell it by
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
    model = new_model("unet", {"nets": "Nets 2", "cells": "Cells"}[stain], revision=1)
    if stain == "cells":  # Much of what tells a soma from neuropil is the same in both stains.
        model = Model(model.card, load_model(SHIPPED_MODELS / "nets").network)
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


def simulated_field(seed: int, stain: Stain = "nets") -> LabelledImage:
    """Mostly a section at low magnification, and now and then a close-up that shows the mesh."""
    if stain == "nets" and seed % _CLOSE_UP_EVERY == _CLOSE_UP_EVERY - 1:
        rng = np.random.default_rng(seed)
        pixel_um, side_um = rng.uniform(0.3, 0.8), rng.uniform(25, 120)
        count = int(rng.integers(0, 2 + int(side_um // 35))) + (side_um < 60)
        strengths = rng.random(count).tolist()
        field = simulate_field(seed, strengths, size=round(side_um / pixel_um), pixel_um=pixel_um)
        centres = np.insert(field.centres, 0, 0, axis=1)
        # Nets of other species and regions are up to half as large again.
        pixel_um *= rng.uniform(0.8, 1.5)
        return LabelledImage(field.pixels[None], pixel_um, None, centres, complete=True)
    if stain == "cells" and seed % _CORTEX_EVERY == 0:
        cortex, zoom = (
            simulate_cortex(seed, 0.5, size=256),
            np.random.default_rng(seed).uniform(0.6, 1.3),
        )
        centres = np.insert(cortex.cells, 0, 0, axis=1)
        return LabelledImage(cortex.channels[1:], zoom, None, centres, complete=True, weight=2)
    section = simulate_section(seed, stain)
    visibility = section.visibility / (_CELLS_ARE_PLAINER if stain == "cells" else 1)
    plain, lost = visibility >= _PLAIN, visibility < _LOST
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
