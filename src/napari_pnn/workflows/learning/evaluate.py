"""How well a model finds what people have accepted in a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

import pandas as pd

from napari_pnn.detector.scoring import Curve, Figures, figures, pooled, precision_recall
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import check_size, load_stack
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns
from napari_pnn.workflows.common.outcome import counted, noting, require_some
from napari_pnn.workflows.learning.matching import ENOUGH_LABELS, Marks, mark_model
from napari_pnn.workflows.learning.reviewed_images import TARGETS, Target, lessons_of
from napari_pnn.workflows.learning.trainings import seen_by
from napari_pnn.workflows.points.models import find_model, rule_of


@dataclass(frozen=True)
class Evaluation:
    model: str
    threshold: float
    target: Target
    marks: Sequence[Marks]
    seen: set[str]
    """The keys of the lessons that the model was taught."""
    problems: Sequence[str] = ()

    @property
    def figures(self) -> Figures | None:
        """Where labels are complete; None if that is nowhere."""
        complete = [marks.where_complete for marks in self.marks if marks.lesson.has_complete_part]
        return figures(pooled(complete), self.threshold) if complete else None

    @property
    def curve(self) -> Curve:
        return precision_recall(pooled([marks.where_complete for marks in self.marks]))

    @property
    def summary(self) -> str:
        noun, lessons = self.target.noun, [marks.lesson for marks in self.marks]
        labels = sum(lesson.complete_labels for lesson in lessons)
        decided = pooled([marks.where_decided for marks in self.marks])
        lines = [
            f"“{self.model}” at threshold {self.threshold:.2f}; "
            f"a hit lies within {self.target.radius_um:g} µm of its label."
        ]
        if complete := self.figures:
            images = counted(sum(lesson.has_complete_part for lesson in lessons), "image")
            lines += [
                f"Where labels are complete ({counted(labels, noun)} in {images}): "
                f"precision {complete.precision:.3f}, recall {complete.recall:.3f}, "
                f"F1 {complete.f1:.3f}, AP {complete.ap:.3f}, {_position_error(complete)}."
            ]
            lines += [f"That is too few {noun}s to rely on."] * (labels < ENOUGH_LABELS)
        else:
            lines += ["Precision, F1 and AP are unknown until an image, or a part, is complete."]
        if decided.labels > labels:
            overall = figures(decided, self.threshold)
            lines += [
                f"Of all {counted(decided.labels, f'accepted {noun}')}: "
                f"recall {overall.recall:.3f}, {_position_error(overall)}."
            ]
        unseen = [marks for marks in self.marks if marks.lesson.key not in self.seen]
        if taught := len(self.marks) - len(unseen):
            lines += [f"It was taught on {taught} of these images, which flatters it."]
            if fair := replace(self, marks=unseen).figures:
                lines[-1] += f" On the others, F1 is {fair.f1:.3f}."
        return "\n".join(lines)

    def curve_table(self) -> pd.DataFrame:
        curve = self.curve
        return pd.DataFrame(
            {"threshold": curve.thresholds, "precision": curve.precision, "recall": curve.recall}
        )

    def mistakes_table(self) -> pd.DataFrame:
        rows = [
            {**position_columns(marks.lesson.image, (z, y, x)), "mistake": mistake}
            for marks in self.marks
            for mistake, find in (("miss", marks.misses), ("false alarm", marks.false_alarms))
            for z, y, x in find(self.threshold).tolist()
        ]
        return pd.DataFrame(rows, columns=[*POSITION_COLUMNS, "mistake"])


def evaluate_model(
    study: Study,
    model: str | Path | None = None,
    *,
    radius_um: float | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Run a model, by default the study's, on every reviewed image. The study does not change."""
    folder, lessons = find_model(model, study), lessons_of(study)
    target, threshold = TARGETS[study.kind], rule_of(study, folder).threshold
    if radius_um is not None:
        check_size("radius", radius_um)
        target = replace(target, radius_um=radius_um)
    if not any(len(lesson.accepted) for lesson in lessons):
        raise InputError(f"{study.folder}: no accepted {target.noun}s to test on; review first")
    progress(0, "Loading the model")
    from napari_pnn.detector.model import load_model

    loaded = load_model(folder)
    marks = []
    problems: list[str] = []
    for lesson in track(lessons, progress, "Evaluating"):
        with noting(problems, about=Path(lesson.image.path).name):
            marks.append(mark_model(loaded, lesson, load_stack(study, lesson.image), target))
    require_some(len(marks), problems)
    seen = seen_by(study, loaded.card.digest)
    return Evaluation(loaded.card.name, threshold, target, marks, seen, problems)


def _position_error(result: Figures) -> str:
    return "no hits" if isnan(result.error_um) else f"position error {result.error_um:.2f} µm"
