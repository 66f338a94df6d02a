"""Score a spine model and its dendrites on simulated stacks that played no part in making it.

python benchmarks/detector_simulated.py [--model FOLDER]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.evaluation import judge
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.detector.scoring import figures, pooled
from napari_pnn.pretraining.training_data import labelled
from napari_pnn.simulation.variety import simulate_any_lab
from napari_pnn.spines.centrelines import is_near
from napari_pnn.spines.proposing import propose

SEEDS = range(2_000_000, 2_000_012)
CASES = {
    "confocal": {"confocal": True, "pixel_um": 0.08, "field_um": 30},
    "two-photon": {"confocal": False, "pixel_um": 0.12},
    "Golgi": {"confocal": False, "pixel_um": 0.12, "golgi": True, "light": 8},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "spines")
    model = load_model(parser.parse_args().model)
    for name, case in CASES.items():
        outcomes, covered, right = [], [], []
        for seed in SEEDS:
            scene = simulate_any_lab(seed, **case)
            if case.get("golgi"):
                scene = replace(scene, stack=~scene.stack)
            found = detect(model, scene.stack, scene.pixel_um, scene.z_um)
            outcomes.append(judge(found, labelled(scene)))
            voxel, paths = (scene.z_um, scene.pixel_um, scene.pixel_um), propose(found.shafts)
            covered += list(is_near(np.vstack(scene.centrelines) * voxel, paths, 1))
            right += [
                near for path in paths for near in is_near(path, [scene.shafts[:, :3] * voxel], 1)
            ]
        print(
            f"{name}: F1 {figures(pooled(outcomes), model.card.threshold).f1:.2f};",
            f"{np.mean(covered):.0%} of the length is proposed, and {np.mean(right):.0%} is true",
        )


if __name__ == "__main__":
    main()
