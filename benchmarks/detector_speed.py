"""Time detection, array in to spines and dendrites out, beside DeepD3's forward pass alone.

    python benchmarks/detector_speed.py [DAY ...]

By CPU time on one thread. The two take turns, and each is given its best time. The peer costs the
same on every plane, so it is timed on one and multiplied.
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
from napari_pnn.spines.proposing import propose

SHARED = Path(__file__).resolve().parents[2] / "shared"
PIXEL_UM, Z_UM, PEER_PIXEL_UM = 0.12, 1.0, 0.094
TURNS = 2


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("days", nargs="*", default=range(6))
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    model = load_model(SHIPPED_MODELS / "spines")
    peer = runpy.run_path(str(SHARED / "peers/deepd3_shape.py"))["DeepD3Shape"](8).eval()

    def spines_and_dendrites(stack):
        return propose(detect(model, stack, PIXEL_UM, Z_UM, device="cpu").shafts)

    for day in parser.parse_args().days:
        stack = tifffile.imread(SHARED / f"data/spines/mapmanager-test/images/day{day}.tif")
        sides = (16 * round(side * PIXEL_UM / PEER_PIXEL_UM / 16) for side in stack.shape[1:])
        plane, ours, theirs = torch.rand(1, 1, *sides), np.inf, np.inf
        for _ in range(TURNS):
            ours = min(ours, seconds(spines_and_dendrites, stack))
            theirs = min(theirs, seconds(peer, plane) * len(stack))
        print(f"day {day} {stack.shape}: {ours:.2f} s; peer {theirs:.1f} s; {theirs / ours:.1f} ×")


if __name__ == "__main__":
    main()
