import shutil
import subprocess
import sys

import numpy as np
import pytest

from napari_pnn.errors import InputError
from napari_pnn.formats.images import find_images, fingerprint, list_series
from tests.formats.makers import whole
from tests.formats.oir_writer import write_oir


@pytest.fixture
def sample(shared):
    return lambda pattern: next((shared / "data/formats").glob(pattern))


@pytest.mark.parametrize(
    ("pattern", "count", "axes", "shape", "pixel_um", "z_um", "bits"),
    [
        ("*/test.oib", 1, "CYX", (3, 256, 256), 0.177, None, 12),
        ("*/*.oif", 1, "CYX", (3, 256, 256), 0.177, None, 12),
        ("*/PR2729*.lif", 4, "TZCYX", (2, 3, 2, 64, 64), 3.968, 6.228, 8),
        ("*/LeicaLASX*.lif", 3, "CYX", (20, 64, 64), 0.1048, None, 8),
        ("*/xz-example.lif", 3, "TZCX", (20, 128, 2, 128), 0.1403, 0.1403, 8),
        ("*/xyz__*.czi", 2, "ZYX", (2, 251, 251), 0.1956, 0.3, 16),
        ("*/s_1*.czi", 1, "YX", (325, 475), 1.0833, None, 16),
        ("*/test.lsm", 1, "YX", (512, 512), 0.6919, None, 16),
        ("*/example-multichannel.nd2", 1, "CYX", (4, 256, 256), 0.3234, None, 16),
        ("*/example-zstack.nd2", 1, "ZYX", (11, 128, 128), 0.3234, 6, 16),
    ],
)
def test_real_files_give_known_answers(sample, pattern, count, axes, shape, pixel_um, z_um, bits):
    found = list_series(sample(pattern))
    first = found[0]
    assert (len(found), first.axes, first.shape, first.bits) == (count, axes, shape, bits)
    assert (first.pixel_um, first.z_um) == pytest.approx((pixel_um, z_um), abs=4e-4)


@pytest.mark.parametrize("pattern", ["*/test.oib", "*/*.oif"])
def test_olympus_pixels_and_settings(sample, pattern):
    assert list(whole(sample(pattern), 0)[0, 0, :, 95, 216]) == [820, 50, 436]
    assert list_series(sample(pattern))[0].acquisition[0] == {
        "laser": 0.3,
        "gain": 1050,
        "offset": 0,
    }


def test_leica_planes_are_those_of_the_library_s_whole_array(sample):
    from liffile import imread

    tiles, scans, waves = (sample(f"*/{start}*.lif") for start in ("PR2729", "xz", "LeicaLASX"))
    np.testing.assert_array_equal(whole(tiles, 2), imread(tiles)[:, 2])
    np.testing.assert_array_equal(whole(scans, 1)[0], imread(scans, 1).transpose(2, 1, 0, 3))
    np.testing.assert_array_equal(whole(waves, 2), imread(waves, 2).swapaxes(1, 2))
    assert all(series.obstacle for series in list_series(scans))


def test_nikon_planes_are_those_of_the_library_s_whole_array(sample):
    from nd2 import imread

    for path in (sample("*/*zstack.nd2"), sample("*/*multichannel.nd2")):
        np.testing.assert_array_equal(whole(path, 0).squeeze(), imread(path))
    assert list_series(path)[0].acquisition[1] == {"laser": 84, "exposure_ms": 1000}


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd1:"])
def test_czi_scenes_differ_in_depth_and_have_their_tiles_joined(tmp_path, compression):
    from pylibCZIrw import czi

    path = tmp_path / "a.czi"
    truth = np.random.default_rng(0).integers(0, 4096, (3, 2, 20, 30), np.uint16)
    with czi.create_czi(str(path), compression_options=compression) as file:
        for z, c in np.ndindex(3, 2):
            for x in (0, 15):
                tile = truth[z, c, :, x : x + 15].copy()
                file.write(tile, (100 + x, 50), {"Z": z, "C": c}, scene=1)
            if z == 0:
                file.write(truth[0, c, :8, :9].copy(), (0, 0), {"Z": 0, "C": c}, scene=0)
        file.write_metadata(channel_names={0: "PV", 1: "WFA"}, scale_x=2e-7, scale_y=2e-7)
    small, large = list_series(path)
    assert (small.shape, large.channels) == ((2, 8, 9), ("PV", "WFA"))
    assert (large.pixel_um, large.z_um) == pytest.approx((0.2, None))
    np.testing.assert_array_equal(whole(path, 1)[0], truth)


def test_a_simulated_oir_reads_back(tmp_path):
    path = tmp_path / "a.oir"
    truth = np.random.default_rng(0).integers(0, 4096, (2, 3, 2, 8, 9), np.uint16)
    write_oir(path, truth, 0.124, 0.33)
    [series] = list_series(path)
    assert (series.channels, series.bits) == (("CH1", "CH2"), 12)
    assert (series.pixel_um, series.z_um) == pytest.approx((0.124, 0.33))
    assert series.acquisition[1] == {"gain": 501}
    np.testing.assert_array_equal(whole(path, 0), truth)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        list_series(path)


def test_an_oir_needs_the_file_in_which_it_goes_on(tmp_path):
    truth = np.random.default_rng(0).integers(0, 4096, (1, 5, 2, 8, 9), np.uint16)
    write_oir(tmp_path / "a.oir", truth, 0.124, 0.33, part=slice(3))
    with pytest.raises(InputError, match="continues in a_00001"):
        list_series(tmp_path / "a.oir")
    write_oir(tmp_path / "a_00001", truth, 0.124, 0.33, part=slice(3, None))
    np.testing.assert_array_equal(whole(tmp_path / "a.oir"), truth)


@pytest.mark.parametrize("pattern", ["*.oib", "PR*.lif", "xyz*.czi", "*.lsm", "*zstack.nd2"])
def test_a_cut_file_is_refused_quietly_or_whole(sample, tmp_path, capfd, recwarn, pattern):
    original = sample(f"*/{pattern}")
    content, refused = original.read_bytes(), 0
    for length in np.linspace(20, len(content) - 1, 12, dtype=int):
        cut = tmp_path / f"{length}{original.suffix}"
        cut.write_bytes(content[:length])
        try:
            count = len(list_series(cut))
        except InputError as error:
            refused += cut.name in str(error) and "\n" not in str(error)
        else:
            np.testing.assert_array_equal(whole(cut, count - 1), whole(original, -1 % count))
    assert refused >= 7
    assert (capfd.readouterr().err, recwarn.list) == ("", [])


def test_an_oif_is_one_image_with_its_folder(sample, tmp_path):
    shutil.copytree(sample("olympus_oif"), tmp_path / "copy", copy_function=shutil.copyfile)
    [path] = find_images(tmp_path)
    before = fingerprint(path)
    next(tmp_path.glob("*/*/s_C003.tif")).unlink()
    assert fingerprint(path) != before
    with pytest.raises(InputError, match="holds 2 of its 3 planes"):
        list_series(path)


def test_leica_s_exported_calibration_holds_only_for_the_size_it_describes(sample, tmp_path):
    from napari_pnn.formats.images import write_tiff

    description = next(sample("leica_tiff_export").glob("MetaData/*nm.xml"))
    (tmp_path / "MetaData").mkdir()
    for name, side in [("Whole", 1064), ("Halved", 532)]:
        shutil.copyfile(description, tmp_path / f"MetaData/{name}.xml")
        write_tiff(tmp_path / f"{name}_ch00.tif", np.zeros((side, side), np.uint8), None)
    halved, full = (list_series(path)[0].pixel_um for path in find_images(tmp_path))
    assert (halved, full) == pytest.approx((None, 0.13), abs=1e-3)


def test_no_reader_is_imported_before_its_format_is_met():
    code = (
        "import sys, napari_pnn.formats.images;"
        "assert not {'nd2', 'liffile', 'oiffile', 'pylibCZIrw', 'h5py', 'zarr'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
