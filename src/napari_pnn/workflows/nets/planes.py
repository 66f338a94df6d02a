"""The plane on which a net is measured, and running a measurement over many nets."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import cast

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.study.cache import Arrays
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.outcome import some_of

_STRIP_PIXELS = 2**24


def planes_of(stack: np.ndarray, projection: str | None) -> Callable[[int], np.ndarray]:
    """For a plane's number, that plane or the study's projection.

    It takes only pairs of slices, and is read a strip at a time: work from the top down.
    """

    @lru_cache(maxsize=1)
    def plane(z: int | None) -> np.ndarray:
        return cast(np.ndarray, _Plane(stack, range(len(stack)) if z is None else [z], projection))

    return lambda z: plane(None if projection else z)


def measure_all(
    study: Study,
    method: Method,
    tasks: Sequence[Task],
    progress: Progress,
    is_needed: Callable[[int], bool] = lambda place: True,
) -> dict[int, Arrays]:
    """The results by place in `tasks`, whose inputs begin with a plane and a row, or are None.

    An image that cannot be read is an error, raised once all others are measured and kept, unless
    none of its tasks is needed.
    """
    order = sorted(range(len(tasks)), key=lambda place: (tasks[place].inputs or ())[:2])
    problems: list[str] = []
    done = run_batch(study, method, [tasks[place] for place in order], problems, progress)
    results = {order[place]: arrays for place, arrays in done}
    if any(is_needed(place) for place in order if place not in results):
        raise InputError(f"{some_of(problems)}. To go on, restore the image or remove it.")
    return results


class _Plane:
    def __init__(self, stack: np.ndarray, planes: Sequence[int], projection: str | None) -> None:
        self.shape = stack.shape[1:]
        self._stack, self._planes, self._projection = stack, planes, projection
        self._top, self._strip = 0, np.empty((0, self.shape[1]))

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        rows, columns = window
        top, bottom, step = rows.indices(self.shape[0])
        if step > 1:
            return self._read(rows, columns)
        if top < self._top or bottom > self._top + len(self._strip):
            ahead = _STRIP_PIXELS // self.shape[1]
            self._top = max(top - ahead // 16, 0)
            self._strip = self._read(slice(self._top, bottom + ahead), slice(None))
        return self._strip[top - self._top : bottom - self._top, columns]

    def _read(self, rows: slice, columns: slice) -> np.ndarray:
        parts = (np.asarray(self._stack[z, rows, columns]) for z in self._planes)
        if self._projection == "max" or len(self._planes) == 1:
            return reduce(np.maximum, parts)
        return reduce(np.add, (part.astype(np.float32) for part in parts)) / len(self._planes)
