"""Proposing the dendrites of a study's images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_pnn.progress import Progress, silent
from napari_pnn.spines.proposing import propose
from napari_pnn.study.cache import Arrays
from napari_pnn.study.dendrites import Dendrite, Leg
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Origin, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.spines.editing import add_dendrites, as_legs
from napari_pnn.workflows.spines.layout import ready_to_measure


def propose_dendrites(
    study: Study,
    images: Sequence[Image] | None = None,
    *,
    z_um: float | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Propose in `images`, or in all that have no dendrites yet.

    Only untouched proposals are replaced. What a person traced or deleted is not proposed again.
    `z_um` is for stacks whose z step is unknown.
    """
    if images is None:
        images = [image for image in study.images() if not study.records(Dendrite, image)]
    tasks = [
        Task(
            image, [one.path.tolist() for one in study.records(Dendrite, image) if _is_decided(one)]
        )
        for image in ready_to_measure(study, images, z_um)
    ]
    problems: list[str] = []
    count = 0
    for place, found in run_batch(study, Method("Tracing", 1, _find), tasks, problems, progress):
        image = tasks[place].image
        _replace_proposals(study, image, [as_legs(found[name], image) for name in sorted(found)])
        count += len(found)
    done = counted(len(tasks) - len(problems), "image")
    return Outcome(f"Proposed {counted(count, 'dendrite')} in {done}.", problems)


def _find(file: Path, image: Image, inputs: Sequence[list[Leg]]) -> list[Arrays]:
    (known,) = inputs
    paths = propose(read_pixels(file, image), image.voxel_um, list(map(np.array, known)))
    return [{f"{number:06}": path for number, path in enumerate(paths)}]


def _replace_proposals(study: Study, image: Image, found: list[list[Leg]]) -> None:
    with study.history.edit("Propose dendrites", ActionKind.AUTOMATIC) as edit:
        for dendrite in study.records(Dendrite, image):
            if dendrite.legs in found:  # proposed again, so it keeps its number
                found.remove(dendrite.legs)
            elif not _is_decided(dendrite):
                edit.delete(dendrite)
        add_dendrites(study, edit, image, found, Origin.MODEL)


def _is_decided(dendrite: Dendrite) -> bool:
    return dendrite.status != Status.PROPOSED
