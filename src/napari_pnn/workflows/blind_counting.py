"""Counting blind: the images in a secret order, with nothing that tells where they came from."""

import random
import secrets
from dataclasses import replace
from pathlib import PurePosixPath

from napari_pnn.study.records import Image
from napari_pnn.study.store import Study


def set_counting_blind(study: Study, is_blind: bool) -> None:
    """Logged, and out of undo's reach, so that no slip of the hand unblinds."""
    action = "Start counting blind" if is_blind else "Stop counting blind"
    with study.history.edit(action, undoable=False) as edit:
        edit.set(counting_blind=is_blind)
        if is_blind:
            edit.set(blind_order=secrets.randbits(64))


def stand_ins(study: Study) -> list[Image]:
    """The images, shuffled and renamed. Each keeps its id and path, so edits reach the real one."""
    images = sorted(study.images(), key=lambda image: image.id)
    random.Random(study.settings.blind_order).shuffle(images)
    return [
        replace(image, name=f"Image {number}", animal="", group="", extras={})
        for number, image in enumerate(images, start=1)
    ]


def without_names(message: str, study: Study) -> str:
    """The message with each file, and each folder that could name a group, replaced."""
    folder = study.image_folder
    codes = {str(study.folder): "the study", str(folder): "the image folder"}
    real = {image.id: image for image in study.images()}
    for stand_in in stand_ins(study):
        path = PurePosixPath(stand_in.path)
        if path.stem in message:
            for name in (folder / path, path, path.name, real[stand_in.id].name):
                codes[str(name)] = stand_in.name
    for name in sorted(codes, key=len, reverse=True):
        message = message.replace(name, codes[name])
    return message
