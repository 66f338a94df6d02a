import numpy as np

from napari_pnn.formats.images import write_tiff
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.ui.shell.docks import SPINES
from tests.spines.scenes import HEADS, draw, recorded


def test_a_golgi_stack_is_shown_as_recorded_and_its_contrast_can_be_changed(window, tmp_path):
    dark = 255 - (recorded(draw(heads=HEADS)) // 8).astype(np.uint8)
    write_tiff(tmp_path / "golgi.tif", dark, 0.1, 0.5)
    w = window(tmp_path / "golgi.tif")
    w.click(SPINES, "Detect spines")
    assert len(w.study.automatic_positions(w.study.images()[0])) == len(HEADS)
    assert len(w.study.records(Dendrite)) == 2
    w.click(SPINES, "Stack")
    layer = w.main_window.image.layer
    assert layer.colormap.name == "gray_r"
    np.testing.assert_array_equal(255 - np.asarray(layer.data), dark)

    w.click(SPINES, "Dark on light")
    assert w.study.settings.dark_on_light is False
    assert not w.study.is_detected(w.study.images()[0])
