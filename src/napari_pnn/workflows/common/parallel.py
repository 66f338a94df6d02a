"""Running one function over many items: on all cores, or on a Dask cluster.

Only the work travels. Its results come back to the caller, which alone writes to the study.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any, TypeVar

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_WITHIN_S = 15
_WORKER_DIED = "the cluster's workers died on it, perhaps for lack of memory"
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send the batch work of this block to the Dask scheduler at that address, if one is given.

    The workers need this version of napari-pnn, and the same paths to the study and its images.
    """
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: install napari-pnn with "[cluster]"') from None
    try:
        client = Client(scheduler, timeout=_CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers there") from error
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        client.close()


def is_on_cluster() -> bool:
    return _cluster.get() is not None


def on_all_cores(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress,
    message: str,
    *,
    lost: Callable[[Item, str], Result] | None = None,
) -> Iterator[Result]:
    """The results, in order. Threads do, as OpenCV, numba and torch release the interpreter's lock.

    `work` must not touch the study, whose connection belongs to the calling thread. Where an
    item kills a cluster's workers, `lost` makes its result from the cause, and the rest go on.
    """
    pool, width = _pool()
    # Only so much runs ahead of the caller, so that memory does not grow with the study.
    futures = (pool.submit(work, item) for item in items)
    ahead: deque[Future[Result]] = deque(islice(futures, 4 * width))
    try:
        for done, item in enumerate(items):
            progress(done / len(items), message)
            try:
                result = ahead.popleft().result()
            except _worker_deaths() as error:
                if lost is None:
                    raise InputError(f"{message}: {_WORKER_DIED}") from error
                result = lost(item, _WORKER_DIED)
            ahead.extend(islice(futures, 1))
            yield result
    finally:
        for future in ahead:
            future.cancel()
        pool.shutdown()


def _worker_deaths() -> tuple[type[Exception], ...]:
    if not is_on_cluster():
        return ()
    from distributed import KilledWorker

    return (KilledWorker,)


def _pool() -> tuple[Executor, int]:
    """An executor, and how many items it works on at once."""
    if client := _cluster.get():
        return client.get_executor(pure=False), max(sum(client.nthreads().values()), 8)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(cores), cores or 1
