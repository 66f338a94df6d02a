"""The classifier on simulated descriptors: false positives without a difference, accuracy with one.

python benchmarks/classifier_simulated.py [STUDIES]
"""

import sys

import numpy as np
import pandas as pd

from napari_pnn.pnn.classifier import balanced_accuracy, reach_accuracy
from napari_pnn.workflows.nets.classification import HND, classify_animals, protocol_of
from napari_pnn.workflows.nets.classifier_settings import ClassifierSettings

PAIR = ("a", "b")
PAPER_NETS = (19, 88)
PLANTED_STUDIES = 10


def simulated_nets(seed, strengths=(0.5, 0.5), nets=(PAPER_NETS,) * 3, animals=(6, 6, 5)):
    """Groups a, b, … of these mean strengths. Animals differ in strength and in HND beyond it."""
    rng = np.random.default_rng(seed)
    nearness = np.outer(np.linspace(1, 0.6, 5), [1, 0, -1])
    rows = []
    for group, mean, (fewest, most), count in zip("abc", strengths, nets, animals, strict=False):
        for animal in range(count):
            own_mean, quirk = rng.normal(mean, 0.05), rng.normal(0, 0.05, nearness.shape)
            for strength in rng.normal(own_mean, 0.19, rng.integers(fewest, most + 1)).clip(0, 1):
                keypoints = 20 + rng.poisson(250 * strength)
                odds = np.exp(2 * strength * nearness + quirk)
                counts = rng.multinomial(keypoints, odds / odds.sum(axis=1, keepdims=True))
                intensity = rng.normal(20 * strength, 3)
                rows.append(
                    (group, f"m{animal}", keypoints, intensity, counts.ravel() / counts.sum())
                )
    return pd.DataFrame(rows, columns=["group", "animal", "keypoints", "wfa_intensity", "hnd"])


def is_significant(nets, seed, features=HND):
    """Whether the analysis's p is below 0.05. It stops as soon as that is ruled out."""
    settings = ClassifierSettings()
    protocol, *_ = protocol_of(nets, PAIR, settings, seed)
    runs = protocol.cross_validate(
        [(features, size) for size in settings.vocabulary_sizes], 1
    ).values()
    goal = max(balanced_accuracy(run.called_second[0], protocol.is_second) for run in runs)
    shuffles = protocol.shuffles()
    reached = 0
    for batch in np.array_split(shuffles, 40):
        reached += reach_accuracy([run.first_folds for run in runs], batch, goal).sum()
        if reached / len(shuffles) >= 0.05:
            return False
    return True


def main(studies=200):
    results = [
        classify_animals(simulated_nets(seed, (0.35, 0.65, 0.48)), PAIR, ClassifierSettings())
        for seed in range(PLANTED_STUDIES)
    ]
    accuracies = [result.score()["accuracy"] for result in results]
    print(
        f"{PLANTED_STUDIES} studies with a planted difference: accuracy {np.mean(accuracies):.1%}, "
        f"lowest {min(accuracies):.1%}, largest p {max(r.p_values[HND] for r in results):.4f}",
        flush=True,
    )
    nulls = {
        "19 to 88 nets an animal": (PAPER_NETS, PAPER_NETS),
        "10 to 20 nets against 70 to 88": ((10, 20), (70, 88)),
    }
    for number, (name, nets) in enumerate(nulls.items(), start=1):
        seeds = range(1000 * number, 1000 * number + studies)
        hits = sum(is_significant(simulated_nets(seed, nets=nets), seed) for seed in seeds)
        print(f"No difference, {name}: p < 0.05 in {hits} of {studies}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
