"""What a shipped spine model learns from and is checked on: real planes and simulated stacks."""

import json
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from napari_pnn.detector.conspicuity import share_who_mark
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, track
from napari_pnn.simulation.dendrites import SimulatedDendrites
from napari_pnn.simulation.variety import simulate_any_lab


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


def darkened(image: LabelledImage, seed: int) -> LabelledImage:
    """The image from a microscope with a high black level, and no more noise."""
    rng = np.random.default_rng(seed)
    stack = np.asarray(image.stack, float)
    light = np.clip(stack - np.percentile(stack, rng.uniform(50, 85)), 0, None)
    return replace(image, stack=light ** rng.uniform(1.2, 1.7))


def labelled(simulated: SimulatedDendrites) -> LabelledImage:
    """Spines that can be seen count, barely visible ones may, and invisible ones do not."""
    plain, lost = simulated.visibility >= 1, simulated.visibility < 0.5
    return LabelledImage(
        simulated.stack,
        simulated.pixel_um,
        simulated.z_um,
        positives=simulated.spines[plain],
        doubtful=simulated.spines[~plain & ~lost],
        complete=True,
        is_simulated=True,
    )


def as_most_would_label(image: LabelledImage, working_um: float) -> LabelledImage:
    """The image at the working scale, with only the labels that half of all people would make."""
    image = image.at_working_scale(working_um)
    slabs = torch.from_numpy(np.asarray(image.stack))[:, None]
    yx = torch.tensor(image.positives[:, 1:]).float().expand(len(slabs), -1, -1)
    in_focus = image.positives[:, 0].round().clip(0, len(slabs) - 1).astype(int)
    shares = share_who_mark(slabs, yx).numpy()[in_focus, np.arange(len(in_focus))]
    return replace(image, positives=image.positives[shares >= 0.5])


def simulated_stacks(
    seeds: Sequence[int], working_um: float, progress: Progress
) -> list[LabelledImage]:
    """Stacks from random labs at the working scale, with every spine that is not lost in them."""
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
    image = labelled(simulated).at_working_scale(working_um)
    spines = np.concatenate([image.positives, image.doubtful])
    return replace(image, positives=spines, doubtful=spines[:0])
