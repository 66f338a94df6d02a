"""Measuring every spine of a study."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from napari_pnn.progress import Progress
from napari_pnn.spines.centrelines import Centreline
from napari_pnn.spines.measures import measure_spines
from napari_pnn.study.cache import Arrays
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_channels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.spines.layout import Census

SATURATED = "saturated in "
"""Starts the name of each channel's column of truth values."""


def measure_places(
    study: Study, censuses: Sequence[Census], problems: list[str], progress: Progress
) -> dict[int, Arrays]:
    """By image id, columns with a row for each of its census's `places`."""
    settings = astuple(study.settings_for(DendriteSettings))
    tasks = [
        Task(c.layout.image, (places, [d.path.tolist() for d in c.layout.dendrites], settings))
        for c in censuses
        if (places := c.places)
    ]
    measured = run_batch(study, Method("Measuring spines", 1, _measure), tasks, problems, progress)
    return {tasks[place].image.id: columns for place, columns in measured}


def _measure(file: Path, image: Image, inputs: Sequence[Any]) -> list[Arrays]:
    ((places, paths, settings),) = inputs
    channels, voxel_um = read_channels(file, image), image.voxel_um
    lines: list[Centreline] = []
    for path in paths:
        lines.append(Centreline(path * voxel_um, lines))
    stacks = list(map(np.asarray, channels.values()))
    found = measure_spines(stacks, image.channel, voxel_um, np.array(places), lines, *settings)
    columns = {
        "head_diameter_um": found.head_diameter_um,
        "shaft_distance_um": found.shaft_distance_um,
        "doubts": found.doubts,
    }
    for number, name in enumerate(channels):
        columns[f"head_to_shaft_{name}"] = found.head_to_shaft[:, number]
        columns[f"head_brightness_{name}"] = found.head_brightness[:, number]
        columns[f"{SATURATED}{name}"] = found.saturated[:, number]
    return [columns]
