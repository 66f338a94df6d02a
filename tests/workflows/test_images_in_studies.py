import json
import shutil

import numpy as np
import pytest
import tifffile

from napari_pnn import Study, new_study
from napari_pnn.cli import main
from napari_pnn.errors import InputError
from napari_pnn.formats.images import write_tiff
from napari_pnn.workflows.cohort.image_finder import ImageFinder
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_files, load_stack
from napari_pnn.workflows.cohort.name_parts import assign_from_names
from napari_pnn.workflows.cohort.relinking import relink
from napari_pnn.workflows.cohort.studies import add_images


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 255, shape, np.uint8)


@pytest.fixture
def study(tmp_path):
    for seed, name in enumerate(["wt/m1/007_f_CA1.tif", "wt/m2/008_m_CA3.tif", "ko/m3/odd.tif"]):
        write_tiff(tmp_path / "images" / name, noise(seed, 2, 8, 9), 0.1, 1)
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    with Study(tmp_path / "study") as study:
        yield study


def test_series_channel_and_time_are_each_asked_for_and_can_all_be_taken(tmp_path, capsys):
    truth = noise(0, 2, 3, 2, 2, 8, 9)
    (tmp_path / "in").mkdir()
    with tifffile.TiffWriter(tmp_path / "in/a.ome.tif") as tiff:
        for name, pixels in zip(["left", "right"], truth, strict=True):
            tiff.write(pixels, metadata={"axes": "TZCYX", "Name": name})
    (tmp_path / "in/broken.czi").write_bytes(b"ZISRAWFILE")
    (tmp_path / "animals.csv").write_text("image,animal,group\na.ome.tif,m1,wt\n")
    command = ["new", tmp_path / "s", tmp_path / "in", "--kind", "spines", "--pixel-um", "0.1"]
    command += ["--table", tmp_path / "animals.csv"]
    for option, answer in [("--series", "all"), ("--channel", "2"), ("--time", "all")]:
        assert main(map(str, command)) == 1 and f"use {option}" in capsys.readouterr().err
        command += [option, answer]
    assert main(map(str, command)) == 1 and "broken.czi: pylibCZIrw" in capsys.readouterr().err
    with Study(tmp_path / "s") as study:
        assert [image.animal for image in study.images()] == ["m1"] * 6
        image = ImageFinder(study.images()).find("a.ome.tif [right] [t3]")
        np.testing.assert_array_equal(load_stack(study, image), truth[1, 2, :, 1])
        assert add_images(study).summary == "Added 0 images."


def test_folders_of_planes_join_a_study(tmp_path, capsys):
    truth = noise(0, 11, 8, 9)
    for z, plane in enumerate(truth):
        write_tiff(tmp_path / f"in/wt/m1/d1/Series012_z{z:03d}_ch00.tif", plane, 0.1)
        write_tiff(tmp_path / f"in/wt/m1/d2/{z}.tif", plane, 0.1)
    assert main(["info", str(tmp_path / "in/wt/m1/d1")]) == 0
    assert json.loads(capsys.readouterr().out)[0]["shape"] == [11, 8, 9]
    assert (
        main(
            [
                "new",
                str(tmp_path / "s"),
                str(tmp_path / "in"),
                "--kind=spines",
                "--stack",
                "--levels=group/animal/skip",
            ]
        )
        == 0
    )
    with Study(tmp_path / "s") as study:
        tagged, numbered = images = study.images()
        assert (tagged.name, numbered.name) == ("wt/m1/d1/Series012", "wt/m1/d2")
        for image in images:
            assert (image.animal, image.z_um) == ("m1", None)
            np.testing.assert_array_equal(load_stack(study, image), truth)
        for name in ("d1", "Series012", "Series012_z004_ch00.tif"):
            assert ImageFinder(images).find(name) == tagged
        assert add_images(study).summary == "Added 0 images."
        shutil.move(tmp_path / "in", tmp_path / "moved")
        assert relink(study, tmp_path / "moved").summary == "Relinked 2 of 2 images."
    assert len(inspect_files(list(tmp_path.glob("moved/*/*/d1/*")), ReadOptions(), [])) == 1


def test_a_moved_folder_is_found_with_its_renamed_files(study, tmp_path):
    before = [load_stack(study, image) for image in study.images()]
    (tmp_path / "disk").mkdir()
    moved = (tmp_path / "images").rename(tmp_path / "disk/2027")
    (moved / "ko/m3/odd.tif").rename(moved / "even.tif")
    assert main(["relink", str(study.folder), str(tmp_path / "disk")]) == 0
    np.testing.assert_array_equal([load_stack(study, image) for image in study.images()], before)
    assert study.image_folder == moved
    assert add_images(study).summary == "Added 0 images."


def test_one_moved_file_leaves_the_others_where_they_are(study, tmp_path):
    (tmp_path / "away").mkdir()
    study.file_of(study.images()[0]).rename(tmp_path / "away/x.tif")
    assert not relink(study, tmp_path / "away").problems
    assert [load_stack(study, image).shape for image in study.images()] == [(2, 8, 9)] * 3
    assert study.image_folder == tmp_path / "images"


def test_a_changed_file_is_used_only_when_accepted_and_of_the_same_shape(study):
    odd, folder = study.images()[0], study.image_folder
    write_tiff(study.file_of(odd), noise(9, 3, 8, 9), 0.1, 1)
    assert "is 9 × 8 × 3, but" in relink(study, folder, accept_changed=["odd"]).problems[0]
    write_tiff(study.file_of(odd), noise(9, 2, 8, 9), 0.1, 1)
    assert "is not the same" in relink(study, folder).problems[0]
    with pytest.raises(InputError, match="has changed"):
        load_stack(study, study.images()[0])
    assert not relink(study, folder, accept_changed=["odd"]).problems
    np.testing.assert_array_equal(load_stack(study, study.images()[0]), noise(9, 2, 8, 9))
    study.history.undo(odd.id)
    assert study.images()[0] == odd


def test_columns_are_filled_from_the_names_in_one_step(study):
    before = study.images()
    outcome = assign_from_names(study, {2: "Animal", 3: "sex", 0: "group", 4: "group"})
    assert outcome.problems == ["ko/m3/odd.tif: its name has too few parts"]
    assert [(image.animal, image.group, image.extras) for image in study.images()] == [
        ("m3", "ko", {}),
        ("007", "wt_CA1", {"sex": "f"}),
        ("008", "wt_CA3", {"sex": "m"}),
    ]
    study.history.undo()
    assert study.images() == before
