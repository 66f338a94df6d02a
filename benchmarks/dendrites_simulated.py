"""Proposed dendrites against simulated truth, on seeds that chose no setting.

python benchmarks/dendrites_simulated.py
"""

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.tissue import Tissue
from napari_pnn.spines.proposing import propose

SEEDS = range(4_000_000, 4_000_008)
CONFOCAL = Microscope(blur_um=0.11, blur_z_um=0.35, photons=30, exposure=0.3)
CASES = {
    "two-photon": {"microscope": Microscope()},
    "confocal": {"microscope": CONFOCAL, "pixel_um": 0.06, "z_um": 0.3, "shape": (20, 400, 400)},
    "blurred, large heads": {
        "microscope": Microscope(blur_um=0.3, blur_z_um=1.1),
        "tissue": Tissue(head_um=0.8),
    },
    "dim and crowded": {
        "microscope": Microscope(photons=10),
        "tissue": Tissue(tilt=1.2, axons=4),
        "spines_per_um": 2.0,
    },
}


def score(case):
    covered, right = [], []
    for seed in SEEDS:
        scene = simulate_dendrites(seed, **case)
        voxel = np.array([scene.z_um, scene.pixel_um, scene.pixel_um])
        paths = [path * voxel for path in propose(scene.stack, voxel)]
        truth, proposed = np.vstack(scene.centrelines) * voxel, np.vstack(paths)
        covered += list(KDTree(proposed).query(truth)[0] < 1)
        right += list(KDTree(truth).query(proposed)[0] < 1)
    return {
        "true length that is proposed": np.mean(covered),
        "proposed length that is true": np.mean(right),
    }


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(pd.DataFrame({name: score(case) for name, case in CASES.items()}).round(3).to_string())
