"""Proposing points with a model, in loose files or in a study."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Detection, Image, Kind, Origin, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_files, read_pixels
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns
from napari_pnn.workflows.common.outcome import Outcome, counted, naming, require_some
from napari_pnn.workflows.common.parallel import is_on_cluster, on_all_cores
from napari_pnn.workflows.points.duplicates import pair_up
from napari_pnn.workflows.points.models import find_model, use_model
from napari_pnn.workflows.points.review import check_score, set_threshold

LOWEST_SCORE = 0.05
"""A study keeps proposals down to this score, so that the threshold can move without detecting."""


def detect_files(
    files: Sequence[str | Path],
    *,
    model: str | Path | None = None,
    min_score: float | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> tuple[pd.DataFrame, Outcome]:
    """The points that pass `min_score`, or else the model's own threshold."""
    check_score(min_score or 0)
    problems: list[str] = []
    images = inspect_files(files, options or ReadOptions(), problems)
    unread = len(problems)
    folder = find_model(model)
    searches = [_Search(Path(image.path).absolute(), image, folder, min_score) for image in images]
    rows = [
        {**position_columns(image, (z, y, x)), "score": score}
        for image, found in _search_all(searches, problems, progress)
        for z, y, x, score in found
    ]
    done = len(images) + unread - len(problems)
    require_some(done, problems)
    table = pd.DataFrame(rows, columns=[*POSITION_COLUMNS, "score"])
    summary = f"Found {counted(len(table), 'spine')} in {counted(done, 'image')}."
    return table, Outcome(summary, problems)


def detect_study(
    study: Study,
    images: Sequence[Image] | None = None,
    *,
    model: str | Path | None = None,
    min_score: float | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Detect in `images`, or in all that the study's model has not seen yet.

    Each image is stored as soon as it is done, so a cancelled run resumes where it stopped.
    `model` and `min_score` become the whole study's.
    """
    if study.kind is Kind.NETS:
        raise InputError(f"{study.folder}: its nets are cropped, so there are none to find")
    check_score(min_score or 0)
    use_model(study, find_model(model, study))
    if min_score is not None:
        set_threshold(study, min_score)
    folder = find_model(None, study)
    due = images or [image for image in study.images() if not _is_current(study, image)]
    if not due:
        return Outcome("Every image has been detected with this model already.")
    problems: list[str] = []
    lowest = min(LOWEST_SCORE, study.settings.threshold)
    searches = [_Search(study.file_of(image), image, folder, lowest) for image in due]
    for image, found in _search_all(searches, problems, progress):
        propose(study, image, found, folder.name)
    tallies = study.tallies()
    waiting = sum(tallies[image.id].undecided for image in due if image.id in tallies)
    done = counted(len(due) - len(problems), "image")
    return Outcome(f"Detected in {done}: {counted(waiting, 'point')} to review.", problems)


def propose(study: Study, image: Image, found: list[list[float]], model: str) -> None:
    """Replace the image's untouched proposals with `found`: rows of z, y, x and score.

    Whatever a person has decided stays, and keeps new proposals off its place.
    """
    details = {"origin": Origin.MODEL, "status": Status.PROPOSED, "model": model}
    new = [Point.at(image, (z, y, x), score=score, **details) for z, y, x, score in found]
    with study.history.edit("Detect", ActionKind.AUTOMATIC) as edit:
        present = study.points(image)
        decided = [point for point in present if point.status != Status.PROPOSED]
        repeats = pair_up(study.kind, image, new, decided)
        wanted = {_essence(point): point for n, point in enumerate(new) if n not in repeats}
        for point in present:
            # A proposal that is made again stays as it is, id and all.
            if point.status == Status.PROPOSED and not wanted.pop(_essence(point), None):
                edit.delete(point)
        for point in wanted.values():
            edit.insert(point)
        run: dict[str, Any] = {
            "model": model,
            "pixel_um": image.pixel_um,
            "z_um": image.z_um,
            "found": found,
        }
        if earlier := study.detection(image):
            edit.update(earlier, **run)
        else:
            edit.insert(Detection(image_id=image.id, **run))


class _Search(NamedTuple):
    """One image's detection, complete in itself so that any thread or computer can run it."""

    file: Path
    image: Image
    model: Path
    min_score: float | None


def _search_all(
    searches: Sequence[_Search], problems: list[str], progress: Progress
) -> Iterator[tuple[Image, list[list[float]]]]:
    """Each image that could be read, with its rows of z, y, x and score."""
    progress(0, "Loading the model")
    results: Iterable[list[list[float]] | InputError]
    if len(searches) == 1 and not is_on_cluster():
        results = [_search(searches[0], progress)]  # torch itself spreads over the cores
    else:
        results = on_all_cores(_search_on_one_core, searches, progress, "Detecting")
    for result, search in zip(results, searches, strict=True):
        if isinstance(result, InputError):
            problems.append(naming(search.file, result))
        else:
            yield search.image, result


def _search(search: _Search, progress: Progress = silent) -> list[list[float]] | InputError:
    # Importing torch takes seconds, so it waits until there is something to detect.
    from napari_pnn.detector.model import load_model
    from napari_pnn.detector.prediction import detect

    model, image = load_model(search.model), search.image
    try:
        stack = read_pixels(search.file, image)
        found = detect(
            model, stack, image.pixel_um, image.z_um, min_score=search.min_score, progress=progress
        )
    except InputError as error:
        return error
    return np.column_stack([found.zyx, found.scores]).astype(float).round(4).tolist()


def _search_on_one_core(search: _Search) -> list[list[float]] | InputError:
    import torch

    torch.get_num_threads()  # makes torch set up this thread now, and not undo the limit later
    with threadpool_limits(1, "openmp"):
        return _search(search)


def _essence(point: Point) -> tuple[object, ...]:
    return point.position, point.score, point.model


def _is_current(study: Study, image: Image) -> bool:
    run, now = study.detection(image), (study.settings.model, image.pixel_um, image.z_um)
    return run is not None and (run.model, run.pixel_um, run.z_um) == now
