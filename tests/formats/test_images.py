import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import (
    choose_channel,
    choose_series,
    list_series,
    read_stack,
    write_tiff,
)


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype=dtype)


def spots():
    """Small bright spots on black: the worst case for JPEG's blurred colour."""
    impulses = np.random.default_rng(0).random((96, 128)) < 0.005
    blurred = cv2.GaussianBlur(impulses.astype(float), (0, 0), 1.2)
    return np.clip(blurred * 2200, 0, 255).astype(np.uint8)


def write_imagej(path, resolution, **fields):
    stack = noise(5, 8, 9)
    tifffile.imwrite(
        path, stack, imagej=True, resolution=resolution, metadata={"axes": "ZYX", **fields}
    )
    return path


def refusal(path):
    with pytest.raises(InputError) as caught:
        list_series(path)
    message = str(caught.value)
    assert path.name in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("pattern", "axes", "shape", "pixel_um", "z_um"),
    [
        ("formats/imagej_hyperstack/xyzc_*", "ZCYX", (17, 2, 88, 89), 0.09413, 0.4),
        ("formats/imagej_hyperstack/xyz_*", "ZYX", (6, 263, 263), 0.0852, 3),
        ("formats/imagej_hyperstack/xyc_*", "CYX", (3, 350, 350), 0.1325, None),
        ("formats/ome_tiff/multi-channel.ome.tif", "CYX", (3, 167, 439), None, None),
        ("formats/ome_tiff/ome.tiff", "CYX", (2, 6, 6), None, None),
        ("formats/leica_tiff_export/*.tif", "ZYX", (60, 532, 532), None, None),
        ("spines/mapmanager-test/images/day0.tif", "ZYX", (40, 736, 384), 0.12, 1),
        ("pnn/mesh-planes/0.png", "YX", (256, 256), None, None),
        ("pnn/section.jpg", "CYX", (3, 1523, 2031), None, None),
        ("spines/dendritic2-test/images/000125.jpg", "YX", (416, 416), None, None),
    ],
)
def test_real_files_give_their_known_answers(shared, pattern, axes, shape, pixel_um, z_um):
    [path] = (shared / "data").glob(pattern)
    [series] = list_series(path)
    assert (series.axes, series.shape) == (axes, shape)
    assert (series.pixel_um, series.z_um) == pytest.approx((pixel_um, z_um), abs=1e-5)
    stack = read_stack(path, 0, len(series.channels) - 1)
    assert stack.shape == (series.planes, series.height, series.width)
    assert stack.dtype == series.dtype


def test_a_real_hyperstack_has_the_values_that_imagej_measured(shared):
    path = shared / "data/formats/imagej_hyperstack/xyzc_16bit__spots.tif"
    assert list(read_stack(path, 0, 1)[[0, 2, 5], [20, 15, 60], [10, 40, 70]]) == [593, 761, 740]


@given(
    order=st.sampled_from(["ZCYX", "CZYX"]),
    planes=st.integers(1, 4),
    channels=st.integers(1, 4),
    byteorder=st.sampled_from("<>"),
    compression=st.sampled_from([None, "zlib", "lzw"]),
)
def test_any_ome_layout_reads_back(
    tmp_path_factory, order, planes, channels, byteorder, compression
):
    path = tmp_path_factory.mktemp("ome") / "a.ome.tif"
    truth = noise(channels, planes, 6, 7)
    tifffile.imwrite(
        path,
        truth if order == "CZYX" else truth.swapaxes(0, 1),
        photometric="minisblack",
        byteorder=byteorder,
        compression=compression,
        metadata={"axes": order},
    )
    [series] = list_series(path)
    assert (series.planes, len(series.channels)) == (planes, channels)
    stack = read_stack(path, 0, channels - 1)
    assert stack.dtype.isnative
    np.testing.assert_array_equal(stack, truth[-1])


def test_ome_series_have_their_own_calibration_names_and_bits(tmp_path):
    path = tmp_path / "two.ome.tif"
    second = noise(5, 2, 8, 9)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(noise(6, 6), metadata={"Name": "Overview"})
        metadata = {
            "Name": "Net",
            "axes": "ZCYX",
            "SignificantBits": 12,
            "Channel": {"Name": ["DAPI", "WFA"]},
            "PhysicalSizeZ": 0.5,
        }
        for axis in "XY":
            metadata |= {f"PhysicalSize{axis}": 120, f"PhysicalSize{axis}Unit": "nm"}
        tiff.write(second, metadata=metadata)
    both = list_series(path)
    assert both[0].pixel_um is None
    net = choose_series(path, both, "net")
    assert (net.pixel_um, net.z_um, net.bits) == pytest.approx((0.12, 0.5, 12))
    assert choose_series(path, both, "2") == net
    assert choose_channel(path, net, " wfa") == choose_channel(path, net, "2") == 1
    np.testing.assert_array_equal(read_stack(path, net.index, 1), second[:, 1])

    with pytest.raises(MissingChoiceError) as caught:
        choose_series(path, both, None)
    assert (caught.value.option, caught.value.choices) == ("series", ("Overview", "Net"))
    with pytest.raises(MissingChoiceError) as caught:
        choose_channel(path, net, None)
    assert (caught.value.option, caught.value.choices) == ("channel", ("DAPI", "WFA"))
    with pytest.raises(InputError, match="no channel '0'; it has 1 = DAPI, 2 = WFA"):
        choose_channel(path, net, "0")


@pytest.mark.parametrize("names", [["GFP", "gfp"], ["2", "1"], ["0", "1"], ["488", ""]])
def test_every_channel_can_be_picked_by_its_name_and_by_its_number(tmp_path, names):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(2, 8, 9), imagej=True, metadata={"axes": "CYX", "Labels": names})
    [series] = list_series(path)
    assert series.channels[0].startswith(names[0])
    assert [choose_channel(path, series, name) for name in series.channels] == [0, 1]
    assert [choose_channel(path, series, number) for number in "12"] == [0, 1]


@pytest.mark.parametrize(
    ("unit", "per_unit", "pixel_um"),
    [
        ("micron", 8, 0.125),
        ("microns", 8, 0.125),
        ("um", 8, 0.125),
        ("\\u00B5m", 8, 0.125),
        ("nm", 0.008, 0.125),
        ("mm", 8000, 0.125),
        ("cm", 80000, 0.125),
        ("pixel", 1, None),
        ("inch", 300, None),
        ("cm", 28.35, None),
    ],
)
def test_imagej_units(tmp_path, unit, per_unit, pixel_um):
    path = write_imagej(tmp_path / "a.tif", (per_unit, per_unit), unit=unit, spacing=4 / per_unit)
    [series] = list_series(path)
    assert (series.pixel_um, series.z_um) == pytest.approx((pixel_um, pixel_um and 4 * pixel_um))


def test_the_step_that_imagej_leaves_out_is_one_micron(tmp_path):
    path = write_imagej(tmp_path / "a.tif", (8, 8), unit="micron")
    path.write_bytes(path.read_bytes().replace(b"ImageJ=1.11a", b"ImageJ=1.54f"))
    assert list_series(path)[0].z_um == 1


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
def test_dpi_is_no_calibration(tmp_path, name):
    Image.fromarray(spots()).save(tmp_path / name, dpi=(300, 300))
    assert list_series(tmp_path / name)[0].pixel_um is None


def test_oblong_pixels_are_an_obstacle(tmp_path):
    path = write_imagej(tmp_path / "a.tif", (10, 5), unit="um")
    assert "not square (0.1 µm wide, 0.2 µm high)" in list_series(path)[0].obstacle


def test_time_points_are_read_only_when_chosen(tmp_path):
    path = write_imagej(tmp_path / "a.tif", (1, 1), axes="TYX")
    assert list_series(path)[0].axes == "TYX"
    with pytest.raises(InputError, match="5 time points"):
        read_stack(path, 0, 0)
    np.testing.assert_array_equal(read_stack(path, 0, 0, 3)[0], noise(5, 8, 9)[3])


def test_axes_without_a_meaning_are_not_guessed(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 5, 8, 9))
    assert "which of its axes" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize("writer", ["pillow", "at once", "page by page"])
def test_plain_pages_are_a_z_stack(tmp_path, writer):
    path, truth = tmp_path / "a.TIF", noise(5, 8, 9)
    if writer == "pillow":
        first, *others = map(Image.fromarray, truth)
        first.save(path, save_all=True, append_images=others)
    else:
        for part in [truth] if writer == "at once" else truth:
            tifffile.imwrite(path, part, append=True)
    assert [series.axes for series in list_series(path)] == ["ZYX"]
    np.testing.assert_array_equal(read_stack(path, 0, 0), truth)


@pytest.mark.parametrize(("shape", "z_um"), [((3, 8, 4), 0.7), ((3, 8, 9), None), ((8, 9), None)])
def test_a_written_tiff_comes_back_calibrated(tmp_path, shape, z_um):
    path, truth = tmp_path / "a.tif", noise(*shape)
    write_tiff(path, truth, 0.0651, z_um)
    [series] = list_series(path)
    assert (series.pixel_um, series.z_um) == pytest.approx((0.0651, z_um))
    stack = read_stack(path, 0, 0)
    np.testing.assert_array_equal(stack, truth.reshape(-1, *shape[-2:]))


TINTS = {"channel 1": (1, 1, 1), "red": (1, 0, 0), "green": (0, 1, 0), "magenta": (1, 0, 1)}


@pytest.mark.parametrize("tint", TINTS)
@pytest.mark.parametrize("kind", ["rgb.png", "rgba.png", "palette.png", "rgb.tif", "rgba.tif"])
def test_one_colour_is_one_channel(tmp_path, tint, kind):
    path, truth, colour = tmp_path / kind, spots(), np.array(TINTS[tint], np.uint8)
    if kind.startswith("palette"):
        image = Image.fromarray(255 - truth)
        image.putpalette((np.arange(255, -1, -1, dtype=np.uint8)[:, None] * colour).tobytes())
    else:
        image = Image.fromarray(truth[..., None] * colour).convert(path.stem.upper())
    image.save(path)
    [series] = list_series(path)
    assert (series.axes, series.channels) == ("YX", (tint,))
    np.testing.assert_array_equal(read_stack(path, 0, 0)[0], truth)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_alpha_is_no_channel(tmp_path, name):
    Image.fromarray(spots()).convert("LA").save(tmp_path / name)
    assert list_series(tmp_path / name)[0].axes == "YX"
    np.testing.assert_array_equal(read_stack(tmp_path / name, 0, 0)[0], spots())


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_jpeg_noise_is_no_channel_but_a_dim_second_stain_is(tmp_path, quality):
    path = tmp_path / "a.jpg"
    for tint, colour in TINTS.items():
        Image.fromarray(spots()[..., None] * np.uint8(colour)).save(path, quality=quality)
        assert list_series(path)[0].channels == (tint,)
        assert np.corrcoef(read_stack(path, 0, 0).ravel(), spots().ravel())[0, 1] > 0.9
    stains = np.dstack([spots(), spots()[::-1] // 2, 0 * spots()])
    Image.fromarray(stains).save(path, quality=quality)
    assert list_series(path)[0].channels == ("red", "green", "blue")


def test_sixteen_bit_colour_png_keeps_every_bit(tmp_path):
    path, bgr = tmp_path / "a.png", noise(8, 9, 3)
    cv2.imwrite(str(path), bgr)
    [series] = list_series(path)
    assert (series.axes, series.shape, series.bits) == ("CYX", (3, 8, 9), 16)
    red = read_stack(path, 0, choose_channel(path, series, "Red"))
    np.testing.assert_array_equal(red[0], bgr[..., 2])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("imagej.tif", {"imagej": True, "metadata": {"axes": "ZYX"}}),
        ("one-page.tif", {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}),
        ("a.ome.tif", {"metadata": {"axes": "ZYX"}}),
        ("shaped.tif", {}),
        ("plain.tif", {"metadata": None, "compression": "zlib"}),
        ("a.png", None),
        ("a.jpg", None),
    ],
)
def test_a_cut_file_is_refused_or_whole(tmp_path, capfd, name, options):
    path = tmp_path / name
    if options is None:
        Image.fromarray(noise(40, 40, dtype=np.uint8)).save(path)
    else:
        tifffile.imwrite(path, noise(5, 16, 16), **options)
    content, whole = path.read_bytes(), np.array(read_stack(path, 0, 0))
    refused = 0
    for length in np.linspace(0, len(content) - 1, 40, dtype=int):
        cut = tmp_path / f"{length}-{name}"
        cut.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read_stack(cut, 0, 0), whole)
        except InputError:
            refused += bool(refusal(cut))
    assert refused > 30
    assert capfd.readouterr().err == ""


def test_wrong_files_are_named_for_what_they_are(tmp_path):
    Image.fromarray(spots()).save(tmp_path / "picture.tif", format="PNG")
    (tmp_path / "notes.png").write_text("no image")
    (tmp_path / "notes.txt").write_text("no image")
    (tmp_path / "empty.jpg").touch()
    assert "is a PNG image, not TIFF" in refusal(tmp_path / "picture.tif")
    assert "is not a PNG image" in refusal(tmp_path / "notes.png")
    assert ".tif" in refusal(tmp_path / "notes.txt")
    assert "is empty" in refusal(tmp_path / "empty.jpg")
    assert "no such file" in refusal(tmp_path / "absent.tif")
    assert "not a file" in refusal(tmp_path)


def test_absurd_sizes_are_refused_before_decoding(tmp_path):
    png, tif = tmp_path / "a.png", tmp_path / "a.tif"
    Image.fromarray(spots()).save(png)
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", 500_000, 500_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)
    assert "250.0 GB" in refusal(png)

    tifffile.imwrite(tif, spots(), compression="zlib", metadata=None)
    with tifffile.TiffFile(tif, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(500_000)
    assert "250.0 GB" in refusal(tif)


def test_signed_values_that_fiji_has_shifted_are_shifted_back(tmp_path):
    truth = np.int16([[-32768, -60, 0], [1, 4000, 32767]])
    fields = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    shifted = (truth.astype(int) + 32768).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", shifted, imagej=True, byteorder=">", metadata=fields)
    np.testing.assert_array_equal(read_stack(tmp_path / "a.tif", 0, 0)[0], truth, strict=True)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_a_plane_that_kept_its_stack_s_header_is_one_plane(tmp_path, name):
    path, stack = tmp_path / name, noise(5, 8, 9)
    tifffile.imwrite(path, stack, imagej=name == "a.tif", metadata={"axes": "ZYX"})
    Image.fromarray(stack[2]).save(path, description=tifffile.tiffcomment(path))
    np.testing.assert_array_equal(read_stack(path, 0, 0), stack[2:3])


def test_a_resolution_finer_than_any_printer_s_is_a_calibration(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", spots(), resolution=(1e5, 1e5), resolutionunit="CENTIMETER"
    )
    assert list_series(tmp_path / "a.tif")[0].pixel_um == pytest.approx(0.1)


@pytest.mark.parametrize("count", [3, 4])
def test_an_array_that_python_saved_as_colours_is_planes(tmp_path, count):
    path, stack = tmp_path / "a.tif", noise(count, 8, 9)
    tifffile.imwrite(path, stack, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_stack(path, 0, 0), stack)
    assert list_series(path, planes_from="")[0].channels == ("red", "green", "blue")


@pytest.mark.parametrize("name", ["a.tif", "a.jpg"])
def test_a_brightfield_photo_is_grey_unless_a_colour_is_chosen(tmp_path, name):
    path, photo = tmp_path / name, ((240, 225, 190) - spots()[..., None] * 0.7).astype(np.uint8)
    Image.fromarray(photo).save(path, **{"quality": 95} if name == "a.jpg" else {})
    [series] = list_series(path)
    grey = read_stack(path, 0, choose_channel(path, series, None))[0]
    assert np.abs(grey - photo.mean(axis=-1)).mean() < 1
    assert (series.shape[0], choose_channel(path, series, "blue")) == (3, 2)
