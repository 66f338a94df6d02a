import time
import tracemalloc

import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

from napari_pnn.errors import InputError
from napari_pnn.formats.images import read_stack, reading
from napari_pnn.formats.images.lazy import LazyArray

SMALL = np.arange(120).reshape(4, 5, 6)


@given(key=basic_indices(SMALL.shape, allow_newaxis=True))
def test_a_lazy_array_is_indexed_like_an_array(key):
    lazy = LazyArray(SMALL.shape, SMALL.dtype, SMALL.__getitem__)
    np.testing.assert_array_equal(lazy[key], SMALL[key], strict=True)


def test_a_lazy_array_gives_the_values_at_points():
    lazy, at = LazyArray(SMALL.shape, SMALL.dtype, SMALL.__getitem__), ([3, 0, 3], [1, 2, 4], 5)
    assert list(lazy[at]) == list(SMALL[at])


@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"compression": "zlib"}])
def test_a_large_stack_is_read_a_plane_at_a_time_and_then_let_go(tmp_path, monkeypatch, options):
    monkeypatch.setattr(reading, "LAZY_ABOVE_BYTES", 2**20)
    path = tmp_path / "a.tif"
    truth = np.random.default_rng(0).integers(0, 9, (60, 2, 128, 256), np.uint16)
    tifffile.imwrite(path, truth, imagej=True, metadata={"axes": "ZCYX"}, **options)
    tracemalloc.start()
    stack = read_stack(path, 0, 1)
    plane = stack[41]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < truth[:, 1].nbytes / 4 and plane.dtype.isnative
    np.testing.assert_array_equal(plane, truth[41, 1])

    deadline = time.monotonic() + 30
    while str(path) in [file.path for file in psutil.Process().open_files()]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    np.testing.assert_array_equal(stack, truth[:, 1])
    tifffile.imwrite(path, truth[:30], imagej=True, metadata={"axes": "ZCYX"})
    with pytest.raises(InputError, match="has changed"):
        stack[0]
