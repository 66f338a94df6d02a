import sys
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.errors import InputError
from napari_pnn.formats.images import (
    find_images,
    fingerprint,
    list_series,
    read_pyramid,
    read_stack,
    reading,
)
from tests.formats import makers
from tests.formats.makers import noise, whole, write_pages

TRUTH = noise(2, 4, 2, 20, 30)
WRITERS = {
    "a.ims": lambda path, pixels: makers.write_imaris(path, pixels, (0.5, 0.1, 0.1)),
    "v2.zarr": lambda path, pixels: makers.write_ome_zarr(path, pixels, (500, 100, 100), 2),
    "v3.ome.zarr": lambda path, pixels: makers.write_ome_zarr(path, pixels, (500, 100, 100), 3),
}


@pytest.mark.parametrize("name", WRITERS)
def test_imaris_and_ome_zarr_read_back(tmp_path, name):
    WRITERS[name](path := tmp_path / name, TRUTH)
    [series], before = list_series(path), fingerprint(path)
    assert find_images(tmp_path) == [path] and series.channels == ("Dye 0", "Dye 1")
    assert (series.pixel_um, series.y_um, series.z_um) == pytest.approx((0.1, 0.1, 0.5))
    np.testing.assert_array_equal(whole(path), TRUTH)
    WRITERS[name](path, TRUTH + 1)
    assert fingerprint(path) != before


def test_a_leica_project_is_one_file_with_the_lof_that_holds_its_pixels(tmp_path):
    stack = noise(4, 20, 30, dtype=np.uint8)
    makers.write_xlef(project := tmp_path / "Project.xlef", stack)
    assert find_images(tmp_path) == [project]
    for path in (project, lof := tmp_path / "Series 001.lof"):
        [series] = list_series(path)
        assert (series.pixel_um, series.z_um) == pytest.approx((0.2, 0.5))
        np.testing.assert_array_equal(read_stack(path, 0, 0), stack)
    lof.unlink()
    assert list_series(project)[0].obstacle == "it lacks Series 001.lof"


@pytest.mark.parametrize(("state", "pixel_um"), [("on", 0.16), ("off", None)])
def test_metamorph_s_calibration(tmp_path, state, pixel_um):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for z, plane in enumerate(TRUTH[0, :, 0]):
            values = {"z-position": ("float", 100 - 0.3 * z)} | {
                f"spatial-calibration-{name}": value
                for name, value in {
                    "state": ("bool", state),
                    "units": ("string", "um"),
                    **dict.fromkeys("xy", ("float", 0.16)),
                }.items()
            }
            props = "".join(
                f'<prop id="{k}" type="{t}" value="{v}"/>' for k, (t, v) in values.items()
            )
            description = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
            tiff.write(plane, description=description, software="MetaSeries", metadata=None)
    [series] = list_series(tmp_path / "a.tif")
    assert (series.planes, series.pixel_um, series.z_um) == pytest.approx((4, pixel_um, 0.3))


def test_a_slide_is_read_without_its_label_and_alike_by_both_libraries(tmp_path):
    from napari_pnn.formats.images.slides import open_slide

    path, rgb = tmp_path / "a.svs", noise(256, 512, 3, dtype=np.uint8)
    about = {
        "description": "Aperio Image Library v12\n512x256|AppMag = 20|MPP = 0.5",
        "metadata": None,
    }
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(rgb, tile=(128, 128), **about)
        tiff.write(rgb[::8, ::8], **about)
        tiff.write(rgb[::2, ::2], tile=(128, 128), **about)
        tiff.write(
            rgb[:40, :40], description="Aperio Image Library v12\nlabel 40x40", metadata=None
        )
    [series] = list_series(path)
    assert (series.shape, series.pixel_um) == ((3, 256, 512), 0.5)
    np.testing.assert_array_equal(read_stack(path, 0, 1)[0], rgb[..., 1])
    with open_slide(path) as [source]:  # the reader of VSI files, which nothing here can write
        assert source.x_um == pytest.approx(0.5) and source.colours
        part = source.levels[0].read(0, 0, 0, slice(100, 140), slice(7, 300))
        np.testing.assert_array_equal(part, rgb[100:140, 7:300])


def test_a_czi_whose_scene_numbers_skip(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, plane in zip((1, 4), TRUTH[0, 0], strict=True):
            file.write(plane.copy(), (100 * scene, 0), scene=scene)
    np.testing.assert_array_equal(
        [read_stack(tmp_path / "a.czi", n, 0)[0] for n in (0, 1)], TRUTH[0, 0]
    )


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """The same two channels of 70 × 90 pixels, stored in each way that a part is found in."""
    folder, truth = tmp_path_factory.mktemp("layouts"), noise(2, 70, 90)
    ways = [{}, {"byteorder": ">"}, {"tile": (16, 32)}, {"rowsperstrip": 9, "compression": "zlib"}]
    for number, way in enumerate(ways):
        options = {"photometric": "minisblack", "metadata": {"axes": "CYX"}, **way}
        tifffile.imwrite(folder / f"{number}.ome.tif", truth, **options)
        options = {"photometric": "minisblack", "metadata": None, **way}
        tifffile.imwrite(folder / f"{number}s.tif", truth, planarconfig="separate", **options)
        tifffile.imwrite(
            folder / f"{number}c.tif", np.dstack(truth), planarconfig="contig", **options
        )
    tifffile.imwrite(folder / "lump.ome.tif", truth, compression="zlib", metadata={"axes": "CYX"})
    WRITERS["a.ims"](folder / "a.ims", truth[None, None])
    return [read_pyramid(path, 0, 1)[0] for path in find_images(folder)], truth[1]


@given(rows=st.slices(70), columns=st.slices(90))
def test_any_part_of_a_plane_is_that_part_of_the_whole(layouts, rows, columns):
    arrays, truth = layouts
    for array in arrays:
        np.testing.assert_array_equal(array[0, 0, rows, columns], truth[rows, columns], strict=True)


@pytest.mark.parametrize("options", [{}, {"tile": (256, 256), "compression": "zlib"}])
def test_a_crop_of_a_large_field_costs_little_memory(tmp_path, monkeypatch, options):
    monkeypatch.setattr(reading, "LAZY_ABOVE_BYTES", 2**20)
    truth = np.tile(noise(100, 100), (20, 20))
    tifffile.imwrite(tmp_path / "a.tif", truth, **options)
    tracemalloc.start()
    crop = read_stack(tmp_path / "a.tif", 0, 0)[0, 1500:1600, 300:400]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < truth.nbytes / 5
    np.testing.assert_array_equal(crop, truth[:100, :100])


def test_a_pyramid_uses_the_file_s_levels_and_goes_on_where_they_end(tmp_path):
    truth = noise(40, 9000, dtype=np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(truth, subifds=1, tile=(16, 512))
        tiff.write(truth[::4, ::4] + 1, subfiletype=1, tile=(16, 512))
    expected = [truth, truth[::4, ::4] + 1, truth[::8, ::8] + 1]
    for level, pixels in zip(read_pyramid(tmp_path / "a.ome.tif", 0, 0), expected, strict=True):
        np.testing.assert_array_equal(level[0, 0], pixels)


@pytest.mark.parametrize("error", [AttributeError("no frames"), KeyError("SizeX")])
def test_a_library_s_failure_is_not_called_damage(tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    write_pages(tmp_path / "a.tif", TRUTH[0, 0])
    monkeypatch.setattr(tifffile, "TiffFile", fail)
    with pytest.raises(InputError, match=r"a\.tif: tifffile 20\S+ cannot read it") as caught:
        list_series(tmp_path / "a.tif")
    assert "damaged" not in str(caught.value)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.ims").write_bytes(b"\x89HDF")
    monkeypatch.delitem(sys.modules, "napari_pnn.formats.images.imaris", raising=False)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="need h5py, which cannot be loaded"):
        list_series(tmp_path / "a.ims")
