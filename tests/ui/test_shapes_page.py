import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtTest import QTest

from napari_pnn.spines.morphology.types import TypeRules
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.analysis import spine_tables
from tests.spines.scenes import SPINES, UPPER, two_dendrite_study

LEFT = Qt.MouseButton.LeftButton


def click_row(page, row):
    table = page.table
    table.scrollTo(index := table.model().index(row, 0))
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())


def show(page, view):
    tab = [page.views.tabText(n) for n in range(page.views.count())].index(view)
    QTest.mouseClick(page.views, LEFT, pos=page.views.tabRect(tab).center())
    QTest.qWait(30)
    return page.view


def test_shapes_are_seen_and_corrected_in_every_view(window, tmp_path):
    with two_dendrite_study(tmp_path) as study:
        for image in study.images():
            review.revise(study, image, add=SPINES)
            editing.trace_dendrite(study, image, UPPER)
    user = window(tmp_path / "study")
    page = user.panel(("Spines", "Shapes"))
    user.settle()
    editor, first = page.editor, user.study.points()[0]

    def stored(point=first):
        tables = spine_tables(user.study, user.study.images(), [])
        return tables.spines.set_index("id").loc[point.id]

    assert len(page.table.rows) == 6 and not editor.unmeasured
    before = stored()

    # On the image: a row goes to its spine, whose tip is then dragged 0.5 µm outward.
    click_row(page, 0)
    user.settle()
    assert editor.chosen == [first] and len(user.viewer.layers["spine outlines"].data) > 100
    tip, centre = editor.outline_of(first).axis[-1, 1:] / 0.1, user.viewer.scene.camera.center
    user.drag(tuple(tip), (tip[0] - 5, tip[1]))
    user.settle()
    assert stored()["spine_length_um"] == pytest.approx(before["spine_length_um"] + 0.5, abs=0.06)
    assert "corrected" in page.table.rows["Notes"][first.id]
    assert user.viewer.scene.camera.center == centre, "the view must not move with a handle"
    user.press("Ctrl+Z")
    user.settle()
    assert stored().equals(before)

    # On the strip: the head is widened by 0.2 µm on each side.
    view = show(page, "Strip")
    *_, (one, other), _ = view.on_screen(first)
    outward = (one - other) / np.hypot((one - other).x(), (one - other).y())
    for share, event in ((0, QTest.mousePress), (1, None), (0.4, None), (0.4, QTest.mouseRelease)):
        at = (one + outward * share * view.strip.px_per_um).toPoint()
        event(view.strip, LEFT, pos=at) if event else QTest.mouseMove(view.strip, at)
    user.settle()
    assert stored()["head_diameter_um"] == pytest.approx(before["head_diameter_um"] + 0.8, abs=0.1)

    # In the gallery, a spine of the other image is moved by its key.
    gallery = show(page, "Gallery")
    row = max(gallery.rows.values(), key=lambda row: len(row.tiles))
    place, odd = next((n, editor.points[t.id]) for n, t in enumerate(row.shown) if t.id > 6)
    QTest.mouseClick(row, LEFT, pos=row.box_of(place).center().toPoint())
    user.press("Shift+F")
    assert [tile.id for tile in gallery.rows["filopodium"].tiles] == [odd.id]
    assert stored(odd)[["type", "type_source"]].tolist() == ["filopodium", "manual"]

    # A limit moves the types at once, but not the one that a person set.
    page.method.activated.emit(2)
    plots = show(page, "Plots")
    page.limits["risher"].fields["golgi_mushroom_head_um"].value = 3
    assert user.study.settings_for(TypeRules).golgi_mushroom_head_um == 3
    assert plots.plots[0].axes[1].limits == [3]
    assert "mushroom" not in set(page.table.rows["Type"]) and stored(odd)["type"] == "filopodium"
    x, y = plots.plots[0].axes
    dot = plots.plots[0].places(x.values, y.values)[y.values.argmax()]
    QTest.mouseClick(plots.plots[0], LEFT, pos=QPointF(*dot).toPoint() + QPoint(1, 1))
    user.settle()
    assert page.view is None and [point.id for point in editor.chosen] == [first.id]

    user.click(("Spines", "Shapes"), "Reset to automatic")
    assert stored()["head_diameter_um"] == before["head_diameter_um"]
    user.panel(("Spines", "Dendrites"))
    user.settle()
    assert "spine outlines" not in user.viewer.layers
