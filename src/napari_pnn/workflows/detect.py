"""Detect: a study's points and, in a study of spines, the dendrites that they sit on."""

from collections.abc import Sequence
from pathlib import Path

from napari_pnn.detector.detections import Detections
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.contrast import contrast_remark
from napari_pnn.workflows.common.outcome import Outcome
from napari_pnn.workflows.points.detection import detect_points
from napari_pnn.workflows.spines.proposing import (
    due_images,
    is_left_to_the_model,
    propose_in,
    store_proposals,
)


def detect_study(
    study: Study,
    images: Sequence[Image] | None = None,
    *,
    model: str | Path | None = None,
    min_score: float | None = None,
    over_shaft: bool | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Detect in `images`, or in all whose detection is missing or outdated.

    Each image is stored as soon as it is done, so a cancelled run resumes where it stopped.
    `model`, `min_score` and `over_shaft` become the whole study's.
    """
    traced: set[int] = set()
    without_shafts: dict[int, Image] = {}

    def trace(image: Image, found: Detections) -> None:
        if is_left_to_the_model(study, image):
            if found.shafts is None:
                without_shafts[image.id] = image
            else:
                store_proposals(study, image, found.shafts)
                traced.add(image.id)

    has_dendrites = study.kind is Kind.SPINES
    points = detect_points(
        study,
        images,
        model=model,
        min_score=min_score,
        over_shaft=over_shaft,
        then=trace if has_dendrites else None,
        progress=part(progress, 0, 0.95),
    )
    if not has_dendrites:
        return points
    # A model that sees no shafts, or a cancelled run, leaves images with spines and no dendrites.
    left = {one.id: one for one in ([] if images else due_images(study)) if study.is_detected(one)}
    rest = [image for image in (left | without_shafts).values() if image.id not in traced]
    problems = propose_in(study, rest, part(progress, 0.95, 1)).problems
    summary = points.summary + contrast_remark(images or study.images())
    return Outcome(summary, [*points.problems, *problems])
