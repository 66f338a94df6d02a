"""Work on the pixels of many images: on all cores, never twice, and past files that fail."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari_pnn.formats.images import stamp
from napari_pnn.progress import Progress
from napari_pnn.study.cache import Arrays, Cache, digest
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.common.parallel import on_all_cores


@dataclass(frozen=True)
class Method:
    """A computation on an image's pixels. It runs where it cannot touch the study."""

    title: str  # shown while it runs
    version: int  # raise it when the results change, so that no cache answers for the old way
    work: Callable[..., Iterable[Arrays]]
    """Takes a file, its image and the inputs of some tasks, and gives a result for each.

    After these comes a pair of file and image for each of the tasks' `other_images`.
    """
    tasks_per_job: int = 500  # so that one large image uses all cores, and Cancel loses little


class Task(NamedTuple):
    image: Image
    inputs: Any = None
    """All else that the result depends on, in a form that JSON can hold."""
    other_images: tuple[Image, ...] = ()


class _Job(NamedTuple):
    """Tasks that share their images, complete in themselves for any thread or computer."""

    sources: list[tuple[Path, Image]]
    inputs: list[Any]


def run_batch(
    study: Study, method: Method, tasks: Sequence[Task], problems: list[str], progress: Progress
) -> Iterator[tuple[int, Arrays]]:
    """Each task's place in `tasks` with its result, cached ones first.

    The tasks of an image that fails are left out, and the cause is noted in `problems`.
    """
    images = {image.id: image for task in tasks for image in (task.image, *task.other_images)}
    files = {number: study.file_of(image) for number, image in images.items()}
    # With the stamp, a file that was changed or lost is noticed, and not answered for by the cache.
    pixels = {number: digest(image.key, stamp(files[number])) for number, image in images.items()}
    ids = [tuple(image.id for image in (task.image, *task.other_images)) for task in tasks]
    keys = [
        digest(method.title, method.version, [pixels[number] for number in used], task.inputs)
        for task, used in zip(tasks, ids, strict=True)
    ]
    cache = Cache(study.cache_folder)
    known = cache.get(keys)
    due = defaultdict(list)
    for place, key in enumerate(keys):
        if key in known:
            yield place, known[key]
        else:
            due[ids[place]].append(place)

    size = method.tasks_per_job
    shares = [some[at : at + size] for some in due.values() for at in range(0, len(some), size)]
    jobs = [
        _Job([(files[n], images[n]) for n in ids[share[0]]], [tasks[n].inputs for n in share])
        for share in shares
    ]
    done = on_all_cores(partial(_attempt, method), jobs, progress, method.title, lost=_lost)
    for (results, failures), share in zip(done, shares, strict=True):
        problems += [failure for failure in failures if failure not in problems]
        if not failures:
            cache.put({keys[place]: arrays for place, arrays in zip(share, results, strict=True)})
            yield from zip(share, results, strict=True)


def _attempt(method: Method, job: _Job) -> tuple[list[Arrays], list[str]]:
    (file, image), *others = job.sources
    failures: list[str] = []
    with noting(failures, about=str(file)):
        return list(method.work(file, image, job.inputs, *others)), []
    return [], failures


def _lost(job: _Job, cause: str) -> tuple[list[Arrays], list[str]]:
    return [], [f"{job.sources[0][0]}: {cause}"]
