"""Score a spine model on the real sets at its own threshold, given only their calibration.

python benchmarks/detector_accuracy.py [--model FOLDER]
"""

import argparse
import json
import runpy
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.spines.centrelines import Centreline, assign, is_near, steady
from napari_pnn.spines.proposing import propose

SHARED = Path(__file__).resolve().parents[2] / "shared"
SETS = SHARED / "data/spines"
TEST_SETS = ["dendritic2-test", "smirnov-test", "mapmanager-test"]
PHOTONS = (200, 50)  # In a pixel of the brightest shaft.
MAP_MANAGER_VOXEL = np.array([1.0, 0.12, 0.12])


def read_stack(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[None]


def detect_each(model, folder, change=np.asarray):
    rules = json.loads((folder / "scoring.json").read_text())
    voxel = rules["pixel_um"], rules.get("z_um")
    return {
        path.name: detect(model, change(read_stack(path)), *voxel, min_score=0.02)
        for path in sorted((folder / "images").iterdir())
    }


def as_table(found):
    return pd.concat(
        pd.DataFrame(each.zyx, columns=["z_px", "y_px", "x_px"]).assign(
            image=name, score=each.scores, over_shaft=each.over_shaft
        )
        for name, each in found.items()
    ).reset_index(drop=True)


def detect_in_set(model, folder):
    return as_table(detect_each(model, folder))


def report_points(folder, table, threshold, segment=None):
    score = runpy.run_path(str(SHARED / "score_points.py"))["score"]
    for rule, rows in {"": table[~table.over_shaft], " with --over-shaft": table}.items():
        for region, result in score(folder, rows, threshold, segment).items():
            result["count/labels"] = result["recall"] / result["precision"]
            name = f"{folder.name}{f' segment {segment}' * bool(segment)}{rule}, {region}:"
            print(name, *(f"{key}={value:.3f}" for key, value in result.items()))


def report_dendrites(folder, found, threshold):
    """Each traced segment against the proposed dendrites that mostly run along it."""
    labels = pd.read_csv(folder / "points.csv").value_counts(["image", "segment"])
    lengths = pd.read_csv(folder / "lengths.csv").set_index(["image", "segment"]).length_um
    rows = []
    for name, nodes in pd.read_csv(folder / "dendrites.csv").groupby("image"):
        each, lines = found[name], []
        for path in propose(each.shafts):
            lines.append(Centreline(path, lines))
        spines = each.zyx[(each.scores >= threshold) & ~each.over_shaft] * MAP_MANAGER_VOXEL
        owners = assign(spines, lines, 3.5).dendrite
        for segment, own in nodes.groupby("segment"):
            truth = steady(own[["z", "y", "x"]].to_numpy() * MAP_MANAGER_VOXEL)
            same = [
                n for n, line in enumerate(lines) if is_near(line.points, [truth], 1).mean() > 0.5
            ]
            rows.append(
                {
                    "segment": segment,
                    "covered": is_near(truth, [line.points for line in lines], 1).mean(),
                    "spines": np.isin(owners, same).sum(),
                    "um": sum(lines[n].length_um for n in same),
                    "labels": labels[name, segment],
                    "labelled_um": lengths[name, segment],
                }
            )
    for segment, days in pd.DataFrame(rows).groupby("segment"):
        daily = (days.spines / days.um) / (days.labels / days.labelled_um)
        total = days.sum()
        pooled = (total.spines / total.um) / (total.labels / total.labelled_um)
        print(f"segment {segment}: share proposed", days.covered.round(2).tolist())
        print(
            f"segment {segment}: density against the labeller's {pooled:.2f}",
            daily.round(2).tolist(),
        )


def report_noise(model):
    rng, folder = np.random.default_rng(0), SETS / "dendritic2-val"

    def counts(change):
        table = as_table(detect_each(model, folder, change))
        passed = table[table.score >= model.card.threshold]
        return np.array([(~passed.over_shaft).sum(), len(passed)])

    clean = counts(np.asarray)
    for n in PHOTONS:
        share = (
            counts(lambda plane, n=n: rng.poisson(n * (plane / np.percentile(plane, 99.9)))) / clean
        )
        print(f"count at {n} photons: {share[0]:.0%}, with --over-shaft {share[1]:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "spines")
    model = load_model(parser.parse_args().model)
    threshold = model.card.threshold
    print(f"{model.card.name} ({model.card.digest}), threshold {threshold}")
    for name in ("smirnov-test", "gong-val", "dendritic2-test"):
        report_points(SETS / name, detect_in_set(model, SETS / name), threshold)
    folder = SETS / "mapmanager-test"
    found = detect_each(model, folder)
    for segment in (2, 4):
        report_points(folder, as_table(found), threshold, segment)
    if model.card.sees_shafts:
        report_dendrites(folder, found, threshold)
    report_noise(model)


if __name__ == "__main__":
    main()
