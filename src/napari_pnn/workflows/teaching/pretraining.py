"""Rebuild a shipped spine model from labelled planes and simulated stacks."""

import json
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model, new_model, save_model
from napari_pnn.detector.scoring import best_threshold, figures
from napari_pnn.detector.training import Recipe, train
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.dendrites import SimulatedDendrites
from napari_pnn.simulation.variety import simulate_any_lab

_DENDRITIC2_CREDIT = (
    'Roboflow "Dendritic2" v2, through github.com/nspiller/SpineDetector; '
    "CC BY 4.0 by its uploader's statement"
)
_HELD_OUT_SEEDS = 1_000_000


@dataclass(frozen=True)
class Plan:
    name: str
    recipe: Recipe
    simulated: int = 0
    """How many stacks to simulate."""
    simulated_share: float = 0.3
    """The share of crops that come from them."""


def default_plan(architecture: str) -> Plan:
    if architecture == "unet":
        recipe = Recipe(
            steps=22_000,
            batch=64,
            crop=128,
            learning_rate=3e-3,
            weight_decay=0.15,
            zoom=1.4,
            other_microscopes=True,
            from_scratch=True,
            # Far from any label, most look-alikes are boutons and debris, but not all.
            unknown_weight=0.6,
        )
        return Plan("Spines", recipe, simulated=1600)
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
    return Plan(f"The paper's sliding window ({architecture})", recipe)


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
    model = new_model(architecture, plan.name, plan.recipe.seed)
    real, held_out = read_labelled_planes(training_folder), read_labelled_planes(validation_folder)
    validation = {"validation": held_out}
    images, data = real, f"{len(real)} planes of {training_folder.resolve().name}"
    if plan.simulated:
        seeds = range(_HELD_OUT_SEEDS, _HELD_OUT_SEEDS + max(plan.simulated // 25, 1))
        stacks = _simulate(
            [*range(plan.simulated), *seeds], model.card.pixel_um, part(progress, 0, 0.1)
        )
        weight = plan.simulated_share / (1 - plan.simulated_share) * len(real) / plan.simulated
        images = real + [replace(stack, weight=weight) for stack in stacks[: plan.simulated]]
        data += f" and {plan.simulated} simulated stacks"
        validation["whole validation"] = [replace(image, complete=True) for image in held_out]
        validation["noisy validation"] = [degraded(image, n) for n, image in enumerate(held_out)]
        validation["simulated"] = stacks[plan.simulated :]

    checkpoint = out.resolve().with_name(f"{out.resolve().name}.checkpoint")
    training = part(progress, 0.1, 0.95)
    model = train(
        model, images, plan.recipe, device=device, checkpoint=checkpoint, progress=training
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
    checkpoint.unlink(missing_ok=True)
    return model


def read_labelled_planes(folder: Path) -> list[LabelledImage]:
    """Read `images/`, `points.csv` (image, y, x) and `scoring.json` (pixel_um, near_um).

    Labels count as complete within `near_um` of any of them: whole dendrites may be left out.
    """
    try:
        rules = json.loads((folder / "scoring.json").read_text())
        pixel_um, near_um = float(rules["pixel_um"]), float(rules["near_um"])
        reach = round(near_um / pixel_um)
        table = pd.read_csv(folder / "points.csv", dtype={"image": str, "y": float, "x": float})
        table = table[["image", "y", "x"]].dropna().assign(z=0.0)
    except (OSError, ValueError, KeyError, TypeError, ArithmeticError) as error:
        raise InputError(f"{folder}: not a folder of labelled planes ({error})") from error
    if table.empty:
        raise InputError(f"{folder / 'points.csv'}: holds no points")
    images = []
    for name, rows in table.groupby("image"):
        path = folder / "images" / str(name)
        plane = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) if path.is_file() else None
        if plane is None:
            raise InputError(f"{path}: missing, or not an image")
        points, near = rows[["z", "y", "x"]].to_numpy(), np.zeros(plane.shape, np.uint8)
        for _, y, x in points:
            cv2.circle(near, (round(x), round(y)), reach, 1, cv2.FILLED)
        images.append(LabelledImage(plane[None], pixel_um, None, points, complete=near > 0))
    return images


def degraded(image: LabelledImage, seed: int) -> LabelledImage:
    """The image from a dimmer microscope, with another response and a misjudged pixel size."""
    rng = np.random.default_rng(seed)
    stack = np.asarray(image.stack, float)
    dark, bright = np.percentile(stack, [5, 99.9])
    light = np.clip((stack - dark) / (bright - dark or 1), 0, None) ** rng.uniform(0.8, 1.4)
    counts = rng.poisson((light + rng.uniform(0.01, 0.1)) * rng.uniform(5, 40))
    return replace(image, stack=counts, pixel_um=image.pixel_um * rng.uniform(0.85, 1.18))


def labelled(simulated: SimulatedDendrites) -> LabelledImage:
    """Label what a person would: plain spines count, faint ones may, invisible ones do not."""
    plain, lost = simulated.visibility >= 1, simulated.visibility < 0.5
    return LabelledImage(
        simulated.stack,
        simulated.pixel_um,
        simulated.z_um,
        positives=simulated.spines[plain],
        doubtful=simulated.spines[~plain & ~lost],
        complete=True,
    )


def _simulate(seeds: Sequence[int], working_um: float, progress: Progress) -> list[LabelledImage]:
    # Processes, as simulating holds the interpreter's lock for much of its time.
    pool = ProcessPoolExecutor(
        mp_context=multiprocessing.get_context("spawn"),
        initializer=cv2.setNumThreads,
        initargs=(1,),
    )
    try:
        stacks = pool.map(partial(_simulate_one, working_um=working_um), seeds, chunksize=8)
        return [next(stacks) for _ in track(seeds, progress, "Simulating")]
    finally:
        pool.shutdown(cancel_futures=True)


def _simulate_one(seed: int, working_um: float) -> LabelledImage:
    simulated = simulate_any_lab(seed, confocal=seed % 5 < 2, spiny=seed % 11 != 10)
    return labelled(simulated).at_working_scale(working_um)
