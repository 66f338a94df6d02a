"""Teach the shipped model one dendrite of another lab, and score it on another dendrite.

    python benchmarks/teaching.py [--simulated] [--no-regions]

A study of mapmanager-test gets the 99 labels of segment 4 and a complete region around that
segment. Teach runs with its defaults, and segment 2 is scored. The taught model is thrown away.
Choose settings only by --simulated: there, too, labels mark a spine's tip and not its head.
"""

import argparse
import runpy
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from detector_accuracy import SHARED, detect_in_set
from scipy.spatial import KDTree

from napari_pnn import ReadOptions, Study, new_study
from napari_pnn.detector.model import load_model
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.tissue import Tissue
from napari_pnn.study.records import Shape
from napari_pnn.workflows.labels.importing import import_positions
from napari_pnn.workflows.learning.reviewed_images import COMPLETE_REGION
from napari_pnn.workflows.learning.teach import teach
from napari_pnn.workflows.points import shapes
from napari_pnn.workflows.points.models import find_model
from napari_pnn.workflows.spines.days.sites import make_site

REAL = SHARED / "data/spines/mapmanager-test"
TAUGHT, SCORED = 4, 2
PIXEL_UM, Z_UM, REGION_UM, TIP_UM = 0.12, 1.0, 3.5, 0.6


def simulate_set(folder):
    """A stand-in for mapmanager-test: the left third of each stack is the segment to teach."""
    points, dendrites = [], []
    for seed in range(6):
        name = f"day{seed}.tif"
        simulated = simulate_dendrites(
            2_000_000 + seed,
            shape=(12, 480, 480),
            pixel_um=PIXEL_UM,
            z_um=Z_UM,
            spines_per_um=0.6,
            tissue=Tissue(axons=4, head_brightness=0.8),
        )
        write_tiff(folder / "images" / name, simulated.stack, PIXEL_UM, Z_UM)
        shafts, heads = np.vstack(simulated.centrelines), simulated.spines
        outward = (heads - shafts[KDTree(shafts[:, 1:]).query(heads[:, 1:])[1]]) * (0, 1, 1)
        tips = heads + outward / np.linalg.norm(outward, axis=1)[:, None] * TIP_UM / PIXEL_UM
        tips = tips[simulated.visibility >= 0.8].clip(0, 479)
        border = np.quantile(shafts[:, 2], 1 / 3)
        for tables, zyx in ((points, tips), (dendrites, shafts)):
            segment = np.where(zyx[:, 2] < border, TAUGHT, SCORED)
            tables.append(pd.DataFrame(zyx, columns=[*"zyx"]).assign(image=name, segment=segment))
    pd.concat(points).to_csv(folder / "points.csv")
    pd.concat(dendrites).to_csv(folder / "dendrites.csv")
    (folder / "scoring.json").write_bytes((REAL / "scoring.json").read_bytes())
    return folder


def rows_of(table, image):
    return table[(table.image == image.name) & (table.segment == TAUGHT)][[*"zyx"]].to_numpy()


def outlines_around(centreline, image):
    """What a person would draw round a dendrite: a band as wide as the scorer counts."""
    band = np.zeros((image.height, image.width), np.uint8)
    for _, y, x in centreline:
        cv2.circle(band, (round(x), round(y)), round(REGION_UM / PIXEL_UM), 1, cv2.FILLED)
    contours, _ = cv2.findContours(band, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour[:, 0, ::-1].tolist() for contour in contours]


def labelled_study(folder, path, with_regions):
    new_study(path, folder / "images", "spines", options=ReadOptions(pixel_um=PIXEL_UM, z_um=Z_UM))
    study = Study(path)
    points, dendrites = (pd.read_csv(folder / name) for name in ("points.csv", "dendrites.csv"))
    for image in study.images():
        import_positions(study, image, rows_of(points, image), "points.csv")
        for outline in outlines_around(rows_of(dendrites, image), image) if with_regions else []:
            region = Shape(image_id=image.id, role=COMPLETE_REGION, outline=outline)
            shapes.redraw(study, [], [region])
    if folder == REAL:  # Six days of one branch.
        make_site(study, study.images())
    return study


def report(title, model_folder, folder):
    model = load_model(model_folder)
    score = runpy.run_path(str(SHARED / "score_points.py"))["score"]
    figures = score(folder, detect_in_set(model, folder), model.card.threshold, SCORED)["near"]
    print(title, model.card.digest, *(f"{key}={value:.3f}" for key, value in figures.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--no-regions", action="store_true", help="mark nothing complete")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = simulate_set(Path(scratch, "set")) if args.simulated else REAL
        with labelled_study(folder, Path(scratch, "study"), not args.no_regions) as study:
            report("shipped", find_model(None, study), folder)
            start = time.perf_counter()
            taught = teach(study)
            print(f"{taught.summary}\nTeaching took {time.perf_counter() - start:.0f} s.")
            report("taught", taught.folder, folder)


if __name__ == "__main__":
    main()
