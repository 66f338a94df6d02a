"""Arrays that stay on the disk, and keep their file open only while they are being read."""

import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Generic, TypeVar

import numpy as np

Opened = TypeVar("Opened")
_IDLE_S = 0.5


class LazyPlane:
    """A plane of a `LazyArray`, of which `read` gives the pixels at some rows and columns."""

    def __init__(self, shape: tuple[int, int], read: Callable[[range, range], np.ndarray]) -> None:
        self._sides, self._read = [range(size) for size in shape], read

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        if len(key) <= 2 and all(isinstance(k, slice) and (k.step or 1) > 0 for k in key):
            parts = zip(self._sides, (*key, slice(None), slice(None)), strict=False)
            return self._read(*(side[part] for side, part in parts))
        return self._read(*self._sides)[key]


class LazyArray:
    """Indexed like a read-only array. `item` reads one step along the first axis."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, item: Callable[[int], Any]) -> None:
        self.shape, self.dtype, self._item = shape, dtype, item
        self.ndim, self.size = len(shape), math.prod(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        first, *rest = (key if isinstance(key, tuple) else (key,)) or (slice(None),)
        if first is Ellipsis:
            return self[(slice(None),) * (self.ndim - len(rest)) + tuple(rest)]
        if hasattr(first, "__index__") and np.ndim(first) == 0:
            item = self._item(range(len(self))[operator.index(first)])
            return item[tuple(rest)] if rest or isinstance(item, LazyPlane) else item
        wanted = np.arange(len(self))[first]
        if isinstance(first, slice) and all(isinstance(r, int | np.integer | slice) for r in rest):
            shape = np.broadcast_to(0, self.shape)[first, *rest].shape
            part = np.empty(shape, self.dtype)
            for n, index in enumerate(wanted):
                part[n] = self[index, *rest]
            return part
        if isinstance(first, slice) or first is None:
            return self[:][key]
        needed, places = np.unique(wanted, return_inverse=True)
        return np.stack([np.asarray(self[index]) for index in needed])[places, *rest]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class Lease(Generic[Opened]):
    """Opens a file on demand, and closes it once idle, so that Windows lets it be moved.

    To open it anew for each plane would parse its whole directory each time.
    """

    def __init__(self, open_file: Callable[[], AbstractContextManager[Opened]]) -> None:
        self._open = open_file
        self._lock = threading.Lock()
        self._closer = ExitStack()
        self._opened: Opened | None = None
        self._timer: threading.Timer | None = None

    @contextmanager
    def use(self) -> Iterator[Opened]:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._opened is None:
                self._opened = self._closer.enter_context(self._open())
            try:
                yield self._opened
            finally:
                self._timer = threading.Timer(_IDLE_S, self._close)
                self._timer.start()

    def _close(self) -> None:
        with self._lock:
            self._opened = None
            self._closer.close()
