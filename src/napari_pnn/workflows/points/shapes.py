"""Polygons that people draw on images. Each function is one step of undo."""

from collections.abc import Sequence

import numpy as np
from skimage.draw import polygon2mask

from napari_pnn.study.records import Image, Shape
from napari_pnn.study.store import Study


def redraw(study: Study, before: Sequence[Shape], after: Sequence[Shape]) -> None:
    """Turn the shapes `before` into those `after`, of which the new ones have no id yet."""
    kept = {shape.id for shape in after}
    with study.history.edit(f"Draw a {[*before, *after][0].role}") as edit:
        for shape in before:
            if shape.id not in kept:
                edit.delete(shape)
        for shape in after:
            if shape.id:
                edit.update(shape, outline=shape.outline, name=shape.name)
            else:
                edit.insert(shape)


def mask_of(shapes: Sequence[Shape], image: Image) -> np.ndarray:
    """The pixels of a plane that lie in any of the shapes."""
    mask = np.zeros((image.height, image.width), bool)
    for shape in shapes:
        mask |= polygon2mask(mask.shape, np.array(shape.outline))
    return mask
