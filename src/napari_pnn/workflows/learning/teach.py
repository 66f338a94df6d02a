"""Teach: train on the study's corrections, and change models only for a better one."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS, ModelCard
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.slabs import working_grid
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, some_of
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.learning.comparison import Comparison, Split, compare, split
from napari_pnn.workflows.learning.matching import ENOUGH_LABELS, mark_model, tuned_threshold
from napari_pnn.workflows.learning.reviewed_images import TARGETS, Lesson, lessons_of
from napari_pnn.workflows.learning.trainings import Training, remember, seen_by, trainings
from napari_pnn.workflows.points.models import find_model, keep_model, rule_of, switch_model

if TYPE_CHECKING:
    from napari_pnn.detector.model import Model

STEPS = 400
"""Under a minute on two cores."""
MOST_STEPS = 100_000
_MOST_VOXELS = 200_000_000  # At the model's scale. Training then holds about 2 GB.


@dataclass(frozen=True, kw_only=True)
class Taught(Outcome):
    folder: Path
    """The study's copy of the new model, which it keeps whether or not it uses it."""
    comparison: Comparison | None
    """None where there were too few complete labels to hold any back."""


def teach(
    study: Study,
    out: str | Path | None = None,
    *,
    architecture: str | None = None,
    steps: int = STEPS,
    device: str | None = None,
    on_loss: Callable[[int, float], None] | None = None,
    progress: Progress = silent,
) -> Taught:
    """Fine-tune the study's model, or one of another `architecture`, and save it to `out` too.

    Nothing is written before the end, so cancelling leaves the study as it was.
    """
    old_folder, lessons = find_model(None, study), lessons_of(study)
    target = TARGETS[study.kind]
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"The number of steps must be from 1 to {MOST_STEPS:,}, not {steps}.")
    if not any(len(lesson.accepted) for lesson in lessons):
        raise InputError(f"{study.folder}: no accepted {target.noun}s to learn from; review first")
    if out is not None:
        _check_destination(study, Path(out))
    progress(0, "Loading the model")
    from napari_pnn.detector.model import load_model, save_model
    from napari_pnn.detector.training import train
    from napari_pnn.workflows.learning.recipes import recipe_for, starting_point, tempered

    old = load_model(old_folder)
    start, is_untrained = starting_point(study, old, architecture)
    problems: list[str] = []
    lessons = _readable(study, lessons, start.card, problems, part(progress, 0, 0.02))
    if not any(len(lesson.accepted) for lesson in lessons):
        raise InputError(some_of(problems))
    parts = split(lessons, seen_by(study, old.card.digest, start.card.digest))
    taught, images = _load(study, parts.taught, start.card, part(progress, 0.02, 0.05))

    losses = []

    def note_loss(step: int, loss: float) -> None:
        losses.append(round(loss, 4))
        if on_loss:
            on_loss(step, loss)

    recipe = recipe_for(start.card.architecture, is_untrained, steps)
    training = part(progress, 0.05, 0.85)
    new = train(start, images, recipe, device=device, on_loss=note_loss, progress=training)
    if not is_untrained:
        new = tempered(start, new, sum(lesson.decisions for lesson in taught))
    # Tuning on the held-back images would give the new model a head start on them.
    marks = [
        mark_model(new, lesson, load_stack(study, lesson.image), target, device)
        for lesson in track(taught, part(progress, 0.85, 0.92), "Tuning the threshold")
    ]
    new = _with_card(new, threshold=tuned_threshold(marks))
    comparison = _test(study, old, new, parts, device, part(progress, 0.92, 1))

    new = _with_card(
        new,
        name=f"Taught {len(trainings(study)) + 1}" if out is None else Path(out).resolve().name,
        data=f"{start.card.name}, taught {_extent(taught)}",
        scores={"held-back F1": round(comparison.new.f1, 3)} if comparison else {},
    )
    with tempfile.TemporaryDirectory() as scratch:
        save_model(new, Path(scratch, "model"))
        folder = keep_model(study, Path(scratch, "model"))
    summary = f"“{new.card.name}” learned {_extent(taught)}"
    if len(taught) < len(parts.taught):
        summary += f", the most corrected of {len(parts.taught)}"
    summary += f"; its threshold is {new.card.threshold:.2f}. {_verdict(comparison, target.noun)}"
    seen = seen_by(study, start.card.digest) | {lesson.key for lesson in taught}
    remember(study, Training(new.card.digest, sorted(seen), summary, losses))
    if comparison and comparison.is_better:
        switch_model(study, folder)
    if out is not None:
        with output_folder(out, "model", study) as output:
            save_model(new, output.draft)
        summary += f" The new model is saved in {out}.{output.remark}"
    return Taught(summary, problems, folder=folder, comparison=comparison)


def _check_destination(study: Study, out: Path) -> None:
    """Better now than after the training."""
    if any(out.resolve().is_relative_to(own) for own in (study.models_folder, SHIPPED_MODELS)):
        raise InputError(f"{out}: models in use are kept here; choose another folder")
    if out.exists() and not (out / CARD_FILE).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is not a model or an empty folder, so it is not replaced")


def _readable(
    study: Study,
    lessons: Sequence[Lesson],
    card: ModelCard,
    problems: list[str],
    progress: Progress,
) -> list[Lesson]:
    readable = []
    for lesson in track(lessons, progress, "Checking images"):
        image = lesson.image
        with noting(problems, about=Path(image.path).name):
            working_grid(load_stack(study, image).shape, image.pixel_um, image.z_um, card.pixel_um)
            readable.append(lesson)
    return readable


def _load(
    study: Study, lessons: Sequence[Lesson], card: ModelCard, progress: Progress
) -> tuple[list[Lesson], list[LabelledImage]]:
    """As many lessons as memory allows, the most corrected first, at the model's scale."""
    ranked = sorted(lessons, key=lambda lesson: -lesson.decisions)
    images, voxels = [], 0
    for lesson in track(ranked, progress, "Reading images"):
        labelled = lesson.labelled(load_stack(study, lesson.image))
        images.append(labelled.at_working_scale(card.pixel_um))
        if (voxels := voxels + images[-1].complete_mask().size) > _MOST_VOXELS:
            break
    return ranked[: len(images)], images


def _test(
    study: Study, old: Model, new: Model, parts: Split, device: str | None, progress: Progress
) -> Comparison | None:
    target, pairs = TARGETS[study.kind], []
    testable = [lesson for lesson in parts.held_back if lesson.has_complete_part]
    for lesson in track(testable, progress, "Comparing old and new"):
        stack = load_stack(study, lesson.image)
        before, after = (mark_model(model, lesson, stack, target, device) for model in (old, new))
        pairs.append((before, after))
    thresholds = rule_of(study, find_model(None, study)).threshold, new.card.threshold
    return compare(pairs, thresholds, target, parts.is_by_animal) if pairs else None


def _with_card(model: Model, **changes: Any) -> Model:
    return replace(model, card=replace(model.card, **changes))


def _extent(lessons: Sequence[Lesson]) -> str:
    accepted = sum(len(lesson.accepted) for lesson in lessons)
    rejected = counted(sum(len(lesson.rejected) for lesson in lessons), "rejected point")
    return f"{accepted:,} accepted and {rejected} on {counted(len(lessons), 'image')}"


def _verdict(result: Comparison | None, noun: str) -> str:
    if result is None:
        return (
            "There are too few reviewed images to tell whether it is better, so the old model "
            f"stays. A test needs {ENOUGH_LABELS} {noun}s in complete images or regions that no "
            "model has learned from, and images of other places to learn from."
        )
    source = "of other animals" if result.is_by_animal else "(not known to be of other animals)"
    test = (
        f"On {counted(result.labels, noun)} in {counted(result.images, 'held-back image')} "
        f"{source}, F1 went from {result.old.f1:.2f} to {result.new.f1:.2f}: "
        f"{counted(result.mended, 'error')} mended, {result.introduced:,} new."
    )
    if result.is_better:
        return f"{test} It is better, so the study now uses it. Detect again."
    if result.new.f1 > result.old.f1:
        return f"{test} That is too few to tell from chance, so the old model stays."
    return f"{test} It is not better, so the old model stays."
