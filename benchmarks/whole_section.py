"""From a simulated section of 10,000 × 10,000 pixels and 10,000 nets to densities and intensities.

python benchmarks/whole_section.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_field

TILE, TILES, NETS_A_TILE, PIXEL_UM = 1000, 10, 100, 0.8


def make_section(folder):
    strengths = np.linspace(0.3, 0.9, NETS_A_TILE)
    field = simulate_field(0, strengths, size=TILE, pixel_um=PIXEL_UM)
    write_tiff(folder / "section.tif", np.tile(field.pixels, (TILES, TILES)), PIXEL_UM)


def run(title, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "napari_pnn", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"{title:8} {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
        f"{time.perf_counter() - start:5.1f} s by the clock, {usage.ru_maxrss / 1e6:.2f} GB",
        flush=True,
    )


def main(folder):
    make_section(folder / "images")
    run("New", "new", folder / "study", folder / "images", "--kind", "fields")
    run("Detect", "pnn", "detect", folder / "study")
    run("Analyse", "pnn", "analyse", folder / "study", "--out", folder / "out")
    print(pd.read_csv(folder / "out/regions.csv").dropna(axis=1).iloc[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
