"""Rebuild the shipped net model, from simulation alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, new_model, save_model
from napari_pnn.detector.scoring import best_threshold, figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.simulation.nets_section import simulate_section

WORKING_PIXEL_UM = 2.0
"""A net is then about eight pixels across, and still a ring."""

STEPS, FIELDS = 4000, 1500
_RECIPE = Recipe(
    batch=8,
    crop=48,
    learning_rate=3e-3,
    weight_decay=0.05,
    zoom=1.3,
    other_microscopes=True,
    from_scratch=True,
)
_HELD_OUT_SEEDS = 1_000_000
_CLOSE_UP_EVERY = 25
_CLOSE_UP_UM = 110
_PLAIN, _LOST = 1.0, 0.55


def pretrain_nets(
    out: Path, *, steps: int = STEPS, fields: int = FIELDS, progress: Progress = silent
) -> Model:
    """Train on simulated fields, set the threshold on others, and save."""
    model = new_model("unet", "Nets", revision=1)
    # The architecture is made for targets of a spine's size, so nets are shown to it as that small.
    shrink = model.card.pixel_um / WORKING_PIXEL_UM
    seeds = [*range(fields), *range(_HELD_OUT_SEEDS, _HELD_OUT_SEEDS + max(fields // 10, 1))]
    images = [
        _shrunk(simulated_field(seed), shrink).at_working_scale(model.card.pixel_um)
        for seed in track(seeds, part(progress, 0, 0.1), "Simulating")
    ]
    recipe = replace(_RECIPE, steps=steps)
    model = train(model, images[:fields], recipe, progress=part(progress, 0.1, 0.97))
    outcomes = evaluate(model, images[fields:], progress=part(progress, 0.97, 1))
    threshold = best_threshold(outcomes)
    card = replace(
        model.card,
        pixel_um=WORKING_PIXEL_UM,
        threshold=threshold,
        data=f"{fields} simulated fields and no real net; on real images, judged only by eye",
        scores={"simulated F1": round(figures(outcomes, threshold).f1, 3)},
    )
    model = Model(card, model.network)
    save_model(model, out)
    return model


def simulated_field(seed: int) -> LabelledImage:
    """Mostly a section at low magnification, and now and then a close-up that shows the mesh."""
    if seed % _CLOSE_UP_EVERY == _CLOSE_UP_EVERY - 1:
        rng = np.random.default_rng(seed)
        pixel_um, strengths = 0.1 * 8 ** rng.random(), rng.random(rng.integers(0, 5)).tolist()
        size = round(_CLOSE_UP_UM / pixel_um)
        field = simulate_field(seed, strengths, size=size, pixel_um=pixel_um)
        centres = np.insert(field.centres, 0, 0, axis=1)
        return LabelledImage(field.pixels[None], pixel_um, None, centres, complete=True, weight=2)
    section = simulate_section(seed)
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
