"""Time detection on the CPU, array in to points out, beside DeepD3's forward pass alone.

    python benchmarks/detector_speed.py [--threads N]

The two take turns, and each is given its best time. The peer costs the same on every plane, so
it is timed on one and multiplied.
"""

import argparse
import runpy
import time
from pathlib import Path

import cv2
import numpy as np
import tifffile
import torch

from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.tissue import Tissue

SHARED = Path(__file__).resolve().parents[2] / "shared"
PEER_PIXEL_UM = 0.094
TURNS = 3


def crowded(pixel_um, z_um):
    """50 × 1024 × 1024, from copies of a simulated block that is full of dendrites."""
    block = simulate_dendrites(
        0,
        shape=(10, 512, 512),
        pixel_um=pixel_um,
        z_um=z_um,
        spines_per_um=1.5,
        tissue=Tissue(dendrites=round(80 * pixel_um)),
    )
    return np.tile(block.stack, (5, 2, 2)), pixel_um, z_um


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    threads = parser.parse_args().threads
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    model = load_model(SHIPPED_MODELS / "spines")
    peer = runpy.run_path(str(SHARED / "peers/deepd3_shape.py"))["DeepD3Shape"](8).eval()
    real = tifffile.imread(SHARED / "data/spines/mapmanager-test/images/day0.tif")
    cases = {
        "Map Manager": (real, 0.12, 1.0),
        "crowded two-photon": crowded(0.12, 1.0),
        "crowded confocal": crowded(0.04, 0.3),
    }
    for name, (stack, pixel_um, z_um) in cases.items():
        sides = (16 * round(side * pixel_um / PEER_PIXEL_UM / 16) for side in stack.shape[1:])
        plane, ours, theirs = torch.rand(1, 1, *sides), np.inf, np.inf
        for _ in range(TURNS):
            seconds, found = timed(detect, model, stack, pixel_um, z_um, device="cpu")
            ours, theirs = min(ours, seconds), min(theirs, timed(peer, plane)[0] * len(stack))
        print(
            f"{name} {stack.shape}: {len(found.scores)} spines in {ours:.2f} s; "
            f"peer {theirs:.1f} s; {theirs / ours:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
