"""How often each run of the classifier finds a difference in gain, in noise and in the mesh.

python -m benchmarks.brightness_matching [STUDIES]

Simulated nets are imaged once in each way. A study then draws 6 animals against 6 from that pool,
10 different nets each, and only the second group gets the change.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.classifier_simulated import PAIR, is_significant
from napari_pnn.pnn.hnd import describe
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.pnn.matching import common_exposure, match_exposure, measure_exposure
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.workflows.nets.classification import HND, MATCHED

POOL, ANIMALS, NETS, PIXEL_UM, PEAK = 200, 6, 10, 0.124, 2.0


def imaged(**options):
    strengths = np.random.default_rng(0).normal(0.6, 0.15, POOL)
    nets = [simulate_net(seed, strength, **options) for seed, strength in enumerate(strengths)]
    return np.array(nets, np.float32) * np.float32(255 / 4095)


def hnds(nets):
    return [describe(find_keypoints(net, PEAK)[:, :2]).ravel() for net in nets]


def matched_hnds(first, second):
    nets = [*first, *second]
    target = common_exposure([measure_exposure(net, PIXEL_UM) for net in nets], PEAK)
    found = hnds(match_exposure(net, PIXEL_UM, target, seed) for seed, net in enumerate(nets))
    return found[:POOL], found[POOL:]


def study(seed, plain, matched):
    nets = np.random.default_rng(seed).permutation(POOL)[: 2 * ANIMALS * NETS]
    rows = [
        (PAIR[side], f"m{animal}", plain[side][net], matched[side][net])
        for (side, animal, _), net in np.ndenumerate(nets.reshape(2, ANIMALS, NETS))
    ]
    table = pd.DataFrame(rows, columns=["group", "animal", "hnd", "matched_hnd"])
    return table.assign(keypoints=0, wfa_intensity=0)


def main(studies=60):
    nets = imaged()
    noise = np.random.default_rng(1).standard_normal(nets.shape, np.float32)
    changes = {
        "0.7 times the gain": lambda: 0.7 * nets,
        "Added noise, SD 20 of 255": lambda: nets + 20 * noise,
        "A fifth of the photons": lambda: nets + np.sqrt(nets) * noise,
        "Holes 1.4 times as wide": lambda: imaged(mesh_scale=1.4),
        "Holes twice as wide": lambda: imaged(mesh_scale=2),
    }
    unchanged = hnds(nets)
    for name, change in changes.items():
        changed = change()
        plain, matched = (unchanged, hnds(changed)), matched_hnds(nets, changed)
        counts = [
            sum(is_significant(study(seed, plain, matched), seed, run) for seed in range(total))
            for run, total in ((HND, studies // 6), (MATCHED, studies))
        ]
        print(
            f"{name}: p < 0.05 in {counts[0]} of {studies // 6} by the paper's method, "
            f"and in {counts[1]} of {studies} brightness-matched",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
