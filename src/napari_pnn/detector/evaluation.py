"""Run a model on labelled images and see what becomes of its detections."""

from collections.abc import Sequence

import numpy as np

from napari_pnn.detector.detections import Detections
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.model import Model
from napari_pnn.detector.prediction import detect
from napari_pnn.detector.scoring import Outcomes, match, pooled
from napari_pnn.detector.slabs import plane_spacing
from napari_pnn.progress import Progress, silent, track

_RADIUS_UM = 0.8
_RADIUS_Z_UM = 2.0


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
    z_um = plane_spacing(image.pixel_um, image.z_um)
    voxel = np.array([z_um, image.pixel_um, image.pixel_um])
    found_um, labels_um, reach_z = (
        found.zyx * voxel,
        image.positives * voxel,
        max(_RADIUS_Z_UM, z_um),
    )
    label = match(found_um, found.scores, labels_um, _RADIUS_UM, reach_z)
    hit = label >= 0
    errors = np.full(len(label), np.nan)
    errors[hit] = np.hypot(*(found_um[hit] - labels_um[label[hit]])[:, 1:].T)
    counts = hit | image.complete_mask()[tuple(np.rint(found.zyx).astype(int).T)]
    excuse = match(found_um[~hit], found.scores[~hit], image.doubtful * voxel, _RADIUS_UM, reach_z)
    counts[~hit] &= excuse < 0
    return Outcomes(found.scores[counts], errors[counts], len(labels_um))
