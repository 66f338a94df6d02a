"""Proposing the dendrites of a study's images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_pnn.progress import Progress, silent
from napari_pnn.spines.proposing import propose
from napari_pnn.study.cache import Arrays
from napari_pnn.study.dendrites import Dendrite, Leg
from napari_pnn.study.records import Image, Origin, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import for_each_image
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.spines.editing import add_dendrites, as_legs
from napari_pnn.workflows.spines.layout import ready_to_measure

PROPOSE_DENDRITES = "Propose dendrites"
"""The action, as the log names it."""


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
    inputs = [
        (image, [one.path.tolist() for one in study.records(Dendrite, image) if _is_decided(one)])
        for image in ready_to_measure(study, images, z_um)
    ]
    problems: list[str] = []
    count = 0
    for image, found in for_each_image(study, _find, inputs, problems, progress, "Tracing"):
        _replace_proposals(study, image, [as_legs(found[name], image) for name in sorted(found)])
        count += len(found)
    done = counted(len(inputs) - len(problems), "image")
    return Outcome(f"Proposed {counted(count, 'dendrite')} in {done}.", problems)


def _find(file: Path, image: Image, known: list[Leg]) -> Arrays:
    paths = propose(read_pixels(file, image), image.voxel_um, list(map(np.array, known)))
    return {f"{number:06}": path for number, path in enumerate(paths)}


def _replace_proposals(study: Study, image: Image, found: list[list[Leg]]) -> None:
    with study.history.edit(PROPOSE_DENDRITES) as edit:
        for dendrite in study.records(Dendrite, image):
            if dendrite.legs in found:  # proposed again, so it keeps its number
                found.remove(dendrite.legs)
            elif not _is_decided(dendrite):
                edit.delete(dendrite)
        add_dendrites(study, edit, image, found, Origin.MODEL)


def _is_decided(dendrite: Dendrite) -> bool:
    return dendrite.status != Status.PROPOSED
