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

STUDIES = {"spines": ((20, 1024, 1024), 0.1), "fields": ((1, 4000, 4000), 1.0)}
REPEATS = 11


def median_ms(layer, edit):
    """The window's CPU time from the call until the canvas paints, which costs both the same."""
    times = []
    for repeat in range(REPEATS):
        start = time.thread_time()
        edit(layer, repeat)
        times.append(time.thread_time() - start)
        QApplication.processEvents()
    return 1000 * np.median(times)


def move(layer, repeat):
    data = layer.data.copy()
    data[repeat, -2:] = 500.5 + repeat
    layer.data = data


EDITS = {
    "add": lambda layer, repeat: layer.add([10, 20.5 + 30 * repeat, 30.5][-layer.ndim :]),
    "move": move,
    "delete": lambda layer, repeat: layer.remove([100]),
}


def main(folder, kind, count=10_000):
    rng, (shape, pixel_um) = np.random.default_rng(0), STUDIES[kind]
    positions = rng.uniform(0, np.subtract(shape, 1), (count, 3)).round()
    stack = rng.integers(255, size=shape, dtype=np.uint8).squeeze()
    write_tiff(folder / "images" / "image.tif", stack, pixel_um, 1.0)
    new_study(folder / "study", folder / "images", kind)
    with Study(folder / "study") as study:
        propose(study, study.images()[0], [[*row, 0.9] for row in positions.tolist()], "simulated")

    points = open_docks(napari.Viewer(), [folder / "study"]).part(PointLayer)
    while points.layer is None:
        QApplication.processEvents()
    points.activate("pan_zoom")
    viewer = napari.Viewer()
    viewer.add_image(stack)
    bare = viewer.add_points(positions[:, -stack.ndim :])
    for name, edit in EDITS.items():
        ours, theirs = median_ms(points.layer, edit), median_ms(bare, edit)
        print(f"{count} in {kind}, {name:6}: {ours:5.1f} ms, {ours / theirs:.1f} × napari's own")
    napari.Viewer.close_all()


if __name__ == "__main__":
    for kind in STUDIES:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), kind)
