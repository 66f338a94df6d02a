"""The plane of a label whose file has none, or has it as ImageJ's flat index."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_pnn.formats.images import list_series
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack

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
    series = list_series(study.file_of(image))[image.series]
    sizes = dict(zip(series.axes, series.shape, strict=True))
    is_rgb = series.channels == ("red", "green", "blue")  # one slice holds all three
    channels = 1 if is_rgb or image.planes_from == "channel" else len(series.channels)
    times = 1 if image.planes_from == "time" else sizes.get("T", 1)
    return StackLayout(channels, image.planes if image.planes_from else series.planes, times)


def brightness_by_plane(study: Study, image: Image, yx: np.ndarray) -> np.ndarray:
    """Around each of these places, as (planes, places)."""
    stack = load_stack(study, image)
    side = 2 * max(1, round(_BRIGHT_WITHIN_UM[study.kind] / image.pixel_um)) + 1
    ys, xs = np.floor(yx + 0.5).astype(int).T
    planes = (np.nan_to_num(np.asarray(stack[z], np.float32)) for z in range(image.planes))
    return np.array([cv2.blur(plane, (side, side))[ys, xs] for plane in planes])
