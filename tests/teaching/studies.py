"""Studies of bright spots, whose labels and whose models' faults are known."""

import json
import shutil

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_pnn import Study, new_study
from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.records import Shape, Status
from napari_pnn.workflows.learning.reviewed_images import COMPLETE_REGION
from napari_pnn.workflows.points import models, review, shapes
from napari_pnn.workflows.points.detection import propose

SPOTS = [(0, y, x) for y in range(12, 90, 16) for x in range(12, 90, 16)]


def spot_study(folder, animals=2, kind="spines", pixel_um=0.2, complete=True):
    """Each animal has one plane with 25 spots, all accepted."""
    for number in range(animals):
        plane = np.zeros((1, 96, 96))
        plane[tuple(np.transpose(SPOTS))] = 2000
        counts = np.random.default_rng(number).poisson(gaussian_filter(plane, (0, 1.5, 1.5)) + 5)
        write_tiff(folder / f"images/g/m{number}/a.tif", counts[0].astype(np.uint16), pixel_um)
    new_study(folder / "study", folder / "images", kind)
    study = Study(folder / "study")
    for image in study.images():
        review.revise(study, image, add=SPOTS)
        if complete:
            review.mark_complete(study, image)
    return study


def draw_region(study, image, top, left, bottom, right):
    outline = [[top, left], [top, right], [bottom, right], [bottom, left]]
    shapes.redraw(study, [], [Shape(image_id=image.id, role=COMPLETE_REGION, outline=outline)])


def altered_model(folder, shipped="spines", **card):
    shutil.copytree(SHIPPED_MODELS / shipped, folder)
    file = folder / CARD_FILE
    file.write_text(json.dumps(json.loads(file.read_text()) | card))
    return folder


def proposed_study(folder, images=6, seed=0):
    """Each image has 64 proposals. The right ones have a high first feature, whatever their score.

    Gives the study and, by image, whether each proposal is right.
    """
    for number in range(images):
        write_tiff(folder / f"images/g/m{number}/a.tif", np.full((170, 170), number, np.uint8), 0.2)
    new_study(folder / "study", folder / "images", "spines")
    study, rng = Study(folder / "study"), np.random.default_rng(seed)
    models.use_model(study, SHIPPED_MODELS / "spines")
    review.set_threshold(study, 0.5)
    width = load_model(SHIPPED_MODELS / "spines").network.width + 2
    places = [(0, y, x) for y in range(10, 170, 20) for x in range(10, 170, 20)]
    truth = {}
    for image in study.images():
        truth[image.id] = is_right = rng.random(len(places)) < 0.5
        features = rng.normal(0, 0.2, (len(places), width))
        features[:, 0] += 2 * is_right
        found = np.column_stack([places, rng.uniform(0.35, 0.9, len(places)).round(4)]).tolist()
        propose(study, image, found, study.settings.model, features=features)
    return study, truth


def review_by(study, image, truth):
    """Decide what is shown."""
    pairs = list(zip(study.points(image), truth[image.id], strict=True))
    for status, verdict in ((Status.ACCEPTED, True), (Status.REJECTED, False)):
        review.decide(
            study, [p for p, right in pairs if p.is_undecided(0.5) and right == verdict], status
        )
