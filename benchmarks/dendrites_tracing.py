"""Trace mapmanager-test's dendrites from their two ends, beside scikit-image on the whole stack.

python benchmarks/dendrites_tracing.py
"""

import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

from napari_pnn.spines.centrelines import STEP_UM, Centreline, resample
from napari_pnn.spines.tracing import trace

DATA = Path(__file__).resolve().parents[2] / "shared/data/spines/mapmanager-test"
VOXEL = np.array([1.0, 0.12, 0.12])


def plain_minimum_cost_path(stack, voxel, ends):
    first, last = map(tuple, ends.round().astype(int))
    cost = 1 / (1 + gaussian_filter(stack.astype(np.float32), (0.5, 2, 2))) ** 2
    search = MCP_Geometric(cost, sampling=tuple(voxel))
    search.find_costs([first], [last])
    return search.traceback(last)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def in_plane_distances(path, others):
    dense = np.vstack([resample(other * VOXEL, STEP_UM / 4) for other in others])
    return KDTree(dense[:, 1:]).query((path * VOXEL)[:, 1:])[0]


def main():
    cv2.setNumThreads(1)
    lengths = pd.read_csv(DATA / "lengths.csv").set_index(["image", "segment"])["length_um"]
    rows = []
    for name, nodes in pd.read_csv(DATA / "dendrites.csv").groupby("image"):
        stack = tifffile.imread(DATA / "images" / name)
        for segment, own in nodes.groupby("segment"):
            truth = own[["z", "y", "x"]].to_numpy()
            path, seconds = timed(trace, stack, VOXEL, truth[[0, -1]])
            length_um = Centreline(path * VOXEL).length_um
            rows.append(
                {
                    "image": name,
                    "segment": segment,
                    "farthest_um": in_plane_distances(path, [truth]).max(),
                    "length_error": length_um / lengths[name, segment] - 1,
                    "seconds": seconds,
                    "peer_seconds": timed(plain_minimum_cost_path, stack, VOXEL, truth[[0, -1]])[1],
                }
            )
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False))
    print(f"{table['peer_seconds'].sum() / table['seconds'].sum():.0f} times as fast as the peer")


if __name__ == "__main__":
    main()
