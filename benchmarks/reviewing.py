"""Actions needed to review both labelled dendrites of mapmanager-test on all six days.

A script plays the reviewer in a real window of 1366 × 768, and knows the labels. The dendrites are
the labeller's centrelines. Needs a display: `python -m benchmarks.reviewing [PICTURE FOLDER]`.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from napari.qt import get_qapp
from pytestqt.qt_compat import qt_api
from pytestqt.qtbot import QtBot
from qtpy import API_NAME
from qtpy.QtCore import QSettings, Qt
from scipy.optimize import linear_sum_assignment

from napari_pnn import Study, detect_study, new_study
from napari_pnn.spines.straightening import DEPTH_UM
from napari_pnn.study.records import Origin
from napari_pnn.ui.review.point_style import SPINE
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.spines.editing import add_dendrites, as_legs
from tests.ui.driver import Driver

SET = Path(__file__).resolve().parents[2] / "shared" / "data" / "spines" / "mapmanager-test"
ZYX = ["z", "y", "x"]
VOXEL_UM = np.array([1, 0.12, 0.12])
RADIUS_UM, DEPTH_APART_UM = 1.2, 2.5  # the set's own
TIP_UM = 0.6  # its labels lie this far beyond the head


def prepare(folder):
    new_study(folder, SET / "images", "spines")
    lines = pd.read_csv(SET / "dendrites.csv")
    with Study(folder) as study:
        for image in study.images():
            paths = lines[lines.image == image.name].groupby("segment")
            legs = [as_legs(path[ZYX].to_numpy(), image) for _, path in paths]
            with study.history.edit("Import dendrites") as edit:
                add_dendrites(study, edit, image, legs, Origin.IMPORTED)
        detect_study(study)


def pairs(positions, labels):
    """By a position's row, the row of its label."""
    apart = (np.reshape(positions, (-1, 1, 3)) - labels[ZYX].to_numpy()) * VOXEL_UM
    flat = np.hypot(apart[..., 1], apart[..., 2])
    cost = np.where((flat <= RADIUS_UM) & (np.abs(apart[..., 0]) <= DEPTH_APART_UM), flat, 1e6)
    return {a: b for a, b in zip(*linear_sum_assignment(cost), strict=True) if cost[a, b] < 1e6}


def mistakes(shown, labels):
    """The marks without a label, and the positions of the labels without a mark."""
    counted = [one for one in shown.points if shown.counts(one)]
    paired = pairs([one.point.position for one in counted], labels)
    wrong = [one for row, one in enumerate(counted) if row not in paired]
    return wrong, labels[ZYX].to_numpy()[[n not in paired.values() for n in range(len(labels))]]


def point_by_point(shown, missed):
    """Counted, not played: a key for each proposal, a click for each miss, and in each screenful
    of the stack a step through every plane that the strip holds, to see the misses at all."""
    line = shown.straightening
    along = np.arange(0, line.length_um, 0.5)
    planes = line.to_stack(np.column_stack([along, 0 * along]))[:, 0]
    screens = np.array_split(planes, np.ceil(line.length_um / SPINE.view_um))
    steps = sum(round(np.ptp(screen) + 2 * DEPTH_UM / VOXEL_UM[0]) for screen in screens)
    return Counter(keys=len(shown.undecided) + 2, clicks=len(missed) + len(screens), planes=steps)


def correct(w, strips, labels):
    """One click for each mistake. Gives their number."""
    view, line = strips.strip, strips.shown.straightening
    wrong, missed = mistakes(strips.shown, labels)
    for one in wrong:
        w.click_on(view, view.to_widget(one.place))
    for along, tip in line.to_strip(missed):
        place = np.clip(along, 0.1, line.length_um - 0.1), tip - np.sign(tip) * TIP_UM
        mark = view.mark_at(place)
        takes_offer = mark is None or mark.outline.name.endswith(("low confidence", "not counted"))
        modifier = (
            Qt.KeyboardModifier.NoModifier if takes_offer else Qt.KeyboardModifier.ShiftModifier
        )
        w.click_on(view, view.to_widget(place), modifier=modifier)
    return len(wrong) + len(missed)


def accept(w, strips):
    """CPU seconds from the key to the next strip's first painting, and until the window is idle."""
    painted, start = [], time.thread_time()
    strips.strip.overlays.append(lambda _: painted.append(time.thread_time() - start))
    w.press("Return")
    idle = time.thread_time() - start
    w.settle()
    strips.strip.overlays.pop()
    return painted[0], idle


def main(scratch, pictures):
    application = get_qapp()
    qt_api.set_qt_api(API_NAME.lower())
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(scratch))
    prepare(scratch / "study")
    w = Driver(QtBot(None), [scratch / "study"])
    strips, truth = w.main_window.part(StripReview), pd.read_csv(SET / "points.csv")
    before, after, tally, waits = Counter(), Counter(), Counter(), []
    for (name, segment), labels in truth.groupby(["image", "segment"]):
        w.qtbot.wait(1000)  # a person's first look, in which the next strip is prepared
        shown = strips.shown
        assert (shown.layout.image.name, shown.dendrite.number) == (name, segment // 2)
        if pictures:
            w.screenshot(pictures / f"{Path(name).stem}-{segment}.png")
        before += point_by_point(shown, mistakes(shown, labels)[1])
        after += Counter(clicks=correct(w, strips, labels), keys=1)
        wrong, missed = mistakes(strips.shown, labels)
        length_um = shown.layout.centrelines[shown.layout.index(shown.dendrite)].length_um
        tally += Counter(labels=len(labels), wrong=len(wrong), missed=len(missed), um=length_um)
        waits.append(accept(w, strips))
    assert "Every dendrite is complete" in w.workspace.message
    w.close()
    application.quit()

    print(f"{len(waits)} dendrites, {tally['um']:.0f} µm, {tally['labels']} labelled spines")
    for title, actions in [("Point by point", before), ("On strips", after)]:
        per_50_um = 50 * actions.total() / tally["um"]
        print(f"{title}: {actions.total()} actions, {per_50_um:.0f} per 50 µm: {dict(actions)}")
    hits = tally["labels"] - tally["missed"]
    print(f"F1 afterwards: {2 * hits / (2 * hits + tally['wrong'] + tally['missed']):.3f}")
    for title, times in zip(["Next strip painted", "Window idle"], np.array(waits).T, strict=True):
        print(f"{title}: median {np.median(times):.3f} s of CPU, at most {times.max():.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(sys.argv[1]) if sys.argv[1:] else None)
