"""Kills a process at random moments of its work, and checks what is left. Run as a script.

Each victim is forked from this process, which has made the slow imports once.
"""

import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import cv2
import torch

from napari_pnn import Study, detect_study, import_labels, new_study, teach
from napari_pnn.detector.model import load_model
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.models import list_models

LABELS = 20


def edit(study, turn):
    review.revise(study, study.images()[0], add=[(0, 1.5 * turn % 60, turn // 40)])


def import_(study, turn):
    rows = "".join(f"0.tif,1,{3 * row},{2 * turn}\n" for row in range(LABELS))
    (study.folder / "labels.csv").write_text("image,z_px,y_px,x_px\n" + rows)
    import_labels(study, study.folder / "labels.csv")


def detect(study, turn):
    detect_study(study, [study.images()[turn]])


def train(study, turn):
    teach(study, steps=1, architecture="window3")


def units_done(study):
    """How many turns of each kind of work the study holds."""
    origins = Counter(point.origin for point in study.points())
    assert origins["imported"] % LABELS == 0, "half an import"
    assert len(study.imported_labels()) == origins["imported"]
    models = [
        listed.folder for listed in list_models(study) if study.folder in listed.folder.parents
    ]
    return {
        edit: origins["manual"],
        import_: origins["imported"] // LABELS,
        detect: sum(study.detection(image) is not None for image in study.images()),
        train: min(sum("Fine-tuned" in load_model(folder).card.name for folder in models), 1),
    }


def work_until_killed(folder, work, seconds=None):
    """The number of turns that were reported done. Without `seconds`, two turns are let finish."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with Study(folder) as study:
                for turn in count() if seconds else range(2):
                    work(study, turn)
                    os.write(writing, b".")
        finally:
            os._exit(0)
    os.close(writing)
    if seconds:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    with os.fdopen(reading, "rb") as reports:
        return len(reports.read())


def main(folder, kills):
    torch.set_num_threads(1)  # Threads do not survive a fork.
    cv2.setNumThreads(0)
    scene = simulate_dendrites(0, shape=(3, 64, 64), pixel_um=0.2, z_um=1.0)
    for number in range(8):
        write_tiff(folder / "images" / f"{number}.tif", scene.stack, 0.2, 1.0)
    new_study(folder / "original", folder / "images", "spines")
    with Study(folder / "original") as study:
        review.revise(study, study.images()[1], add=list(map(tuple, scene.spines)))
        before = units_done(study)

    def fresh_copy():
        shutil.rmtree(folder / "study", ignore_errors=True)
        return shutil.copytree(folder / "original", folder / "study")

    rng, reported_in_all = random.Random(0), 0
    for work in (edit, import_, detect, train):
        with Study(fresh_copy()) as study:
            work(study, 0)  # Imports what it needs.
        start = time.perf_counter()
        assert work_until_killed(fresh_copy(), work) == 2
        two_turns = time.perf_counter() - start
        for _ in range(kills // 4):
            reported = work_until_killed(fresh_copy(), work, rng.uniform(0.001, two_turns))
            with Study(folder / "study") as study:
                done = units_done(study)[work] - before[work]
                assert min(reported, 1 if work is train else reported) <= done <= reported + 1
                while study.history.undo():
                    pass
                assert study.points() == []
            with closing(sqlite3.connect(study.file)) as connection:
                assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            reported_in_all += reported
    print(reported_in_all)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
