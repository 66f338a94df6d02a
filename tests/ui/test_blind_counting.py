import numpy as np
import pytest
from napari.layers._layer_actions import _duplicate_layer

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.docks import NETS, RATING, SPINES, STUDY
from napari_pnn.ui.shell.pages import Pages
from napari_pnn.workflows.cohort import animals, blind_counting
from tests.ui.leaks import MARKER, words_of


def marked_study(folder, kind, count=4):
    for n in range(count):
        name = f"{MARKER}{n % 2}/{MARKER}{n}/{MARKER}-image{n}.tif"
        write_tiff(folder / MARKER / name, simulate_field(n, [0.5], size=420).pixels, 0.124)
    new_study(folder / f"{MARKER} study", folder / MARKER, kind)
    return folder / f"{MARKER} study"


def leaks_on_any_page(w):
    found = []
    for dock in (STUDY, SPINES, NETS, RATING):
        w.panel(dock)
        panel = w.dock(dock).panel
        for tab in range(panel.tabs.count() if isinstance(panel, Pages) else 1):
            if isinstance(panel, Pages):
                panel.tabs.setCurrentIndex(tab)
            found += [word for word in words_of(w) if MARKER in word]
    return found


@pytest.mark.parametrize(
    ("kind", "dock"), [("spines", (SPINES, "Review")), ("fields", (NETS, "Measure"))]
)
def test_one_switch_hides_every_name_until_it_is_deliberately_undone(window, tmp_path, kind, dock):
    folder = marked_study(tmp_path, kind)
    w = window(folder)
    with w.workspace.editing() as study:
        animals.assign(study, study.images()[:1], animal=f"{MARKER} renamed")
    w.viewer.layers.selection.active = w.main_window.image.layer
    _duplicate_layer(w.viewer.layers)  # a copy has the name of the file, and the mark of our layers
    w.click(dock, "Blind")
    w.main_window.part(PointLayer).activate("add")
    w.click_at(200, 200)
    clicked = w.workspace.image
    assert leaks_on_any_page(w) == []

    w.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z")  # undo stops short of what was done in the open
    assert w.study.images()[0].animal == f"{MARKER} renamed"
    w.study.file_of(w.workspace.images[3]).unlink()
    w.press("PgDown", "PgDown", "PgDown")
    w.settle()
    assert "Image 4" in w.workspace.message and leaks_on_any_page(w) == []
    order = [image.id for image in w.workspace.images]
    w.close()

    w = window(folder)
    w.viewer.open(w.study.file_of(w.workspace.images[1]), plugin="napari")
    assert leaks_on_any_page(w) == [] and w.workspace.image.name == "Image 1"
    assert [image.id for image in w.workspace.images] == order
    w.click(STUDY, "Blind")
    w.answer("Stop counting blind")
    assert MARKER in w.workspace.image.name
    assert [point.image_id for point in w.study.points()] == [clicked.id]
    assert {e["blind"] for e in w.study.history.entries() if "point" in e["action"]} == {1}


def test_the_order_is_new_each_time_and_tells_nothing(tmp_path):
    with Study(marked_study(tmp_path, "spines")) as study:
        firsts = []
        for _ in range(80):
            blind_counting.set_counting_blind(study, True)
            firsts.append(blind_counting.stand_ins(study)[0].id)
    assert len(np.unique(firsts)) == 4
