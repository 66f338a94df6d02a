"""Train from scratch with 90% of dendritic2-train's labels removed.

    python benchmarks/sparse_labels.py [--steps N] [--sets SET ...] [RUN ...]

All runs have the same network, seed and budget, and take their threshold from dendritic2-val.
"""

import argparse
from dataclasses import replace

import numpy as np
from baselines.protocol import planes, report, train_own

KEPT = 0.1
# The share of labels kept, and how much an unlabelled look-alike counts as background.
RUNS = {"full": (1.0, 1.0), "naive": (KEPT, 1.0), "unknown": (KEPT, 0.0), "weak": (KEPT, KEPT)}


def thinned(images, share):
    """A random share of the labels, with nothing marked complete."""
    rng = np.random.default_rng(0)
    kept = [image.positives[rng.random(len(image.positives)) < share] for image in images]
    return [
        replace(image, positives=points, complete=False)
        for image, points in zip(images, kept, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", default=list(RUNS))
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--sets", nargs="*", default=["dendritic2-test"])
    args = parser.parse_args()
    for run in args.runs:
        share, unknown_weight = RUNS[run]
        model = train_own("unet", thinned(planes("train"), share), args.steps, unknown_weight)
        report(run, model, args.sets)


if __name__ == "__main__":
    main()
