"""Rebuild a shipped spine model from labelled planes and simulated stacks."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.model import Model, new_model, save_model
from napari_pnn.detector.scoring import best_threshold, figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.pretraining.training_data import (
    as_most_would_label,
    darkened,
    degraded,
    read_labelled_planes,
    simulated_stacks,
)
from napari_pnn.progress import Progress, part, silent

_DENDRITIC2_CREDIT = (
    'Roboflow "Dendritic2" v2, through github.com/nspiller/SpineDetector; '
    "CC BY 4.0 by its uploader's statement"
)
_HELD_OUT_SEEDS = 1_000_000


@dataclass(frozen=True)
class Plan:
    name: str
    stages: tuple[Recipe, ...]
    simulated: int = 0
    """How many stacks to simulate."""
    simulated_share: float = 0.3
    """The share of crops that come from them."""

    def with_steps(self, steps: int) -> "Plan":
        """The stages keep their proportions."""
        scale = steps / sum(stage.steps for stage in self.stages)
        stages = (replace(each, steps=max(1, round(each.steps * scale))) for each in self.stages)
        return replace(self, stages=tuple(stages))


def default_plan(architecture: str) -> Plan:
    if architecture == "unet":
        recipe = Recipe(
            steps=15_000,
            batch=64,
            crop=128,
            learning_rate=3e-3,
            weight_decay=0.15,
            zoom=1.4,
            other_microscopes=True,
            relabel_spines=True,
            from_scratch=True,
            # Far from any label, most look-alikes are boutons and debris, but not all.
            unknown_weight=0.6,
        )
        # Small fields come last, when the batch norms are fixed: they would skew the statistics.
        finish = replace(
            recipe,
            steps=5000,
            batch=8,
            learning_rate=3e-4,
            weight_decay=0.05,
            small_fields=True,
            from_scratch=False,
        )
        return Plan("Spines 2", (recipe, finish), simulated=1400)
    # As in the paper: real planes only, and all that is unlabelled is background, drawn 2 : 1.
    recipe = Recipe(
        steps=2000,
        batch=12,
        crop=48,
        learning_rate=2e-3,
        weight_decay=1e-3,
        from_scratch=True,
        unknown_weight=1.0,
        background_ratio=2.0,
    )
    return Plan(f"The paper's sliding window ({architecture})", (recipe,))


def pretrain(
    training_folder: Path,
    validation_folder: Path,
    out: Path,
    architecture: str,
    plan: Plan,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> Model:
    """Train, set the threshold on the validation images, and save. A stopped run resumes."""
    model = new_model(architecture, plan.name, plan.stages[0].seed)
    real, held_out = read_labelled_planes(training_folder), read_labelled_planes(validation_folder)
    validation = {"validation": held_out}
    images, data = real, f"{len(real)} planes of {training_folder.resolve().name}"
    if plan.simulated:
        seeds = range(_HELD_OUT_SEEDS, _HELD_OUT_SEEDS + max(plan.simulated // 25, 1))
        stacks = simulated_stacks(
            [*range(plan.simulated), *seeds], model.card.pixel_um, part(progress, 0, 0.1)
        )
        weight = plan.simulated_share / (1 - plan.simulated_share) * len(real) / plan.simulated
        images = real + [replace(stack, weight=weight) for stack in stacks[: plan.simulated]]
        data += f" and {plan.simulated} simulated stacks"
        validation["whole validation"] = [replace(image, complete=True) for image in held_out]
        elsewhere = {
            "noisy validation": [degraded(image, n) for n, image in enumerate(held_out)],
            "dark validation": [darkened(image, n) for n, image in enumerate(held_out)],
            "simulated": stacks[plan.simulated :],
        }
        for name, each in elsewhere.items():
            validation[name] = [as_most_would_label(image, model.card.pixel_um) for image in each]

    checkpoints = [Path(f"{out.resolve()}.checkpoint-{n + 1}") for n in range(len(plan.stages))]
    marks = np.cumsum([0, *(stage.steps for stage in plan.stages)])
    spans = pairwise(0.1 + 0.85 * marks / marks[-1])
    for recipe, checkpoint, span in zip(plan.stages, checkpoints, spans, strict=True):
        training = part(progress, *span)
        model = train(
            model, images, recipe, device=device, checkpoint=checkpoint, progress=training
        )
    progress(0.95, "Choosing the threshold")
    outcomes = {name: evaluate(model, each, device=device) for name, each in validation.items()}
    threshold = best_threshold(*outcomes.values())
    card = replace(
        model.card,
        threshold=threshold,
        data=data,
        credit=_DENDRITIC2_CREDIT if "dendritic2" in data.lower() else "",
        scores={f"{name} F1": round(figures(o, threshold).f1, 3) for name, o in outcomes.items()},
    )
    model = Model(card, model.network)
    save_model(model, out)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    return model
