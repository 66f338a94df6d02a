"""Work on the pixels of many images: on all cores, never twice, and past files that fail."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari_pnn.progress import Progress
from napari_pnn.study.cache import Arrays, Cache, digest
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.common.parallel import on_all_cores

Work = Callable[[Path, Image, Any], Arrays]
"""Takes a file, its image, and all else that the result depends on, in a form that JSON holds."""
_METHOD = 1
"""Raise it when tracing or measuring changes, so that no cache answers for the old way."""


def for_each_image(
    study: Study,
    work: Work,
    inputs: Sequence[tuple[Image, Any]],
    problems: list[str],
    progress: Progress,
    title: str,
) -> Iterator[tuple[Image, Arrays]]:
    """Each image with its result. One that fails is left out, and noted in `problems`."""
    cache = Cache(study.cache_folder)
    keys = {
        image.id: digest(title, _METHOD, image.pixel_identity, image.voxel_um.tolist(), details)
        for image, details in inputs
    }
    known = cache.get(list(keys.values()))
    yield from ((image, known[keys[image.id]]) for image, _ in inputs if keys[image.id] in known)
    due = [(study.file_of(one), one, rest) for one, rest in inputs if keys[one.id] not in known]
    for image, result, failures in on_all_cores(partial(_attempt, work), due, progress, title):
        problems += [failure for failure in failures if failure not in problems]
        if not failures:
            cache.put({keys[image.id]: result})
            yield image, result


def _attempt(work: Work, job: tuple[Path, Image, Any]) -> tuple[Image, Arrays, list[str]]:
    file, image, _ = job
    failures: list[str] = []
    with noting(failures, about=str(file)):
        return image, work(*job), []
    return image, {}, failures
