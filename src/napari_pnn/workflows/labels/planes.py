"""The plane of a label whose file has none, or has it as ImageJ's flat index."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack, series_of

# About a spine's head, and a net's cell: one bright pixel of noise must not decide.
_BRIGHT_WITHIN_UM = {Kind.SPINES: 0.3, Kind.FIELDS: 8.0}


class StackLayout(NamedTuple):
    """The image's file as ImageJ numbers it: channels first, then planes, then time points."""

    channels: int
    planes: int
    times: int

    @property
    def is_hyperstack(self) -> bool:
        return self.channels * self.times > 1


def stack_layout(study: Study, image: Image) -> StackLayout:
    series = series_of(study.file_of(image), image)
    is_rgb = series.channels[:3] == ("red", "green", "blue")  # one slice holds all three
    return StackLayout(1 if is_rgb else len(series.channels), series.planes, series.times)


def brightness_by_plane(study: Study, image: Image, yx: np.ndarray) -> np.ndarray:
    """Around each of these places, as (planes, places)."""
    stack = load_stack(study, image)
    side = 2 * max(1, round(_BRIGHT_WITHIN_UM[study.kind] / image.pixel_um)) + 1
    ys, xs = np.floor(yx + 0.5).astype(int).T
    planes = (np.nan_to_num(np.asarray(stack[z], np.float32)) for z in range(image.planes))
    return np.array([cv2.blur(plane, (side, side))[ys, xs] for plane in planes])
