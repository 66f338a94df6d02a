import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_pnn import (
    InputError,
    MissingChoiceError,
    ReadOptions,
    Study,
    export_study,
    new_study,
    relink,
)
from napari_pnn.cli import main
from napari_pnn.formats.images import fingerprint, write_tiff
from napari_pnn.study.records import Kind, Origin, Point, Role, Status
from napari_pnn.workflows.cohort import animals, lone_images
from napari_pnn.workflows.cohort.images import inspect_image, load_stack, read_pixels
from napari_pnn.workflows.cohort.name_parts import assign_from_folders
from napari_pnn.workflows.cohort.studies import add_images, remove_images
from tests.formats.makers import noise, scanimage_header, write_ome_set, write_pages


def write_images(folder, *names):
    for number, name in enumerate(names):
        write_tiff(folder / name, noise(2, 20, 20) + number, 0.1, 1)


def columns(study):
    return [(image.group, image.animal, image.extras) for image in study.images()]


@pytest.fixture
def study(tmp_path):
    """Two images with an accepted point each."""
    write_images(tmp_path / "in", "ko/m2/b.tif", "wt/m1/a.tif")
    new_study(tmp_path / "s", tmp_path / "in", "spines")
    with Study(tmp_path / "s") as study:
        for image in study.images():
            with study.history.edit("Add a point") as edit:
                edit.insert(
                    Point.at(image, (0, 5, 5), origin=Origin.MANUAL, status=Status.ACCEPTED)
                )
        yield study


def test_three_levels_of_folders_are_asked_about_and_the_answer_is_kept(tmp_path, capsys):
    write_images(tmp_path / "in", "jan/wt/m1/a.tif", "feb/ko/m2/a.tif")
    command = ["new", str(tmp_path / "s"), str(tmp_path / "in"), "--kind=spines"]
    assert main(command) == 1 and not (tmp_path / "s").exists()
    assert "(1 = feb, jan; 2 = ko, wt; 3 = m1, m2)" in (said := capsys.readouterr().err)
    assert said.endswith("use --levels\n")
    assert main([*command, "--levels", "group", "animal"]) == 1
    assert main([*command, "--levels", "date", "Group", "animal"]) == 0
    assert "Groups: ko, wt. Animals: m1, m2. date: feb, jan." in capsys.readouterr().out
    write_tiff(tmp_path / "in/mar/wt/m3/a.tif", noise(20, 21), 0.1)
    assert main(["add", str(tmp_path / "s")]) == 0
    with Study(tmp_path / "s") as study:
        assert columns(study)[2] == ("wt", "m3", {"date": "mar"})


def test_two_levels_are_shown_by_name_and_can_be_corrected(tmp_path):
    write_images(tmp_path / "in", "m1/c1/a.tif", "m1/c2/a.tif", "m2/c1/a.tif")
    made = new_study(tmp_path / "s", tmp_path / "in", "spines")
    assert "Groups: m1, m2. Animals: c1, c2." in made.summary
    with Study(tmp_path / "s") as study:
        animals.assign(study, study.images()[2:], group="typed")
        before = columns(study)
        assign_from_folders(study, ["animal", "cell"])
        assert columns(study) == [
            ("", "m1", {"cell": "c1"}),
            ("", "m1", {"cell": "c2"}),
            ("typed", "m2", {"cell": "c1"}),
        ]
        study.history.undo()
        assert columns(study) == before


def test_one_level_is_asked_about_and_never_guessed(tmp_path):
    write_images(tmp_path / "in", "m1/a.tif", "m2/a.tif")
    with pytest.raises(MissingChoiceError) as caught:
        new_study(tmp_path / "s", tmp_path / "in", "spines", options=ReadOptions(interactive=True))
    assert (caught.value.option, caught.value.choices) == ("levels", ("m1, m2",))
    made = new_study(tmp_path / "s", tmp_path / "in", "spines")
    assert "no animals" in made.summary and "What are the folders m1, m2?" in made.summary


def test_a_microscope_s_own_folder_is_no_level(tmp_path):
    name = "Z-1_Cycle{t:05}_Ch{c}_{z:06}.ome.tif"
    write_ome_set(tmp_path / "in/wt/m1/Z-1", noise(1, 3, 1, 8, 9), name, "first")
    new_study(tmp_path / "s", tmp_path / "in", "spines")
    with Study(tmp_path / "s") as study:
        assert columns(study) == [("wt", "m1", {})]


def test_a_table_keeps_one_animal_in_both_levels_of_a_factor(tmp_path):
    write_images(tmp_path / "in", "left/m1/a.tif", "right/m1/b.tif")
    (tmp_path / "t.csv").write_text("image,animal,hemisphere\na.tif,m1,L\nb.tif,m1,R\n")
    made = new_study(tmp_path / "s", tmp_path / "in", "spines", table=tmp_path / "t.csv")
    assert "2 images of 1 animal. Animals: m1. hemisphere: L, R." in made.summary


@pytest.mark.parametrize(
    ("axes", "option"), [("TYX", "time"), ("CYX", "channel"), ("YXS", "channel")]
)
def test_frames_channels_or_colours_can_be_called_planes(tmp_path, capsys, axes, option):
    truth, file = noise(3, 8, 9, dtype=np.uint8), tmp_path / "in/a.tif"
    file.parent.mkdir()
    fields = {"axes": axes, "unit": "um", "spacing": 0.5}
    stored = np.dstack(truth) if axes == "YXS" else truth
    tifffile.imwrite(file, stored, imagej=True, resolution=(10, 10), metadata=fields)
    command = ["new", str(tmp_path / "s"), str(file.parent), "--kind=spines"]
    assert main(command) == 1 and "or 'planes'" in capsys.readouterr().err
    assert main([*command, f"--{option}=planes"]) == 0
    with Study(tmp_path / "s") as study:
        [image] = study.images()
        assert (image.planes, image.z_um) == (3, 0.5)
        np.testing.assert_array_equal(load_stack(study, image), truth)
    first = inspect_image(file, "a.tif", ReadOptions(**{option: "1"}))
    assert first.pixel_identity != image.pixel_identity


def test_the_channel_of_the_cells_is_chosen_with_the_study(tmp_path):
    truth, fields = noise(2, 8, 9), {"axes": "CYX", "Labels": ["PV", "WFA"]}
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", truth, imagej=True, metadata=fields)
    command = ["new", str(tmp_path / "s"), str(tmp_path / "in"), "--kind=fields", "--pixel-um=1"]
    assert main([*command, "--channel=WFA", "--cell-channel=2"]) == 1
    assert main([*command, "--channel=WFA", "--cell-channel=pv"]) == 0
    with Study(tmp_path / "s") as study:
        cells = study.images()[0].stained(Role.CELL)
        np.testing.assert_array_equal(load_stack(study, cells), truth[:1])


def test_slightly_oblong_pixels_keep_both_their_sizes(tmp_path):
    fields = {"resolution": (10, 10.4), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), imagej=True, **fields)
    image = inspect_image(tmp_path / "a.tif", "a.tif", ReadOptions())
    assert image.voxel_um[1:] == pytest.approx([1 / 10.4, 0.1])


def test_a_renamed_file_stays_one_image_and_a_copy_is_left_out(study):
    folder, points = study.image_folder, study.points()
    (folder / "wt/m1/a.tif").rename(folder / "wt/m1/renamed.tif")
    shutil.copy(folder / "ko/m2/b.tif", folder / "ko/m2/b - Copy.tif")
    outcome = add_images(study)
    assert "1 renamed file" in outcome.summary and "is a copy of ko/m2/b.tif" in outcome.problems[0]
    assert not relink(study, folder).problems
    assert [image.path for image in study.images()] == ["ko/m2/b.tif", "wt/m1/renamed.tif"]
    assert study.points() == points


def test_relinking_never_puts_two_images_on_one_file(spines):
    spines.file_of(spines.images()[0]).unlink()  # the other has the same pixels
    assert "remove one of the two" in relink(spines, spines.image_folder).problems[0]
    assert len({image.path for image in spines.images()}) == 2


def test_the_product_s_own_exports_are_not_new_images(study):
    for out in (study.image_folder, study.image_folder / "results"):
        export_study(study, out, format="yolo")
    assert list(study.image_folder.rglob("*.png"))
    outcome = add_images(study)
    assert (outcome.summary, outcome.problems) == ("Added 0 images.", [])


def test_a_removed_image_leaves_every_table_and_comes_back_whole(study, tmp_path):
    before = (kept, gone), points = study.images(), study.points()
    assert main(["remove", str(study.folder), "a.tif"]) == 0
    assert (study.images(), study.points(), list(study.tallies())) == (
        [kept],
        points[:1],
        [kept.id],
    )
    export_study(study, tmp_path / "out")
    assert not any("a.tif" in table.read_text() for table in (tmp_path / "out").glob("[ip]*.csv"))
    assert "Left out 1 file" in add_images(study).summary and study.images() == [kept]
    study.history.undo(kept.id)
    assert (study.images(), study.points()) == before
    remove_images(study, [gone])
    add_images(study, [study.file_of(gone)])
    assert (study.images(), study.points()) == before


def test_a_replaced_file_is_refused_until_it_joins_as_a_new_image(study):
    old = study.images()[1]
    write_tiff(study.file_of(old), noise(3, 30, 30), 0.2, 1)
    with pytest.raises(InputError, match="has changed"):
        load_stack(study, old)
    remove_images(study, [old])
    add_images(study)
    new = study.images()[1]
    assert (new.name, new.pixel_um, study.points(new)) == (old.name, 0.2, [])


def test_images_that_joined_page_by_page_keep_their_pixels(tmp_path):
    pages, settings = noise(4, 8, 9), {"stackNumSlices": 2, "channelsSave": "[1;2]"}
    write_pages(file := tmp_path / "a.tif", pages, **scanimage_header(4, settings))
    image = inspect_image(file, "a.tif", ReadOptions(channel="1", pixel_um=0.1))
    np.testing.assert_array_equal(read_pixels(file, replace(image, planes=4)), pages)
    for z, page in enumerate(pages):
        write_pages(file := tmp_path / f"cellxy1z{z}c1.tif", [page])
    plane = replace(image, planes=1, fingerprint=fingerprint(file, alone=True))
    np.testing.assert_array_equal(read_pixels(file, plane), pages[-1:])


def test_a_share_that_only_seems_writable_gets_its_study_at_home(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Access is denied")

    assert lone_images.study_for(tmp_path, Kind.SPINES).parent == tmp_path
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(Path, "mkdir", refuse)
    assert lone_images.study_for(tmp_path, Kind.SPINES).is_relative_to(Path.home().resolve())


_UNDER_A_CAP = """
import resource, sys
from napari_pnn.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for folder in sys.argv[1:]:
    trace = ["spines", "trace", f"{folder}/a.tif", "--from=0,2,2", "--to=1,9,9"]
    assert main(trace) == main(["new", f"{folder}/s", folder, "--kind=spines"]) == 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_absurd_sizes_in_a_header_get_one_line_under_a_cap_on_memory_and_time(tmp_path):
    cases = {"wide": (5000, 1), "fine": (1e-4, 1), "deep": (0.1, 1e9)}
    for name, sizes in cases.items():
        write_tiff(tmp_path / name / "a.tif", noise(2, 200, 200), *sizes)
    command = [sys.executable, "-c", _UNDER_A_CAP, *(str(tmp_path / name) for name in cases)]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run(command, capture_output=True, text=True, check=True, env=one_thread)
    lines = run.stderr.splitlines()
    assert len(lines) == 6 and all("a.tif: states a" in line for line in lines)
    given = ReadOptions(pixel_um=0.1)
    assert inspect_image(tmp_path / "wide/a.tif", "a.tif", given).pixel_um == 0.1
