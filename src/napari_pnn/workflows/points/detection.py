"""Proposing points with a model, in loose files or in a study."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from napari_pnn.detector.card import read_card
from napari_pnn.detector.detections import Detections, ShaftMap
from napari_pnn.detector.rescoring import pack, rescore
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Detection, Image, Kind, Origin, Point, Role, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.contrast import contrast_remark, with_contrast
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_files, read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns
from napari_pnn.workflows.common.outcome import Outcome, counted, naming, noting, require_some
from napari_pnn.workflows.common.parallel import is_on_cluster, on_all_cores
from napari_pnn.workflows.points.duplicates import pair_up
from napari_pnn.workflows.points.models import check_model, find_model, suitable_card, use_model
from napari_pnn.workflows.points.review import (
    check_score,
    count_over_shaft,
    lowest_threshold,
    set_threshold,
)

LOWEST_SCORE = 0.01
"""A study keeps proposals down to this score, the lowest that a model gives. So the threshold and
the learned rule can change without detecting again."""
_DECIMALS = 4
_FAINTEST_SHAFT = 0.01


def detect_files(
    files: Sequence[str | Path],
    *,
    model: str | Path | None = None,
    min_score: float | None = None,
    over_shaft: bool = False,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> tuple[pd.DataFrame, Outcome]:
    """The spines that pass `min_score`, or else the model's own threshold."""
    check_score(min_score or 0)
    folder = find_model(model)
    card = suitable_card(Kind.SPINES, folder)
    threshold = card.threshold if min_score is None else min_score
    problems: list[str] = []
    options, images = options or ReadOptions(), []
    for image in inspect_files(files, options, problems):
        with noting(problems):
            images.append(with_contrast(Path(image.path), image, options.dark_on_light))
    progress(0, "Loading the model")
    search = partial(_search_file, _searcher(folder, len(images), progress))
    results = on_all_cores(
        search, images, progress, "Detecting", lost=lambda _, why: InputError(why)
    )
    rows, done = [], 0
    for found, image in zip(results, images, strict=True):
        if isinstance(found, InputError):
            problems.append(naming(image.path, found))
            continue
        done += 1
        scores = rescore(found.scores, found.features, card.learned)
        counts = (scores >= threshold) & (over_shaft | ~found.over_shaft)
        for n in sorted(np.flatnonzero(counts), key=lambda n: -scores[n]):
            place = position_columns(image, tuple(found.zyx[n].tolist()))
            rows.append({**place, "score": scores[n], "over_shaft": found.over_shaft[n]})
    require_some(done, problems)
    table = pd.DataFrame(rows, columns=[*POSITION_COLUMNS, "score", "over_shaft"])
    summary = f"Found {counted(len(table), 'spine')} in {counted(done, 'image')}."
    return table, Outcome(summary + contrast_remark(images), problems)


def detect_points(
    study: Study,
    images: Sequence[Image] | None = None,
    *,
    model: str | Path | None = None,
    min_score: float | None = None,
    over_shaft: bool | None = None,
    then: Callable[[Image, Detections], None] | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Detect in `images`, or in all whose detection is missing or outdated.

    Each image is stored as soon as it is done, so a cancelled run resumes where it stopped.
    `model`, `min_score` and `over_shaft` become the whole study's, for its spines or nets.
    `then` is called with each image's spines or nets once they are stored.
    """
    if study.kind is Kind.NETS:
        raise InputError(f"{study.folder}: its nets are cropped, so there are none to find")
    check_score(min_score or 0)
    progress(0, "Loading the model")
    if model or not study.rule().model:
        use_model(study, find_model(model, study))
    if min_score is not None:
        set_threshold(study, min_score)
    if over_shaft is not None:
        count_over_shaft(study, over_shaft)
    chosen = [study.image(image.id) for image in images] if images else study.images()
    roles = [role for role in Role if any(role in image.roles for image in chosen)]
    problems: list[str] = []
    done = set()
    for number, role in enumerate(roles):
        if not study.rule(role).model:
            use_model(study, find_model(None, study, role), role)
        folder = find_model(None, study, role)
        due = [one for one in chosen if role in one.roles and (images or is_due(study, one, role))]
        share = part(progress, number / len(roles), (number + 1) / len(roles))
        for image, found in detect_images(study, folder, due, role, problems, share):
            kept = found.scores >= lowest_threshold(study.kind)
            rows = np.column_stack([found.zyx, found.scores])[kept].tolist()
            propose(
                study, image, rows, folder.name, role, found.over_shaft[kept], found.features[kept]
            )
            done.add(image.id)
            if then and role is Role.PRIMARY:
                then(image, found)
    tallies = [study.tallies(role=role) for role in roles]
    waiting = sum(each[one.id].undecided for each in tallies for one in chosen if one.id in each)
    what = f"Detected in {counted(len(done), 'image')}"
    if not done and not problems:
        what = "Every image has been detected with this model already"
    return Outcome(f"{what}: {counted(waiting, 'point')} to review.", problems)


def is_due(study: Study, image: Image, role: Role = Role.PRIMARY) -> bool:
    """Whether its detection is missing, outdated, or from before features were kept."""
    run = study.detection(image, role) if study.is_detected(image, role) else None
    return run is None or not run.key


def detect_images(
    study: Study,
    model: Path,
    images: Sequence[Image],
    role: Role,
    problems: list[str],
    progress: Progress,
) -> Iterator[tuple[Image, Detections]]:
    """All that any model finds in a study's images, by the network's own scores."""
    if not images:
        return
    card = read_card(model)
    name = f"{card.digest} {card.pixel_um}"
    tasks = [Task(image.stained(role), study.detection_key(image, role, name)) for image in images]
    method = Method("Detecting", 1, partial(_search_tasks, _searcher(model, len(tasks), progress)))
    for place, arrays in run_batch(study, method, tasks, problems, progress):
        yield images[place], _from_arrays(arrays)


def propose(
    study: Study,
    image: Image,
    found: list[list[float]],
    model: str,
    role: Role = Role.PRIMARY,
    over_shaft: np.ndarray | None = None,
    features: np.ndarray | None = None,
) -> None:
    """Replace the image's untouched proposals with `found`: rows of z, y, x and score.

    Whatever a person has decided stays, and keeps new proposals off its place.
    """
    over_shaft = np.zeros(len(found), bool) if over_shaft is None else over_shaft
    features = np.empty((len(found), 0)) if features is None else features
    details = {"origin": Origin.MODEL, "status": Status.PROPOSED, "model": model, "role": role}
    new = [
        Point.at(image, (z, y, x), score=score, over_shaft=is_over, features=pack(own), **details)
        for (z, y, x, score), is_over, own in zip(found, over_shaft.tolist(), features, strict=True)
    ]
    run: dict[str, Any] = {
        "model": model,
        "pixel_um": image.pixel_um,
        "z_um": image.z_um,
        "key": study.detection_key(image, role, model),
        "found": found,
        "over_shaft": np.flatnonzero(over_shaft).tolist(),
        "features": pack(features),
    }
    with study.history.edit("Detect", ActionKind.AUTOMATIC) as edit:
        present = [point for point in study.records(Point, image) if point.role == role]
        decided = [point for point in present if point.status != Status.PROPOSED]
        repeats = pair_up(study.kind, image, new, decided)
        wanted = {_essence(point): point for n, point in enumerate(new) if n not in repeats}
        for point in present:
            # A proposal that is made again stays as it is, id and all.
            if point.status == Status.PROPOSED and not wanted.pop(_essence(point), None):
                edit.delete(point)
        for point in wanted.values():
            edit.insert(point)
        if earlier := study.detection(image, role):
            edit.update(earlier, **run)
        else:
            edit.insert(Detection(image_id=image.id, role=role, **run))


def _essence(point: Point) -> tuple[object, ...]:
    return point.position, point.score, point.model, point.over_shaft, point.features


_Search = Callable[[Path, Image], Detections]


def _searcher(model: Path, images: int, progress: Progress) -> _Search:
    """A lone image takes all cores and reports its own progress. Several take a core each."""
    check_model(model)  # A damaged model is one error, and not one for each image.
    is_alone = images == 1 and not is_on_cluster()
    return partial(_search, model, progress if is_alone else None)


def _search(model: Path, progress: Progress | None, file: Path, image: Image) -> Detections:
    # Importing torch takes seconds, so it waits until there is something to detect.
    import torch

    from napari_pnn.detector.model import load_model
    from napari_pnn.detector.prediction import detect

    stack, voxel = read_pixels(file, image), (image.pixel_um, image.z_um)
    torch.get_num_threads()  # makes torch set up this thread now, and not undo the limit later
    with nullcontext() if progress else threadpool_limits(1, "openmp"):
        found = detect(
            load_model(model), stack, *voxel, min_score=LOWEST_SCORE, progress=progress or silent
        )
    zyx, scores = (each.astype(float).round(_DECIMALS) for each in (found.zyx, found.scores))
    return replace(found, zyx=zyx, scores=scores)


def _search_file(search: _Search, image: Image) -> Detections | InputError:
    try:
        return replace(search(Path(image.path).absolute(), image), shafts=None)
    except InputError as error:
        return error


def _search_tasks(search: _Search, file: Path, image: Image, keys: Sequence[str]) -> list[Arrays]:
    return [_to_arrays(search(file, image))] * len(keys)


def _to_arrays(found: Detections) -> Arrays:
    """Most of a stack is empty, so the cache holds only the cells near a shaft."""
    arrays = {name: array for name, array in vars(found).items() if name != "shafts"}
    if shafts := found.shafts:
        cells = np.flatnonzero(shafts.scores >= _FAINTEST_SHAFT)
        arrays |= {
            "shaft_shape": np.array(shafts.scores.shape),
            "shaft_cells": cells,
            "shaft_values": np.stack([shafts.scores.flat[cells], shafts.radii_um.flat[cells]]),
            "shaft_grid": np.stack([shafts.voxel_um, shafts.origin_um]),
        }
    return arrays


def _from_arrays(arrays: Arrays) -> Detections:
    shafts = None
    if "shaft_cells" in arrays:
        volumes = np.zeros((2, *arrays["shaft_shape"]), np.float16)
        volumes.reshape(2, -1)[:, arrays["shaft_cells"]] = arrays["shaft_values"]
        shafts = ShaftMap(*volumes, *arrays["shaft_grid"])
    points = {name: array for name, array in arrays.items() if not name.startswith("shaft_")}
    return Detections(**points, shafts=shafts)
