"""F1 of the links between consecutive days of mapmanager-test, whose `track` is withheld."""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import pandas as pd

from napari_pnn import track_files

SET = Path(__file__).resolve().parents[2] / "shared" / "data" / "spines" / "mapmanager-test"


def links(table):
    """Pairs of rows that share a track on consecutive days."""
    days = [rows.reset_index() for _, rows in table.groupby("image")]
    joined = (one.merge(other, on="track") for one, other in pairwise(days))
    return {pair for rows in joined for pair in zip(rows.index_x, rows.index_y, strict=True)}


def link_f1(folder, scratch):
    truth = pd.read_csv(folder / "points.csv")
    truth[["image", "z", "y", "x"]].to_csv(scratch / "points.csv", index=False)
    tracked, _ = track_files(sorted(folder.glob("images/*.tif")), scratch / "points.csv")
    found, true = links(tracked), links(truth)
    return 2 * len(found & true) / (len(found) + len(true)), len(true)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        f1, count = link_f1(SET, Path(scratch))
    print(f"F1 {f1:.3f} on {count} links, in {time.perf_counter() - start:.1f} s")
