"""Proposing the dendrites of a study's images, from the shafts that a model sees."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS, read_card
from napari_pnn.detector.detections import ShaftMap
from napari_pnn.progress import Progress, silent
from napari_pnn.spines.proposing import propose
from napari_pnn.spines.tracing import as_nodes
from napari_pnn.study.cache import digest
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Origin, Role, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.points.detection import detect_images
from napari_pnn.workflows.points.models import find_model
from napari_pnn.workflows.spines.editing import add_dendrites, as_legs
from napari_pnn.workflows.spines.layout import ready_to_measure

_METHOD = 1
"""Raise it when the same shafts give other dendrites."""


def propose_dendrites(
    study: Study,
    images: Sequence[Image] | None = None,
    *,
    z_um: float | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Propose in `images`, or in all that have no dendrites or have outdated proposals.

    Only untouched proposals are replaced. What a person traced or deleted is not proposed again.
    `z_um` is for stacks whose z step is unknown.
    """
    chosen = ready_to_measure(study, due_images(study) if images is None else images, z_um)
    return propose_in(study, chosen, progress)


def due_images(study: Study) -> list[Image]:
    """A proposal from before keys were kept stays until its image is detected again."""
    model = read_card(_shaft_model(study)).digest

    def is_due(image: Image) -> bool:
        dendrites, current = study.records(Dendrite, image), ("", _key(image, model))
        return not dendrites or any(_is_untouched(d) and d.key not in current for d in dendrites)

    return [image for image in study.images() if is_due(image)]


def is_left_to_the_model(study: Study, image: Image) -> bool:
    """Where people have settled every dendrite, Detect adds none."""
    dendrites = study.records(Dendrite, image)
    return not dendrites or any(map(_is_untouched, dendrites))


def propose_in(study: Study, images: Sequence[Image], progress: Progress) -> Outcome:
    problems: list[str] = []
    found = detect_images(study, _shaft_model(study), images, Role.PRIMARY, problems, progress)
    counts = [store_proposals(study, image, each.shafts) for image, each in found if each.shafts]
    done = counted(len(counts), "image")
    return Outcome(f"Proposed {counted(sum(counts), 'dendrite')} in {done}.", problems)


def store_proposals(study: Study, image: Image, shafts: ShaftMap) -> int:
    """Replace the image's untouched proposals, and say how many there are now."""
    key = _key(image, read_card(_shaft_model(study)).digest)
    # The detector takes pixels to be square.
    voxel_um = np.array([image.voxel_um[0], image.pixel_um, image.pixel_um])
    shape, present = (image.planes, image.height, image.width), study.records(Dendrite, image)
    known = [one.path * voxel_um for one in present if not _is_untouched(one)]
    found = [as_legs(as_nodes(path, shape, voxel_um), image) for path in propose(shafts, known)]
    count = len(found)
    with study.history.edit("Propose dendrites", ActionKind.AUTOMATIC) as edit:
        for dendrite in filter(_is_untouched, present):
            if dendrite.key == key and dendrite.legs in found:  # It keeps its number.
                found.remove(dendrite.legs)
            else:
                edit.delete(dendrite)
        for dendrite in add_dendrites(study, edit, image, found, Origin.MODEL):
            edit.update(dendrite, key=key)
    return count


def _shaft_model(study: Study) -> Path:
    """The study's own model or, if that sees no shafts, the shipped one."""
    own = find_model(None, study)
    sees_shafts = (own / CARD_FILE).exists() and read_card(own).sees_shafts
    return own if sees_shafts else SHIPPED_MODELS / "spines"


def _key(image: Image, model: str) -> str:
    return digest(_METHOD, image.key, model)


def _is_untouched(dendrite: Dendrite) -> bool:
    return dendrite.status == Status.PROPOSED
