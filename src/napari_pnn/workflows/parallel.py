"""Running one function over many items on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from napari_pnn.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress, message: str
) -> Iterator[Result]:
    """The results, in order. Threads do, as OpenCV and numba release the interpreter's lock.

    `work` must not touch the study, whose connection belongs to the calling thread.
    """
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, result in enumerate(pool.map(work, items), start=1):
            yield result
            progress(done / len(items), message)
    finally:
        pool.shutdown(cancel_futures=True)
