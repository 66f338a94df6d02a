"""Studies of the usual size and of ten times it, on simulated images. Needs a display.

Run `python benchmarks/scale.py [memory] [spines] [nets]`; without a name, all three run.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
import psutil
import tifffile
from qtpy.QtWidgets import QApplication

from napari_pnn import Study, export_study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.ui.launch import open_docks
from napari_pnn.workflows.nets.patterns import cluster_nets
from napari_pnn.workflows.points.detection import propose


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def peak_bytes(*arguments):
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.02)
    assert process.wait() == 0
    return peak


def memory(folder):
    tile = simulate_dendrites(0, shape=(16, 512, 512), pixel_um=0.1, z_um=0.5).stack
    imports = peak_bytes("-c", "import napari_pnn.workflows.points.detection, torch")
    for planes in (26, 256):
        file = folder / f"{planes}.tif"
        tifffile.imwrite(
            file,
            (np.tile(tile[z % 16], (4, 4)) for z in range(planes)),
            shape=(planes, 2048, 2048),
            dtype=np.uint16,
        )
        command = ("spines", "detect", file, "--pixel-um", 0.1, "--out", folder / "found.csv")
        extra = peak_bytes("-m", "napari_pnn", *command) - imports
        print(f"{file.stat().st_size / 1e9:.2f} GB stack: {extra / 1e9:.2f} GB beyond the imports")


def time_to_open(study):
    main_window = open_docks(napari.Viewer())

    def open_and_show():
        main_window.workspace.open(study)
        while main_window.image.layer is None:
            QApplication.processEvents()

    QApplication.processEvents()
    taken = seconds(open_and_show)
    main_window.viewer.close()
    return taken


def place(folder, number):
    file = folder / "images" / f"g{number % 2}" / f"m{number % 12}" / f"{number}.tif"
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def spines(folder):
    rng = np.random.default_rng(0)
    stack = simulate_dendrites(0, shape=(12, 512, 512), pixel_um=0.1, z_um=0.5).stack
    write_tiff(folder / "stack.tif", stack, 0.1, 0.5)
    for count in (10, 100, 1000):
        here = folder / str(count)
        for number in range(count):
            os.link(folder / "stack.tif", place(here, number))
        new_study(here / "study", here / "images", "spines")
        with Study(here / "study") as study:
            for image in study.images():
                found = rng.uniform(0, (11, 511, 511, 1), (200, 4)).round(2).tolist()
                propose(study, image, found, "simulated")
            export = seconds(export_study, study, here / "out")
        opening = time_to_open(here / "study")
        print(f"{count} stacks, {200 * count} points: open {opening:.2f} s, export {export:.2f} s")


def nets(folder):
    originals = [simulate_net(seed, seed / 49) for seed in range(50)]
    for count in (100, 1000, 10_000):
        here = folder / str(count)
        for number in range(count):
            # Each is shifted, so that none can be answered from another's cache entry.
            shifted = np.roll(originals[number % 50], divmod(number // 50, 15), axis=(0, 1))
            write_tiff(place(here, number), shifted, 0.124)
        new_study(here / "study", here / "images", "nets")
        with Study(here / "study") as study:
            first, again = seconds(cluster_nets, study), seconds(cluster_nets, study)
        opening = time_to_open(here / "study")
        print(f"{count} nets: open {opening:.2f} s, patterns {first:.1f} s, again {again:.1f} s")


if __name__ == "__main__":
    for part in (memory, spines, nets):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
