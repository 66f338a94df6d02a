import numpy as np

from napari_pnn import describe_nets
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.ui.nets.net_overlays import MESH
from napari_pnn.ui.shell.docks import NETS
from napari_pnn.ui.shell.keys import Key
from napari_pnn.workflows.nets.mesh import in_words, net_meshes


def test_the_mesh_is_drawn_only_close_up_and_describes_the_patterns(window, tmp_path):
    field = simulate_field(3, [0.1, 0.5, 0.9])
    write_tiff(tmp_path / "field.tif", field.pixels, 0.124)
    w = window(tmp_path / "field.tif")
    w.click(NETS, "Mark nets in this field")
    w.press("2")
    for y, x in field.centres:
        w.click_at(y, x)
    w.settle()
    w.click((NETS, "Patterns"), "Find patterns")
    for _, row in net_meshes(w.study, describe_nets(w.study)).iterrows():
        assert in_words(row) in w.panel(NETS).descriptions.text()  # A pattern has one net here.
    assert MESH not in w.viewer.layers

    camera = w.viewer.scene.camera
    camera.center, camera.zoom = tuple(field.centres[2] * 0.124), 18
    w.qtbot.waitUntil(lambda: MESH in w.viewer.layers, timeout=30_000)
    w.settle()
    marks = w.viewer.layers[MESH]
    from_centre_um = 0.124 * np.hypot(*(marks.data[:, 0] - field.centres[2]).T)
    assert np.count_nonzero((from_centre_um > 4) & (from_centre_um < 15)) > 500
    assert marks.edge_width * 0.124 * camera.zoom < 2  # pixels of the screen
    w.press(Key.HIDE_MARKS.label)
    assert not marks.visible
    w.press(Key.HIDE_MARKS.label)
    w.click((NETS, "Measure"), "Mesh")
    assert not len(marks.data)
