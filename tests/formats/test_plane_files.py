import numpy as np
import pytest
from PIL import Image

from napari_pnn.errors import InputError
from napari_pnn.formats.images import (
    find_images,
    fingerprint,
    image_name,
    list_series,
    read_stack,
    write_tiff,
)

TRUTH = np.random.default_rng(0).integers(1, 255, (11, 2, 6, 7), np.uint8)


def write_planes(folder, name="Series012_z{z:03d}_ch{c:02d}.tif", channels=2):
    for z, c in np.ndindex(11, channels):
        write_tiff(folder / name.format(z=z, c=c), TRUTH[z, c], None)


@pytest.mark.parametrize(
    "name", ["S1_z{z:03d}_ch{c:02d}.tif", "a b_Z{z}C{c}_ORG.tif", "c{c}_z{z}.tif"]
)
def test_tagged_planes_are_one_image_through_any_file_or_the_folder(tmp_path, name):
    write_planes(tmp_path, name)
    assert find_images(tmp_path) == [tmp_path / name.format(z=0, c=0)]
    for path in (tmp_path, tmp_path / name.format(z=4, c=1)):
        assert list_series(path)[0].shape == TRUTH.shape
        np.testing.assert_array_equal(read_stack(path, 0, 1), TRUTH[:, 1])


def test_series_in_one_folder_are_apart_and_follow_only_their_own_files(tmp_path):
    write_planes(tmp_path)
    [first] = find_images(tmp_path)
    before = fingerprint(first)
    write_planes(tmp_path, "Series013_z{z:03d}_ch{c:02d}.tif")
    assert len(find_images(tmp_path)) == 2 and fingerprint(first) == before
    write_tiff(tmp_path / "Series012_z007_ch01.tif", TRUTH[0, 0], None)
    assert fingerprint(first) != before


def test_an_overlay_gives_way_to_the_channels_beside_it(tmp_path):
    write_planes(tmp_path)
    write_planes(tmp_path, "Series012_z{z:03d}.tif", channels=1)
    assert find_images(tmp_path) == [tmp_path / "Series012_z000_ch00.tif"]


def test_numbered_files_are_a_stack_only_when_called_one(tmp_path):
    write_planes(tmp_path / "net", "{z}.tif", channels=1)
    assert len(find_images(tmp_path)) == 11
    assert list_series(tmp_path / "net/3.tif")[0].axes == "YX"
    assert find_images(tmp_path, folders_are_stacks=True) == [tmp_path / "net"]
    np.testing.assert_array_equal(read_stack(tmp_path / "net", 0, 0), TRUTH[:, 0])


def test_whole_stacks_and_cells_are_not_taken_for_planes(tmp_path):
    for number in (1, 2):
        write_tiff(tmp_path / f"zone_z{number}.tif", TRUTH[:, 0], None)
        write_tiff(tmp_path / f"mouse_c{number}.tif", TRUTH[0, 0], None)
    assert len(find_images(tmp_path)) == 4


def test_a_black_plane_does_not_decide_the_colour_of_its_stack(tmp_path):
    truth = TRUTH[:3, 0] * np.uint8([0, 1, 1])[:, None, None]
    for z, plane in enumerate(truth):
        Image.fromarray(plane[..., None] * np.uint8([0, 1, 0])).save(tmp_path / f"s_z{z}.png")
    assert list_series(tmp_path)[0].channels == ("green",)
    np.testing.assert_array_equal(read_stack(tmp_path, 0, 0), truth)


def test_a_lost_cut_or_odd_plane_is_named(tmp_path):
    write_planes(tmp_path)
    plane = tmp_path / "Series012_z005_ch01.tif"
    plane.write_bytes(plane.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"z005_ch01\.tif: is damaged"):
        list_series(tmp_path)
    write_tiff(plane, TRUTH[0, 0, :5], None)
    with pytest.raises(InputError, match=r"z005_ch01\.tif: is 7 × 5 uint8, but"):
        list_series(tmp_path)
    plane.unlink()
    with pytest.raises(InputError, match="lacks the file of plane 5 of channel 1"):
        list_series(tmp_path)


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("cellxy{p}z{z:02}c{c}.tif", ["cellxy1", "cellxy2"]),
        ("cell_s{p}z{z:02}c{c}_ORG.tif", ["cell_s1", "cell_s2"]),
        (
            "cell_b0s0z{z}c{c}x0-7y0-6m{p}_ORG.tif",
            ["cell_b0s0_x0-7_y0-6_m1", "cell_b0s0_x0-7_y0-6_m2"],
        ),
        (
            "img_channel{c:03}_position00{p}_time000000000_z{z:03}.tif",
            ["img_position001", "img_position002"],
        ),
        ("m1c{p}_z{z}_ch0{c}.tif", ["m1c1", "m1c2"]),
    ],
)
def test_positions_scenes_and_tiles_in_the_names_are_images_apart(tmp_path, name, names):
    for position in "12":
        write_planes(tmp_path, name.replace("{p}", position))
    found = find_images(tmp_path)
    assert list(map(image_name, found)) == names
    np.testing.assert_array_equal(read_stack(found[1], 0, 1), TRUTH[:, 1])
