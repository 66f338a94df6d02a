import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QLabel

from napari_pnn import ReadOptions, Study, new_study
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.ui.nets.net_overlays import BORDERS, KEYPOINTS, OUTLINES, NetOverlays
from napari_pnn.ui.nets.net_shapes import NetShapeLayer, RegionLayer
from napari_pnn.ui.review.tagging import NOTES
from napari_pnn.ui.shell.docks import NETS
from napari_pnn.workflows.nets.intensity import BACKGROUND, drawn_shapes
from napari_pnn.workflows.nets.regions import REGION, SURFACE
from napari_pnn.workflows.nets.tables import density_table
from napari_pnn.workflows.points import review
from tests.builders import net_study

MEASURE = NETS, "Measure"


@pytest.fixture
def w(window, tmp_path):
    """A field of 150 µm with three marked nets and a second channel."""
    field = simulate_field(3, [0.3, 0.6, 0.9], size=600, pixel_um=0.25)
    pixels = np.stack([field.pixels, field.pixels // 4])
    names = {"axes": "CYX", "Channel": {"Name": ["WFA", "PV"]}}
    tifffile.imwrite(tmp_path / "mouse7.ome.tif", pixels, metadata=names)
    options = ReadOptions(channel="WFA", pixel_um=0.25)
    new_study(tmp_path / "study", tmp_path, "fields", options=options)
    with Study(tmp_path / "study") as study:
        review.revise(study, study.images()[0], add=[(0, y, x) for y, x in field.centres])
    return window(tmp_path / "study")


def type_in(w, text):
    w.dialog().setTextValue(text)
    w.answer("OK")


def lasso(w, corners, is_closed=True):
    places = [w.on_canvas(*corner) for corner in corners]
    w.mouse(QEvent.Type.MouseButtonPress, places[0])
    places += places[:1] * is_closed
    for place in places[1:]:
        w.qtbot.wait(30)
        w.mouse(QEvent.Type.MouseMove, place)
    w.qtbot.wait(30)
    w.mouse(QEvent.Type.MouseButtonRelease, places[-1])
    w.settle()


def words(w):
    return " ".join(label.text() for label in w.panel(NETS).findChildren(QLabel))


def test_a_net_is_tagged_excluded_and_outlined(w):
    net = w.study.points()[0]
    w.click(MEASURE, "Channels")
    w.qtbot.waitUntil(lambda: "PV" in w.viewer.layers)
    w.click(MEASURE, "Select")
    w.click_at(net.y, net.x)
    w.press("T", "T", "X")
    type_in(w, "like mouse7")
    assert [(p.tag, p.excluded) for p in w.study.points()] == [
        ("PV−", "like mouse7"),
        *[("", "")] * 2,
    ]
    assert w.viewer.layers[NOTES].features.note.tolist() == ["PV−, excluded: like mouse7"]

    w.click(MEASURE, "Edit outline")
    shapes, automatic = w.main_window.part(NetShapeLayer), w.main_window.part(NetOverlays).current
    shapes.activate()
    lasso(w, np.add((net.y + 70, net.x), [(0, 0), (0, 40), (40, 40), (40, 0)]))
    assert [shape.role for shape in drawn_shapes(w.study)] == [BACKGROUND]
    corner = automatic.intensity.outline[0]
    w.press("4")
    w.click_at(net.y - 20, net.x)
    w.drag(tuple(corner), (corner[0], corner[1] + 40))
    w.settle()
    assert shapes.rows[0].outline[0][1] == pytest.approx(corner[1] + 40, abs=3)
    assert w.main_window.part(NetOverlays).current.intensity.values != automatic.intensity.values
    w.click(MEASURE, "Reset outline")
    assert w.main_window.part(NetOverlays).current.intensity.values == automatic.intensity.values
    np.testing.assert_allclose(shapes.layer.data[0], automatic.intensity.outline, atol=0.01)

    w.click(MEASURE, "Blind")
    w.press("PgDown")
    w.settle()
    assert w.viewer.layers[NOTES].features.note.tolist() == ["PV−, excluded"]
    assert "mouse7" not in words(w)


def test_a_region_is_drawn_named_counted_deleted_and_brought_back(w):
    w.click(MEASURE, "Draw")
    lasso(w, [(20, 20), (20, 580), (580, 580), (580, 20)])
    w.click(MEASURE, "Name")
    type_in(w, "PL")
    w.press("Shift+D")
    w.settle()
    (row,) = density_table(w.study).itertuples()
    assert row.area_mm2 == pytest.approx(0.14**2, rel=0.03) and row.nets_reviewed == 3
    assert w.panel(MEASURE).regions.table.rows.iloc[0, :3].tolist() == [
        "PL",
        row.area_mm2,
        3 / row.area_mm2,
    ]

    regions = w.main_window.part(RegionLayer)
    regions.activate("select")
    w.click_at(300, 300)
    w.press("Delete")
    assert not w.study.shapes(REGION)
    w.press("Ctrl+Z")
    w.settle()
    assert regions.layer.features.caption.tolist() == ["PL"]
    w.panel((NETS, "Review"))
    assert RegionLayer.name not in w.viewer.layers and len(w.viewer.layers[BORDERS].data) >= 4


def test_a_pial_surface_and_typed_layers_give_bands(w):
    w.click(MEASURE, "Draw pial surface")
    lasso(w, [(10, 10), (10, 300), (10, 590)], is_closed=False)
    assert len(w.study.shapes(SURFACE)) == 1 and SURFACE not in w.viewer.layers
    w.click(MEASURE, "Layers")
    type_in(w, "L1 40, L2/3: 100 µm")
    table = w.panel(MEASURE).regions.table.rows
    assert table.Region.tolist() == ["whole", "L1", "L2/3"]
    assert table["mm²"][1:].tolist() == pytest.approx([0.15 * 0.04, 0.15 * 0.06], rel=0.03)


def test_detail_is_drawn_only_where_it_can_be_seen(w):
    def drawn_at(zoom):
        w.viewer.scene.camera.zoom = zoom
        w.qtbot.wait(300)
        w.settle()
        return [len(w.viewer.layers[name].data) for name in (OUTLINES, KEYPOINTS)]

    assert all(drawn_at(3.5))
    assert drawn_at(1) == [3 * 24, 0]
    assert drawn_at(0.1) == [0, 0]


def test_a_cropped_net_takes_both_keys_without_being_selected(window, tmp_path):
    net_study(tmp_path, count=2).close()
    w = window(tmp_path / "study")
    w.panel(NETS)
    w.press("T", "X")
    w.answer("OK")
    assert [(p.tag, p.excluded) for p in w.study.points()] == [("PV+", "out of focus"), ("", "")]
    w.press("X")
    assert not any(point.excluded for point in w.study.points())
