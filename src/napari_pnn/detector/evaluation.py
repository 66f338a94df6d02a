"""Run a model on labelled images and see what becomes of its detections."""

from collections.abc import Sequence

import numpy as np

from napari_pnn.calibration import plane_spacing
from napari_pnn.detector.detections import Detections
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model
from napari_pnn.detector.prediction import detect
from napari_pnn.detector.scoring import SPINE_REACH, Labels, Matching, Outcomes, pooled
from napari_pnn.progress import Progress, silent, track


def evaluate(
    model: Model,
    images: Sequence[LabelledImage],
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> Outcomes:
    outcomes = []
    for image in track(images, progress, "Evaluating"):
        found = detect(
            model, image.stack, image.pixel_um, image.z_um, min_score=0.02, device=device
        )
        outcomes.append(judge(found, image))
    return pooled(outcomes)


def judge(found: Detections, image: LabelledImage) -> Outcomes:
    """A detection without a label is a false alarm only where labels are complete."""
    voxel_um = np.array([plane_spacing(image.pixel_um, image.z_um), image.pixel_um, image.pixel_um])
    complete = image.complete_mask()

    def is_complete_at(zyx: np.ndarray) -> np.ndarray:
        return complete[tuple(np.rint(zyx).astype(int).clip(0, np.array(complete.shape) - 1).T)]

    labels = Labels(image.positives, image.negatives, image.doubtful, voxel_um, is_complete_at)
    return Matching(found.zyx, found.scores, labels, SPINE_REACH).where_known
