"""Count the spines found in the same tissue as its light is turned down.

python benchmarks/detector_dimming.py [--model FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
from detector_accuracy import SHARED

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.pretraining.training_data import read_labelled_planes
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.microscope import Microscope

PHOTONS = (1000, 200, 50, 12)  # A pixel of 0.1 µm, on the shaft.
SEEDS = range(2_000_000, 2_000_008)


def simulated(photons):
    microscope = Microscope(photons=photons)
    return (simulate_dendrites(seed, microscope=microscope).stack for seed in SEEDS)


def real(photons):
    rng = np.random.default_rng(0)
    for image in read_labelled_planes(SHARED / "data/spines/dendritic2-val"):
        yield rng.poisson(photons * (image.stack / np.percentile(image.stack, 99.9)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "spines")
    model = load_model(parser.parse_args().model)
    for source in (simulated, real):
        counts = {n: sum(len(detect(model, s, 0.1).scores) for s in source(n)) for n in PHOTONS}
        shares = (f"{n} photons: {count / counts[PHOTONS[0]]:.0%}" for n, count in counts.items())
        print(source.__name__, *shares, sep="; ")


if __name__ == "__main__":
    main()
