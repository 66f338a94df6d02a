"""Fine-tuning a network on a study's decisions. The study changes models only for a better one."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_pnn.detector.card import ModelCard
from napari_pnn.detector.detections import Detections
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.slabs import working_grid
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.study.records import Role
from napari_pnn.study.settings import Rule
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, some_of
from napari_pnn.workflows.learning.comparison import (
    Comparison,
    Split,
    compare,
    split,
    tuned_threshold,
)
from napari_pnn.workflows.learning.learned_rule import learn_from
from napari_pnn.workflows.learning.reviewed_images import (
    ReviewedImage,
    noun_of,
    reach_of,
    reviewed_images,
)
from napari_pnn.workflows.points.detection import LOWEST_SCORE
from napari_pnn.workflows.points.models import (
    check_destination,
    find_model,
    keep_model,
    rule_of,
    save_copy,
    switch_model,
)

if TYPE_CHECKING:
    from napari_pnn.detector.model import Model

STEPS = 400
"""Under a minute on two cores."""
MOST_STEPS = 100_000
_MOST_VOXELS = 200_000_000  # At the model's scale. Training then holds about 2 GB.
_FACT = "teaching"


@dataclass(frozen=True)
class Training:
    """What a study remembers of one fine-tuning."""

    model: str
    """The digest of the new model's weights."""
    seen: list[str]
    """The keys of the images that it, or any model that it grew from, was trained on."""
    summary: str
    losses: list[float]


@dataclass(frozen=True, kw_only=True)
class FineTuning(Outcome):
    folder: Path
    """The study's copy of the new model, which it keeps whether or not it uses it."""
    comparison: Comparison | None
    """None where no complete labels could be held back."""


def trainings(study: Study) -> list[Training]:
    """Oldest first."""
    return [Training(**stored) for stored in study.fact(_FACT) or []]


def seen_by(study: Study, *digests: str) -> set[str]:
    return {key for past in trainings(study) if past.model in digests for key in past.seen}


def teach(
    study: Study,
    out: str | Path | None = None,
    *,
    architecture: str | None = None,
    steps: int = STEPS,
    role: Role = Role.PRIMARY,
    device: str | None = None,
    on_loss: Callable[[int, float], None] | None = None,
    progress: Progress = silent,
) -> FineTuning:
    """Fine-tune the study's model, or one of another `architecture`, and save it to `out` too.

    Nothing is written before the end, so cancelling leaves the study as it was.
    """
    old_folder, reviewed = find_model(None, study, role), reviewed_images(study, role)
    noun, reach = noun_of(study.kind, role), reach_of(study.kind)
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"The number of steps must be from 1 to {MOST_STEPS:,}, not {steps}.")
    if not any(each.accepted for each in reviewed):
        raise InputError(f"{study.folder}: no accepted {noun}s to learn from; review first")
    if out is not None:
        check_destination(study, Path(out))
    progress(0, "Loading the model")
    from napari_pnn.detector.model import load_model, save_model
    from napari_pnn.detector.prediction import detect
    from napari_pnn.detector.training import train
    from napari_pnn.workflows.learning.recipes import recipe_for, starting_point, tempered

    def found_by(model: Model, each: ReviewedImage) -> Detections:
        stack, voxel = load_stack(study, each.image), (each.image.pixel_um, each.image.z_um)
        return detect(model, stack, *voxel, min_score=LOWEST_SCORE, device=device)

    losses = []

    def note_loss(step: int, loss: float) -> None:
        losses.append(round(loss, 4))
        if on_loss:
            on_loss(step, loss)

    old, old_rule = load_model(old_folder), rule_of(study, old_folder, role)
    start, is_untrained = starting_point(study, old, architecture)
    problems: list[str] = []
    reviewed = _readable(study, reviewed, start.card, problems, part(progress, 0, 0.02))
    if not any(each.accepted for each in reviewed):
        raise InputError(some_of(problems))
    parts = split(reviewed, seen_by(study, old.card.digest, start.card.digest))
    used, images = _load(study, parts.training, start.card, part(progress, 0.02, 0.05))

    recipe = recipe_for(start.card.architecture, is_untrained, steps)
    training = part(progress, 0.05, 0.85)
    new = train(start, images, recipe, device=device, on_loss=note_loss, progress=training)
    if not is_untrained:
        new = tempered(start, new, sum(each.decisions for each in used))
    # Tuning on the held-out images would give the new model a head start on them.
    new_rule = replace(old_rule, learned=())
    tuning = track(used, part(progress, 0.85, 0.92), "Tuning the threshold")
    threshold = tuned_threshold(
        [each.matching(found_by(new, each), new_rule, reach) for each in tuning]
    )
    new_rule = replace(new_rule, threshold=threshold)

    comparison = None
    if parts.held_back:
        if list(old_rule.learned) != old.card.learned:  # It has seen the held-back decisions.
            old_rule = learn_from(study, [(each, found_by(old, each)) for each in used], role).rule
        contestants = (old, old_rule), (new, new_rule)
        comparison = _test(study, contestants, parts, found_by, part(progress, 0.92, 1))

    name = f"Fine-tuned {len(trainings(study)) + 1}" if out is None else Path(out).resolve().name
    new = _with_card(
        new,
        name=name,
        threshold=threshold,
        learned=[],
        data=f"{start.card.name}, fine-tuned on {_extent(used)}",
        scores={"held-back F1": round(comparison.new.f1, 3)} if comparison else {},
    )
    with tempfile.TemporaryDirectory() as scratch:
        save_model(new, Path(scratch, "model"))
        folder = keep_model(study, Path(scratch, "model"))
    summary = f"“{name}” was fine-tuned on {_extent(used)}"
    if len(used) < len(parts.training):
        summary += f", the most corrected of {len(parts.training)}"
    summary += f". {_verdict(comparison, parts, noun)}"
    seen = seen_by(study, start.card.digest) | {each.key for each in used}
    latest = Training(new.card.digest, sorted(seen), summary, losses)
    study.record_fact(_FACT, [asdict(each) for each in (*trainings(study), latest)], "Fine-tune")
    if comparison and comparison.is_better:
        switch_model(study, folder, role)
    if out is not None:
        summary += f" {save_copy(study, folder, new.card, out)}"
    return FineTuning(summary, problems, folder=folder, comparison=comparison)


def _readable(
    study: Study,
    reviewed: Sequence[ReviewedImage],
    card: ModelCard,
    problems: list[str],
    progress: Progress,
) -> list[ReviewedImage]:
    readable = []
    for each in track(reviewed, progress, "Checking images"):
        image = each.image
        with noting(problems, about=Path(image.path).name):
            working_grid(load_stack(study, image).shape, image.pixel_um, image.z_um, card.pixel_um)
            readable.append(each)
    return readable


def _load(
    study: Study, reviewed: Sequence[ReviewedImage], card: ModelCard, progress: Progress
) -> tuple[list[ReviewedImage], list[LabelledImage]]:
    """As many images as memory allows, the most corrected first, at the model's scale."""
    ranked = sorted(reviewed, key=lambda each: -each.decisions)
    images, voxels = [], 0
    for each in track(ranked, progress, "Reading images"):
        labelled = each.for_training(load_stack(study, each.image))
        images.append(labelled.at_working_scale(card.pixel_um))
        if (voxels := voxels + images[-1].complete_mask().size) > _MOST_VOXELS:
            break
    return ranked[: len(images)], images


def _test(
    study: Study,
    contestants: tuple[tuple[Model, Rule], tuple[Model, Rule]],
    parts: Split,
    found_by: Callable[[Model, ReviewedImage], Detections],
    progress: Progress,
) -> Comparison:
    reach, pairs = reach_of(study.kind), []
    testable = [each for each in parts.held_back if each.has_complete_part]
    for each in track(testable, progress, "Comparing old and new"):
        old, new = (
            each.matching(found_by(model, each), rule, reach) for model, rule in contestants
        )
        pairs.append((old, new))
    (_, old_rule), (_, new_rule) = contestants
    return compare(pairs, (old_rule.threshold, new_rule.threshold), reach, parts.is_by_animal)


def _with_card(model: Model, **changes: Any) -> Model:
    return replace(model, card=replace(model.card, **changes))


def _extent(reviewed: Sequence[ReviewedImage]) -> str:
    accepted = sum(each.accepted for each in reviewed)
    rejected = counted(sum(each.rejected for each in reviewed), "rejected point")
    return f"{accepted:,} accepted and {rejected} in {counted(len(reviewed), 'image')}"


def _verdict(result: Comparison | None, parts: Split, noun: str) -> str:
    if result is None:
        return f"It could not be tested, so the old model stays. {parts.obstacle}"
    source = "of other animals" if result.is_by_animal else "(not known to be of other animals)"
    test = (
        f"On {counted(result.labels, noun)} in {counted(result.images, 'held-out image')} "
        f"{source}, F1 went from {result.old.f1:.2f} to {result.new.f1:.2f}: "
        f"{counted(result.corrected, 'error')} corrected, {result.introduced:,} new."
    )
    if result.is_better:
        return f"{test} It is better, so the study now uses it. Detect again."
    if result.new.f1 > result.old.f1:
        return f"{test} That difference may be chance, so the old model stays."
    return f"{test} It is not better, so the old model stays."
