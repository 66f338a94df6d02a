"""An edit among many points, stored and redrawn, beside napari's own. Needs a display."""

import tempfile
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.ui.launch import open_docks
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.workflows.points.detection import propose

SHAPE = (20, 1024, 1024)
REPEATS = 15


def median_ms(layer, edit):
    """From the call until the canvas is about to paint, which costs both the same."""
    times = []
    for repeat in range(REPEATS):
        start = time.perf_counter()
        edit(layer, repeat)
        times.append(time.perf_counter() - start)
        QApplication.processEvents()
    return 1000 * np.median(times)


def move(layer, repeat):
    data = layer.data.copy()
    data[repeat, 1:] = 500.5 + repeat
    layer.data = data


EDITS = {
    "add": lambda layer, repeat: layer.add([10, 20.5 + 30 * repeat, 30.5]),
    "move": move,
    "delete": lambda layer, repeat: layer.remove([100]),
}


def main(folder, count):
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, np.subtract(SHAPE, 1), (count, 3)).round()
    stack = rng.integers(255, size=SHAPE, dtype=np.uint8)
    write_tiff(folder / "images" / "stack.tif", stack, 0.1, 1.0)
    new_study(folder / "study", folder / "images", "spines")
    with Study(folder / "study") as study:
        propose(study, study.images()[0], [[*row, 0.9] for row in positions.tolist()], "simulated")

    main_window = open_docks(napari.Viewer(), [folder / "study"])
    while main_window.part(PointLayer).layer is None:
        QApplication.processEvents()
    viewer = napari.Viewer()
    viewer.add_image(stack)
    bare = viewer.add_points(positions)
    for name, edit in EDITS.items():
        ours, theirs = median_ms(main_window.part(PointLayer).layer, edit), median_ms(bare, edit)
        print(f"{count:6} points, {name:6}: {ours:5.1f} ms, {ours / theirs:.1f} × napari's own")
    napari.Viewer.close_all()


if __name__ == "__main__":
    for count in (500, 5000):
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), count)
