"""Counting blind: the images in a secret order, with nothing that tells where they came from."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import replace

from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import some_of

_MOST_DRAWS = 64


def set_counting_blind(study: Study, is_blind: bool, on_screen: Image | None = None) -> None:
    """Logged, and out of undo's reach, so that no slip of the hand unblinds.

    The new order does not start with the image `on_screen`, whose name the user has just read.
    """
    action = "Start counting blind" if is_blind else "Stop counting blind"
    with study.history.edit(action, ActionKind.SETUP, undoable=False) as edit:
        edit.set(counting_blind=is_blind)
        if is_blind:
            edit.set(blind_order=_draw_order(study.images(), on_screen))


def first_to_do(images: Sequence[Image]) -> Image | None:
    return next((image for image in images if not image.complete), next(iter(images), None))


def stand_ins(study: Study) -> list[Image]:
    """The images, shuffled and renamed. Each keeps its id and path, so edits reach the real one."""
    images = _shuffled(study.images(), study.settings.blind_order)
    return [
        replace(image, name=f"Image {number}", animal="", group="", extras={})
        for number, image in enumerate(images, start=1)
    ]


def without_names(message: str, study: Study) -> str:
    """The message with stand-ins for the images that it names."""
    message = message.replace(str(study.folder), "the study")
    folder, codes = study.image_folder, {image.id: image.name for image in stand_ins(study)}
    images = sorted(study.images(), key=lambda image: len(image.name), reverse=True)
    if str(folder) in message:
        # It comes from reading a file, and may quote anything in that file or beside it.
        named = [codes[image.id] for image in images if str(folder / image.path) in message]
        return f"{some_of(named) or 'An image'}: the file is missing, changed or unreadable."
    for image in images:
        message = message.replace(image.name, codes[image.id])
    return message


def _draw_order(images: Sequence[Image], on_screen: Image | None) -> int:
    """Another day of the same site would be recognised too."""
    site = on_screen and on_screen.site
    for _ in range(_MOST_DRAWS):  # it may be the only image that is left to do
        order = secrets.randbits(64)
        first = first_to_do(_shuffled(images, order))
        if not (
            first and on_screen and (first.id == on_screen.id or (site and first.site == site))
        ):
            break
    return order


def _shuffled(images: Sequence[Image], order: int) -> list[Image]:
    shuffled = sorted(images, key=lambda image: image.id)
    random.Random(order).shuffle(shuffled)
    return shuffled
