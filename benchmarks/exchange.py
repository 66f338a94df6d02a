"""CPU time to import and export many points, and how long the study is held meanwhile.

Usage: python benchmarks/exchange.py [POINTS [FORMAT...]]
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn import Study, export_study, import_labels, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.database import Database

IMAGES, SHAPE = 100, (4, 512, 512)


def held_seconds():
    """A list that gains the CPU time of each transaction from now on."""
    held, transaction = [], Database.transaction

    @contextmanager
    def timed(database, **options):
        start = time.process_time()
        with transaction(database, **options):
            yield
        held.append(time.process_time() - start)

    Database.transaction = timed
    return held


def main(count="200000", *formats):
    rng, held = np.random.default_rng(0), held_seconds()

    def report(name, work, *args, **options):
        held.clear()
        start = time.process_time()
        work(*args, **options)
        print(f"{name:14}{time.process_time() - start:6.1f} s, held {max(held, default=0):.1f} s")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for number in range(IMAGES):
            write_tiff(folder / f"images/{number}.tif", np.full(SHAPE, number, np.uint8), 0.1, 1.0)
        table = pd.DataFrame(rng.uniform(0, 511, (int(count), 2)), columns=["y_px", "x_px"])
        table["z_px"] = rng.integers(SHAPE[0], size=len(table))
        table["image"] = rng.integers(IMAGES, size=len(table))
        table.round(2).to_csv(folder / "labels.csv", index=False)
        new_study(folder / "study", folder / "images", "spines")
        with Study(folder / "study") as study:
            report("import", import_labels, study, folder / "labels.csv")
            report("import again", import_labels, study, folder / "labels.csv")
            for format in formats or ("csv", "xlsx", "imagej", "qupath", "voc", "yolo", "png"):
                report(f"export {format}", export_study, study, folder / "out", format=format)


if __name__ == "__main__":
    main(*sys.argv[1:])
