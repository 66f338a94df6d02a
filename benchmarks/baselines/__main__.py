"""Train detectors from scratch on dendritic2-train, on one budget, and score them.

    cd benchmarks && python -m baselines [--steps N] [--sets SET ...] [NAME ...]

A step is 8 crops of 64 × 64 pixels, or as many pixels in smaller windows. Faster R-CNN and
Spotiflow need the packages in requirements.txt.
"""

import argparse
import time
from importlib import import_module

import torch
from detector_accuracy import TEST_SETS

from baselines.protocol import DEVICE, planes, report, train_own
from napari_pnn.detector.networks import ARCHITECTURES

BASELINES = ["regression", "yolo_grid", "faster_rcnn", "spotiflow_net"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[*ARCHITECTURES, *BASELINES])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--sets", nargs="*", default=TEST_SETS)
    args = parser.parse_args()
    images = planes("train")
    for name in args.names:
        torch.manual_seed(0)
        start = time.process_time()
        if name in ARCHITECTURES:
            model = train_own(name, images, args.steps)
        else:
            model = import_module(f"baselines.{name}").train(images, args.steps)
        print(f"{name}: {args.steps} steps on {DEVICE}, {time.process_time() - start:.0f} s of CPU")
        report(name, model, args.sets)


if __name__ == "__main__":
    main()
