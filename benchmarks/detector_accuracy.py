"""Score a spine model on the real test sets, with the shared scorer and only the pixel size given.

    python benchmarks/detector_accuracy.py [--model FOLDER] [SET ...]

The test sets are for reporting a finished model. Choose nothing by them.
"""

import argparse
import json
import runpy
from pathlib import Path

import cv2
import pandas as pd
import tifffile

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect

SHARED = Path(__file__).resolve().parents[2] / "shared"
TEST_SETS = ["dendritic2-test", "smirnov-test", "mapmanager-test"]


def read_stack(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[None]


def detect_in_set(model, folder):
    pixel_um = json.loads((folder / "scoring.json").read_text())["pixel_um"]
    tables = []
    for path in sorted((folder / "images").iterdir()):
        found = detect(model, read_stack(path), pixel_um, min_score=0.02)
        table = pd.DataFrame(found.zyx, columns=["z_px", "y_px", "x_px"])
        tables.append(table.assign(image=path.name, score=found.scores))
    return pd.concat(tables, ignore_index=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=TEST_SETS)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "spines")
    args = parser.parse_args()
    model = load_model(args.model)
    score = runpy.run_path(str(SHARED / "score_points.py"))["score"]
    print(f"{model.card.name} ({model.card.digest}), threshold {model.card.threshold}")
    for name in args.sets:
        folder = SHARED / "data/spines" / name
        found = detect_in_set(model, folder)
        for region, figures in score(folder, found, model.card.threshold).items():
            print(name, region, *(f"{key}={value:.3f}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
