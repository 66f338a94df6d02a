"""Head sizes and proposed dendrites against simulated truth, on seeds that chose no setting.

python benchmarks/dendrites_simulated.py
"""

from functools import partial

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.tissue import Tissue
from napari_pnn.spines.centrelines import Centreline
from napari_pnn.spines.measures import FWHM_PER_SIGMA, UNUSABLE_SIZE, Doubt, measure_spines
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
    spines, covered, right = [], [], []
    for seed in SEEDS:
        scene = simulate_dendrites(seed, **case)
        voxel = np.array([scene.z_um, scene.pixel_um, scene.pixel_um])
        paths = [path * voxel for path in propose(scene.stack, voxel)]
        truth, proposed = np.vstack(scene.centrelines) * voxel, np.vstack(paths)
        covered += list(KDTree(proposed).query(truth)[0] < 1)
        right += list(KDTree(truth).query(proposed)[0] < 1)
        lines = list(map(Centreline, paths))
        measure = partial(measure_spines, [scene.stack], 0, voxel, scene.spines.round(), lines, 3.5)
        found, told = measure(), measure(FWHM_PER_SIGMA * case["microscope"].blur_um)
        distances, _ = KDTree(truth).query(scene.spines * voxel)
        columns = {
            "true_um": scene.head_diameters_um,
            "error": found.head_diameter_um / scene.head_diameters_um - 1,
            "told_error": told.head_diameter_um / scene.head_diameters_um - 1,
            "distance_error": found.shaft_distance_um - distances,
            "doubts": found.doubts,
        }
        spines.append(pd.DataFrame(columns))
    table = pd.concat(spines)
    is_large = table["true_um"] > FWHM_PER_SIGMA * case["microscope"].blur_um
    large, small = table[is_large], table[~is_large]
    usable = large[large["doubts"] & int(UNUSABLE_SIZE) == 0]
    return {
        "heads larger than the blur": len(large),
        "median head error, all": large["error"].abs().median(),
        "the same, resolution given": large["told_error"].abs().median(),
        "share that is averaged": len(usable) / len(large),
        "median head error, averaged": usable["error"].abs().median(),
        "median head bias, averaged": usable["error"].median(),
        "smaller heads that are flagged": (small["doubts"] & int(~Doubt.SATURATED) > 0).mean(),
        "median distance error, µm": table["distance_error"].abs().median(),
        "true length that is proposed": np.mean(covered),
        "proposed length that is true": np.mean(right),
    }


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(pd.DataFrame({name: score(case) for name, case in CASES.items()}).round(3).to_string())
