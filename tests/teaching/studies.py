"""Studies of bright spots, whose labels and whose models' faults are known."""

import json
import shutil

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_pnn import Study, new_study
from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.records import Shape
from napari_pnn.workflows.learning.reviewed_images import COMPLETE_REGION
from napari_pnn.workflows.points import review, shapes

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
