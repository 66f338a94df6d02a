import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.spatial import KDTree

from napari_pnn import Study
from napari_pnn.formats.images import write_tiff
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.nets import simulate_net


@pytest.fixture
def png(tmp_path):
    file = tmp_path / "images" / "net.png"
    file.parent.mkdir()
    Image.fromarray((simulate_net(0, 0.6) // 16).astype(np.uint8)).save(file)
    return file


def test_info(run, tmp_path):
    write_tiff(tmp_path / "a.tif", np.zeros((3, 20, 30), np.uint16), 0.25, 0.5)
    (series,) = json.loads(run("info", tmp_path / "a.tif"))
    expected = {"axes": "ZYX", "shape": [3, 20, 30], "pixel_um": 0.25, "z_um": 0.5, "bits": 16}
    assert series.items() >= expected.items()


def test_an_unknown_pixel_size_is_asked_for(run, png, tmp_path):
    for command in [
        ("new", tmp_path / "study", png.parent, "--kind", "nets"),
        ("spines", "detect", png, "--out", tmp_path / "out.csv"),
    ]:
        (line,) = run(*command, fails=True).splitlines()
        assert "net.png" in line and "--pixel-um" in line
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


def test_a_broken_file_is_named_and_does_not_stop_the_rest(run, png, tmp_path):
    (png.parent / "broken.tif").write_bytes(b"II*\0")
    arguments = ("new", tmp_path / "study", png.parent, "--kind", "nets", "--pixel-um", 0.124)
    (line,) = run(*arguments, fails=True).splitlines()
    assert "broken.tif" in line
    with Study(tmp_path / "study") as study:
        assert [image.name for image in study.images()] == ["net.png"]


def test_animals_and_extra_columns_come_from_a_table(run, png, tmp_path):
    (tmp_path / "mice.csv").write_text("Image;Animal;Group;Sex\nnet.png;007;NA;f\n")
    options = ("--kind", "nets", "--pixel-um", 0.124, "--table", tmp_path / "mice.csv")
    run("new", tmp_path / "study", png.parent, *options)
    run("export", tmp_path / "study", "--out", tmp_path)
    table = pd.read_csv(tmp_path / "images.csv", dtype=str, keep_default_na=False)
    assert table.rename(columns=str.lower).loc[0, ["animal", "group", "sex"]].tolist() == [
        "007",
        "NA",
        "f",
    ]


def test_keypoints_are_found_on_the_pixels_as_they_are(run, png, tmp_path):
    run("pnn", "keypoints", png, "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["image", "y_px", "x_px", "sigma_px"]
    np.testing.assert_allclose(
        table.iloc[:, 1:], find_keypoints(np.array(Image.open(png))), atol=1e-3
    )


def test_spines_are_found_alike_in_a_file_and_in_a_study(run, tmp_path):
    scene = simulate_dendrites(987, shape=(12, 300, 300), pixel_um=0.1, z_um=0.5)
    write_tiff(tmp_path / "images" / "a.tif", scene.stack, 0.1, 0.5)
    run("spines", "detect", tmp_path / "images" / "a.tif", "--out", tmp_path / "found.csv")
    run("new", tmp_path / "study", tmp_path / "images", "--kind", "spines")
    run("spines", "detect", tmp_path / "study")
    run("export", tmp_path / "study", "--out", tmp_path)
    found, proposed = (
        pd.read_csv(tmp_path / name).sort_values(["y_um", "x_um"])[["z_um", "y_um", "x_um"]]
        for name in ("found.csv", "proposals.csv")
    )
    np.testing.assert_allclose(found, proposed, atol=1e-3)
    distances, _ = KDTree(found).query(scene.spines * (0.5, 0.1, 0.1))
    assert np.mean(distances < 1.2) > 0.6
    assert pd.read_csv(tmp_path / "points.csv").empty


@pytest.mark.parametrize(
    "command",
    [
        "info {}",
        "new {}-study {} --kind nets",
        "import {} labels.csv",
        "export {} --out out",
        "pnn keypoints {} --out out.csv",
        "pnn analyse {} --out out",
        "spines detect {} --out out.csv",
        "{}",
    ],
)
def test_a_missing_file_is_named_in_one_line(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (line,) = run(*command.replace("{}", "nowhere").split(), fails=True).splitlines()
    assert "nowhere" in line
    assert list(tmp_path.iterdir()) == []


def test_out_never_replaces_an_image_nor_a_table_with_nothing(run, png, tmp_path):
    before = png.read_bytes()
    assert ".csv" in run("pnn", "keypoints", "--out", png, png, fails=True)
    assert png.read_bytes() == before
    (tmp_path / "out.csv").write_text("earlier")
    run("pnn", "keypoints", tmp_path / "nowhere.png", "--out", tmp_path / "out.csv", fails=True)
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_an_absurd_number_of_planes_is_refused_before_they_are_listed(run, tmp_path):
    file = tmp_path / "a.ome.tif"
    tifffile.imwrite(file, np.zeros((2, 8, 8), np.uint8), metadata={"axes": "ZYX"})
    xml = tifffile.tiffcomment(file).replace('SizeZ="2"', 'SizeZ="6000000"')
    tifffile.tiffcomment(file, xml.encode())
    assert "claims 6,000,000 planes" in run("info", file, fails=True)


@pytest.mark.parametrize(("command", "kind"), [("spines", "fields"), ("pnn", "spines")])
def test_detect_refuses_the_other_kind_of_study(run, png, tmp_path, command, kind):
    run("new", tmp_path / "study", png.parent, "--kind", kind, "--pixel-um", 0.124)
    assert "this is a study of" in run(command, "detect", tmp_path / "study", fails=True)


def test_a_name_that_the_system_refuses_is_no_traceback(run):
    (line,) = run("info", "x" * 300 + ".tif", fails=True).splitlines()
    assert "xxx.tif" in line


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_no_text_does_not_stop_the_rest(run, png, tmp_path):
    png.with_name("\udcb5m.png").write_bytes(png.read_bytes())
    arguments = ("new", tmp_path / "study", png.parent, "--kind", "nets", "--pixel-um", 0.124)
    assert "?m.png: its name" in run(*arguments, fails=True)
    with Study(tmp_path / "study") as study:
        assert len(study.images()) == 1


def test_the_demo_is_like_the_paper_and_keeps_edits_when_run_again(run, demo):
    nets = pd.read_csv(demo / "results" / "nets" / "nets.csv")
    assert list(nets)[:6] == ["image", "animal", "group", "keypoints", "pattern", "hnd_1_1"]
    means = nets.groupby("group").keypoints.mean()
    assert means["simulated-saline"] == pytest.approx(103, rel=0.2)
    assert means["simulated-conditioned"] == pytest.approx(171, rel=0.2)
    with Study(demo / "simulated-spines") as study:
        with study.history.edit("Rename") as edit:
            edit.update(study.images()[0], animal="renamed")
        assert str(demo / "results") in run("demo", demo, "--no-gui")
        assert study.images()[0].animal == "renamed"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "napari_pnn", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "argparse" in names and not names & {"torch", "sklearn", "napari", "numpy"}
