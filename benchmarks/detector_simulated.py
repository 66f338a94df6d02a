"""Score a spine model on simulated stacks that played no part in making it.

python benchmarks/detector_simulated.py [--model FOLDER]
"""

import argparse
from pathlib import Path

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.evaluation import evaluate
from napari_pnn.detector.model import load_model
from napari_pnn.detector.scoring import figures, pooled
from napari_pnn.pretraining.training_data import labelled
from napari_pnn.simulation.variety import simulate_any_lab

SEEDS = range(2_000_000, 2_000_020)
CASES = {
    "confocal, 0.03 µm": {"confocal": True, "pixel_um": 0.03, "field_um": 20},
    "confocal, 0.06 µm": {"confocal": True, "pixel_um": 0.06, "field_um": 30},
    "two-photon, 0.12 µm": {"confocal": False, "pixel_um": 0.12},
    "decoys only, confocal": {"confocal": True, "pixel_um": 0.12, "spiny": False},
    "decoys only, two-photon": {"confocal": False, "pixel_um": 0.12, "spiny": False},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, default=SHIPPED_MODELS / "spines")
    model = load_model(parser.parse_args().model)
    for name, case in CASES.items():
        images = (labelled(simulate_any_lab(seed, **case)) for seed in SEEDS)
        outcomes = pooled([evaluate(model, [image]) for image in images])
        if outcomes.labels:
            result = vars(figures(outcomes, model.card.threshold))
            print(f"{name}: {outcomes.labels} spines", *(f"{k}={v:.3f}" for k, v in result.items()))
        else:
            alarms = (outcomes.scores >= model.card.threshold).sum()
            print(f"{name}: {alarms / len(SEEDS):.1f} false alarms a stack")


if __name__ == "__main__":
    main()
