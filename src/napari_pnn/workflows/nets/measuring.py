"""Measuring many nets: each image read once, on all cores, and no net measured twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.study.cache import Arrays, Cache, digest
from napari_pnn.study.records import Image, Point
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting, some_of
from napari_pnn.workflows.common.parallel import on_all_cores


class Request(NamedTuple):
    image: Image
    point: Point
    options: Any
    """All else that the result depends on, in a form that JSON can hold."""


Measure = Callable[[Path, Sequence[Request]], Iterable[Arrays]]
"""Answers the requests about one file, in order. It runs where it cannot touch the study."""


def measure_nets(
    study: Study, measure: Measure, requests: Sequence[Request], progress: Progress, title: str
) -> dict[int, Arrays]:
    """The results by point id.

    An image that cannot be read is an error, raised once all others are measured and kept. Only
    if all of its nets are excluded is it passed over.
    """
    images = {request.image.id: request.image for request in requests}
    files = {number: study.file_of(image) for number, image in images.items()}
    pixels = {n: (one.pixel_identity, one.pixel_um, _stamp(files[n])) for n, one in images.items()}
    keys = {
        point.id: digest(title, pixels[image.id], point.position, options)
        for image, point, options in requests
    }
    cache = Cache(study.cache_folder)
    known = cache.get(list(keys.values()))
    due = defaultdict(list)
    for request in sorted(requests, key=lambda request: request.point.z):
        if keys[request.point.id] not in known:
            due[request.image.id].append(request)

    problems: list[str] = []
    jobs = [(files[number], some) for number, some in due.items()]
    with cache.writer() as keep:
        for results, failed in on_all_cores(partial(_attempt, measure), jobs, progress, title):
            fresh = {keys[point_id]: arrays for point_id, arrays in results.items()}
            known |= fresh
            keep(fresh)
            problems += failed
    if problems:
        raise InputError(f"{some_of(problems)}. To go on without an image, exclude its nets.")
    return {point_id: known[key] for point_id, key in keys.items() if key in known}


def net_planes(
    stack: np.ndarray, image: Image, points: Sequence[Point], projection: str | None
) -> Iterable[np.ndarray]:
    """The plane from which each net is cut: its own, or the study's projection."""
    if projection is None or image.planes == 1:
        read = lru_cache(maxsize=1)(lambda z: np.asarray(stack[z]))
        return (read(image.plane_at(point.z)) for point in points)
    planes = (np.asarray(stack[z], np.float32) for z in range(image.planes))
    flat = (
        reduce(np.maximum, planes) if projection == "max" else reduce(np.add, planes) / image.planes
    )
    return [flat] * len(points)


def _attempt(
    measure: Measure, job: tuple[Path, list[Request]]
) -> tuple[dict[int, Arrays], list[str]]:
    file, requests = job
    problems: list[str] = []
    with noting(problems, about=str(file)):
        ids = [request.point.id for request in requests]
        return dict(zip(ids, measure(file, requests), strict=True)), []
    return {}, [] if all(request.point.excluded for request in requests) else problems


def _stamp(file: Path) -> tuple[int, int] | None:
    """A file that was changed or lost must be noticed, and not answered for by the cache."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
