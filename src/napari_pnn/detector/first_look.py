"""Choose the parts of a large stack that the network need see. Most of a stack is empty.

The unit here is the first look's cell of 8 × 8 working pixels.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import cv2
import numpy as np

from napari_pnn.detector.networks import SIDE_MULTIPLE
from napari_pnn.detector.slabs import resize

Window = tuple[slice, slice]

CONTEXT = 2
"""The cells around a box that the network is shown as well."""
_WORTH_A_LOOK = 0.4
_FEWEST_CELLS = 4
_DEPTH = 8  # slabs, to either side
_IN_FOCUS = 0.3
_COST_OF_A_BOX = 60  # as many cells take as long as starting the network does
_SMALLEST_SIDE = 8


def with_focus(slabs: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each (3, height, width) item, and the cells that hold more than the glow of another slab.

    Light is compared only with what lies right above and below, so a dim dendrite passes as a
    bright one does.
    """
    waiting: deque[np.ndarray] = deque()
    lights: deque[np.ndarray] = deque()
    behind = 0
    for item in chain(slabs, [None] * _DEPTH):
        if item is not None:
            light = resize(item[1], tuple(-(-side // SIDE_MULTIPLE) for side in item.shape[1:]))
            waiting.append(item)
            lights.append(light - np.median(light))
        if len(waiting) > (0 if item is None else _DEPTH):
            yield waiting.popleft(), lights[behind] >= _IN_FOCUS * np.max(lights, axis=0)
            if behind < _DEPTH:
                behind += 1
            else:
                lights.popleft()


def boxes_to_see(first_look: np.ndarray, in_focus: np.ndarray) -> list[Window]:
    """Boxes of cells that do not overlap, and that cover all that is worth seeing."""
    seen = (first_look > _WORTH_A_LOOK).astype(np.uint8)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(seen)
    wanted = (
        seen
        & in_focus
        & (np.take(stats[:, cv2.CC_STAT_AREA], np.asarray(pieces, int)) >= _FEWEST_CELLS)
    )
    return _cover(cv2.dilate(wanted, np.ones((3, 3), np.uint8)), 0, 0)[1]


def _cover(wanted: np.ndarray, top: int, left: int) -> tuple[int, list[Window]]:
    """The cost and the boxes: one around all that is wanted or, if cheaper, those of two halves."""
    x, y, width, height = cv2.boundingRect(wanted)
    if not width:
        return 0, []
    wanted, top, left = wanted[y : y + height, x : x + width], top + y, left + x
    cost = (height + 2 * CONTEXT) * (width + 2 * CONTEXT) + _COST_OF_A_BOX
    if max(height, width) > _SMALLEST_SIDE:
        axis = int(width > height)
        # A gap is the best place to cut, and otherwise the middle.
        gaps = np.flatnonzero(~wanted.any(axis=1 - axis))
        middle = wanted.shape[axis] // 2
        cut = int(gaps[np.abs(gaps - middle).argmin()]) if len(gaps) else middle
        first, second = np.split(wanted, [cut], axis)
        one = _cover(first, top, left)
        other = _cover(second, top + cut * (1 - axis), left + cut * axis)
        if one[0] + other[0] < cost:
            return one[0] + other[0], one[1] + other[1]
    return cost, [(slice(top, top + height), slice(left, left + width))]
