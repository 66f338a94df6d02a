"""The plane of a label whose file has none, or has it as ImageJ's flat index."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_pnn.formats.images import list_series
from napari_pnn.study.records import Image, Kind, Point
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
    return StackLayout(1 if is_rgb else len(series.channels), series.planes, sizes.get("T", 1))


def brightest_planes(study: Study, image: Image, points: Sequence[Point]) -> list[int]:
    stack = load_stack(study, image)
    side = 2 * max(1, round(_BRIGHT_WITHIN_UM[study.kind] / image.pixel_um)) + 1
    ys, xs = np.floor(np.array([(p.y, p.x) for p in points]) + 0.5).astype(int).T
    brightness = [
        cv2.blur(np.nan_to_num(np.asarray(stack[z], np.float32)), (side, side))[ys, xs]
        for z in range(image.planes)
    ]
    return np.argmax(brightness, axis=0).tolist()
