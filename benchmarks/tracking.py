"""F1 of the links between days of mapmanager-test, whose `track` is withheld.

Beside consecutive days come harder cases: days farther apart, a registration that slips by up to
1.5 µm, and points that are placed less exactly. The baseline pairs by distance alone, within 2 µm.

python benchmarks/tracking.py
"""

import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_pnn import track_files
from napari_pnn.spines.registration import register
from napari_pnn.spines.tracking import Spines, describe, link

SET = Path(__file__).resolve().parents[2] / "shared" / "data" / "spines" / "mapmanager-test"
VOXEL = np.array([1.0, 0.12, 0.12])


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def links(table):
    """Pairs of rows that share a track on consecutive days."""
    days = [rows.reset_index() for _, rows in table.groupby("image")]
    joined = (one.merge(other, on="track") for one, other in pairwise(days))
    return {pair for rows in joined for pair in zip(rows.index_x, rows.index_y, strict=True)}


def link_f1(folder, scratch):
    """Through `spines track`."""
    truth = pd.read_csv(folder / "points.csv")
    truth[["image", "z", "y", "x"]].to_csv(scratch / "points.csv", index=False)
    tracked, _ = track_files(sorted(folder.glob("images/*.tif")), scratch / "points.csv")
    return f1(links(tracked), links(truth))


def by_distance(earlier, later):
    gain = 4 - cdist(earlier.places * (1 / 3, 1, 1), later.places * (1 / 3, 1, 1), "sqeuclidean")
    pairs = zip(*linear_sum_assignment(np.maximum(gain, 0), maximize=True), strict=True)
    return [pair for pair in pairs if gain[pair] > 0]


def slipped(places, rng):
    return places + np.sin(places[:, 1:2] / 7 + rng.uniform(0, 6, (1, 3))) * (0, 1.5, 0.5)


def jittered(places, rng):
    return places + rng.normal(0, (0.7, 0.4, 0.4), places.shape)


def harder_cases():
    days = []
    for name, rows in pd.read_csv(SET / "points.csv").groupby("image"):
        stack, places = (
            tifffile.imread(SET / "images" / name),
            rows[["z", "y", "x"]].to_numpy() * VOXEL,
        )
        spines = Spines.of(places, [describe(stack, VOXEL, place) for place in places])
        days.append((stack, spines, rows["track"].to_numpy()))

    def pairs(apart):
        for (stack, spines, tracks), (next_stack, later, next_tracks) in zip(
            days, days[apart:], strict=False
        ):
            warp = register(stack, next_stack, (VOXEL, VOXEL))
            yield spines.moved(warp), later, np.argwhere(tracks[:, None] == next_tracks)

    rng, near = np.random.default_rng(0), list(pairs(1))
    cases = {"consecutive": near, "two apart": list(pairs(2))}
    for change in (slipped, jittered):
        cases[change.__name__] = [
            (replace(a, places=change(a.places, rng)), *rest) for a, *rest in near * 5
        ]
    for name, case in cases.items():
        true = {(n, *pair) for n, (_, _, pairs) in enumerate(case) for pair in pairs}
        scores = {
            method.__name__: f1(
                {(n, *p) for n, (a, b, _) in enumerate(case) for p in method(a, b)}, true
            )
            for method in (link, by_distance)
        }
        yield {"days": name, "links": len(true), **scores}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"spines track: F1 {link_f1(SET, Path(scratch)):.3f}")
    print(pd.DataFrame(harder_cases()).round(3).to_string(index=False))
