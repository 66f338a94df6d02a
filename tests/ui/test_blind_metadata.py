"""Whatever text a reader returns may name the group, so each piece carries a marker."""

from dataclasses import fields

import numpy as np
import pytest
import tifffile

from napari_pnn import ReadOptions, Study, new_study
from napari_pnn.formats.images import Series, list_series
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from tests.ui.leaks import MARKER, words_of
from tests.ui.test_blind_counting import leaks_on_any_page


def write_marked(path, seed):
    path.parent.mkdir(parents=True)
    pixels = np.random.default_rng(seed).poisson(20, (2, 2, 3, 40, 40)).astype(np.uint16)
    with tifffile.TiffWriter(path) as tiff:
        for number, series in enumerate(pixels):
            described = {"axes": "ZCYX", "Name": f"{MARKER} {number}", "Description": MARKER}
            described["Channel"] = {
                "Name": [f"{MARKER}_{stain}" for stain in ("WFA", "PV", "DAPI")]
            }
            tiff.write(series, metadata=described, software=MARKER, photometric="minisblack")


def test_every_text_that_a_reader_returns_is_marked(tmp_path):
    """So that a new piece of metadata cannot be left out of the test below."""
    write_marked(tmp_path / "in/a.ome.tif", 0)
    series = list_series(tmp_path / "in/a.ome.tif")[0]
    texts = {one.name for one in fields(Series) if one.type in (str, tuple[str, ...])}
    our_own_words = {"dtype", "planes_from", "flaw"}
    assert texts - our_own_words == {name for name in texts if MARKER in str(getattr(series, name))}


@pytest.mark.parametrize("kind", ["spines", "fields"])
def test_no_series_channel_or_column_shows_while_blind(window, tmp_path, kind):
    for seed in range(2):
        write_marked(tmp_path / f"in/{MARKER}{seed}/m1/{MARKER}/a.ome.tif", seed)
    options = ReadOptions(
        channel=f"{MARKER}_WFA",
        cell_channel=f"{MARKER}_PV" if kind == "fields" else None,
        series="all",
        pixel_um=0.5,
        z_um=1,
        levels=["group", "animal", f"{MARKER} column"],
    )
    new_study(tmp_path / "study", tmp_path / "in", kind, options=options)
    with Study(tmp_path / "study") as study:
        set_counting_blind(study, True)
    w = window(tmp_path / "study")
    w.press("C")
    w.qtbot.waitUntil(lambda: "Channel 3" in w.viewer.layers, timeout=60_000)
    assert [word for word in words_of(w) if MARKER in word] + leaks_on_any_page(w) == []
