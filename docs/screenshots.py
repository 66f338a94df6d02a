"""Makes the manual's pictures from the simulated demo: `python -m docs.screenshots`.

It needs a display of at least 1366 × 768, and drives the window as the tests do.
"""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tifffile
from napari.qt import get_qapp
from PIL import Image
from pytestqt.qt_compat import qt_api
from pytestqt.qtbot import QtBot
from qtpy import API_NAME
from qtpy.QtCore import QRect, QSettings
from qtpy.QtWidgets import QFileDialog

from napari_pnn import Study, detect_study, make_demo, new_study, set_layers
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.study.records import Status
from napari_pnn.ui.exchange.buttons import ask_to_export
from napari_pnn.ui.exchange.import_dialog import ImportDialog
from napari_pnn.ui.review.gallery import Gallery
from napari_pnn.ui.shell.docks import NETS, RATING, SPINES, STUDY
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.points.review import accept_all_unreviewed, decide, undecided
from napari_pnn.workflows.spines.days.sites import make_site
from tests.days.scenes import VOXEL, first_day, later_day
from tests.ui.driver import Driver
from tests.ui.test_days_page import DaysDriver


def spines(w, out):
    w.panel((SPINES, "Review"))
    w.settle()
    strips = w.main_window.part(StripReview)
    middle = w.workspace.image.planes / 2  # so that there are planes on both sides of it
    spine = min(strips.shown.undecided, key=lambda one: abs(one.point.z - middle))
    w.point_at(strips.strip, strips.strip.to_widget(spine.place))
    w.screenshot(out / "review.png")
    w.press("G")
    w.settle()
    tiles = w.main_window.part(Gallery).tiles
    tiles.grab(QRect(0, 0, tiles.width(), round(tiles.box_of(16).top()))).save(
        str(out / "gallery.png")
    )


def shapes(w, out):
    page = w.panel((SPINES, "Shapes"))
    w.settle()
    page.views.setCurrentIndex(1)
    page.editor.go_to(page.view.shown.points[3].point)
    w.qtbot.wait(200)
    w.window.grab().copy(0, 20, 1366, 620).save(str(out / "shapes.png"))


def learning(w, out):
    w.click((SPINES, "Review"), "Spot checks")
    w.click(SPINES, "Start checking")
    w.qtbot.waitUntil(lambda: w.panel(SPINES).strips.is_ready, timeout=60_000)
    w.qtbot.wait(200)
    w.window.grab().copy(0, 20, 1366, 520).save(str(out / "spot-checks.png"))
    w.click(SPINES, "Blind")
    w.answer("Stop counting blind")
    page = w.panel((SPINES, "Teach"))
    with w.workspace.editing() as study:  # A stricter reviewer than the model.
        points = sorted(undecided(study, None)[:100], key=lambda point: point.score)
        decide(study, points[: len(points) // 4], Status.REJECTED)
        decide(study, points[len(points) // 4 :], Status.ACCEPTED)
    w.qtbot.waitUntil(page.learning.update_button.isVisible, timeout=60_000)
    page.grab().copy(0, 0, page.width(), 420).save(str(out / "teach.png"))


def results(w, out):
    w.click((SPINES, "Results"), "Analyse")
    w.settle()
    page = w.panel((SPINES, "Results"))
    page.grab().copy(0, 0, page.width(), page.warnings.y()).save(str(out / "results.png"))


def exchange(w, out):
    (labels,) = w.workspace.study.folder.parent.glob("images/spines/*labels.csv")
    ImportDialog(w.workspace, labels).open()
    w.settle()
    w.dialog().grab().save(str(out / "import.png"))
    w.answer("Cancel")
    ask_to_export(w.panel(SPINES))
    w.settle()
    w.dialog().grab().save(str(out / "export.png"))
    w.answer("Cancel")


def cortex(w, out):
    w.panel((NETS, "Review"))
    w.screenshot(out / "nets.png")
    with w.workspace.editing() as study:
        accept_all_unreviewed(study)
        set_layers(study, [("L1", 80), ("L2/3", 250), ("L4", 400)])
    w.panel((NETS, "Measure"))
    w.settle()
    w.screenshot(out / "regions.png")
    for name in ("nets.png", "regions.png"):  # noise compresses badly in full colour
        Image.open(out / name).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(
            out / name
        )


def nets(w, out):
    w.panel((NETS, "Patterns"))
    w.settle()
    w.screenshot(out / "explore.png")
    w.click(RATING, "Start a blind round")
    w.panel(RATING).name.setText("Demo")
    w.click(RATING, "Begin")
    w.press(*"U" * 36)
    w.screenshot(out / "rating.png")


def studies(scratch, out):
    """Stacks that were saved as frames, in folders of batch, group and animal."""
    fields = {"axes": "TYX", "unit": "um", "spacing": 1}
    for number in range(6):
        folder = (
            scratch
            / f"images/batch {number % 2 + 1}/{['control', 'treated'][number // 3]}/M{number + 1}"
        )
        folder.mkdir(parents=True)
        stack = simulate_dendrites(number, shape=(4, 160, 160), pixel_um=0.1, z_um=1).stack
        tifffile.imwrite(
            folder / "simulated.tif", stack, imagej=True, resolution=(10, 10), metadata=fields
        )
    w = Driver(QtBot(None))
    with mock.patch.object(
        QFileDialog, "getExistingDirectory", return_value=str(scratch / "images")
    ):
        w.click(STUDY, "New study")
    w.answer("Dendrites")
    w.dialog().grab().save(str(out / "choose.png"))
    w.answer("They are z planes")
    for box, column in zip(w.dialog().boxes, ["batch", "group", "animal"], strict=True):
        box.setCurrentText(column)
    w.dialog().grab().save(str(out / "levels.png"))
    w.answer("OK")
    w.close()


def days(scratch, out):
    """One simulated field, turned and shifted for three more days."""
    scene, rng = first_day(6), np.random.default_rng(0)
    later = (later_day(scene, rng, 4, (1, 2, 2), 0.3)[0] for _ in range(3))
    for day, stack in enumerate([scene.stack, *later]):
        write_tiff(scratch / f"images/simulated/M1/simulated-{day}.tif", stack, VOXEL[2], VOXEL[0])
    new_study(scratch / "study", scratch / "images", "spines")
    with Study(scratch / "study") as study:
        make_site(study, study.images())
        detect_study(study)
    w = Driver(QtBot(None), [study.folder])
    page = w.panel((SPINES, "Dendrites"))
    page.table.row_chosen.emit(page.table.rows["Spines"].idxmax())
    w.settle()
    w.screenshot(out / "dendrites.png")
    view = DaysDriver(w)
    view.press("Enter")
    view.click(
        1, view.view.shown.days[1].undecided[4].point.position
    )  # so that there is a question
    view.press("Enter")
    w.screenshot(out / "days.png")
    w.close()


def main(scratch, out):
    application = get_qapp()
    qt_api.set_qt_api(API_NAME.lower())
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(scratch))
    demo = make_demo(scratch)
    out.mkdir(exist_ok=True)
    studies(scratch / "new", out)
    days(scratch / "days", out)
    for study, tour in [
        (demo.spines, spines),
        (demo.spines, shapes),
        (demo.spines, results),
        (demo.spines, exchange),
        (demo.spines, learning),
        (demo.cortex, cortex),
        (demo.nets, nets),
    ]:
        w = Driver(QtBot(None), [study])
        tour(w, out)
        w.close()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(
            Path(folder), Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "pictures"
        )
