"""Golgi stains: recognised, and then treated as the same scene in fluorescence would be."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_pnn import ReadOptions, Study, analyse_spines, detect_files, detect_study, new_study
from napari_pnn.cli import main
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.variety import simulate_any_lab
from napari_pnn.spines.contrast import is_dark_on_light
from napari_pnn.workflows.cohort.contrast import set_contrast
from napari_pnn.workflows.cohort.studies import add_images
from tests.spines.scenes import HEADS, SHAPE, draw, recorded

BRIGHT = (recorded(draw(heads=HEADS)) // 8).astype(np.uint8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("golgi", [False, True])
def test_stacks_and_their_projections_are_recognised(seed, golgi):
    scene = simulate_any_lab(seed, confocal=False, golgi=golgi, field_um=24)
    projection = (np.min if golgi else np.max)(scene.stack, axis=0, keepdims=True)
    assert is_dark_on_light(scene.stack, scene.pixel_um) == golgi
    assert is_dark_on_light(projection, scene.pixel_um) == golgi


def test_black_margins_noise_and_blanks_are_not_dark_on_light():
    framed = np.pad(BRIGHT, [(0, 0), (10, 10), (10, 10)])
    for stack in (framed, recorded(np.zeros(SHAPE)), np.full((1, 3, 3), np.nan)):
        assert not is_dark_on_light(stack, 0.1)


def test_the_real_golgi_picture_is_recognised(shared):
    picture = cv2.imread(str(shared / "data/spines/unlabelled/brightfield.jpg"), 0)
    assert is_dark_on_light(picture[None], 0.06)


def test_a_colour_stack_gives_the_spines_of_its_negative(tmp_path):
    tinted = ((255 - BRIGHT)[..., None] * (1, 0.9, 0.7)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "golgi.tif", tinted, photometric="rgb")
    write_tiff(tmp_path / "bright.tif", BRIGHT, 0.1, 0.5)
    files = [tmp_path / "golgi.tif", tmp_path / "bright.tif"]
    table, outcome = detect_files(files, options=ReadOptions(pixel_um=0.1, z_um=0.5))
    assert "1 image as dark on light" in outcome.summary
    golgi, bright = (np.sort(table[table.image == str(f)][["y_px", "x_px"]], axis=0) for f in files)
    assert len(golgi) == len(HEADS)
    np.testing.assert_allclose(golgi, bright, atol=0.5)


def test_a_study_measures_a_negative_as_its_positive_and_can_be_told_otherwise(tmp_path):
    images = tmp_path / "images"
    write_tiff(images / "g/bright/a.tif", BRIGHT, 0.1, 0.5)
    write_tiff(images / "g/golgi/b.tif", 255 - BRIGHT, 0.1, 0.5)
    new_study(tmp_path / "study", images, "spines")
    with Study(tmp_path / "study") as study:
        assert [image.dark_on_light for image in study.images()] == [False, True]
        detect_study(study)
        analyse_spines(study, tmp_path / "out")
        spines = pd.read_csv(tmp_path / "out/spines.csv").sort_values(["x_px", "y_px"])
        bright, golgi = (rows.head_diameter_um.tolist() for _, rows in spines.groupby("animal"))
        assert len(golgi) == len(HEADS)
        assert golgi == pytest.approx(bright)

        set_contrast(study, False)
        assert [study.is_detected(image) for image in study.images()] == [True, False]
        write_tiff(images / "g/golgi/c.tif", 254 - BRIGHT, 0.1, 0.5)
        add_images(study)
        assert not any(image.dark_on_light for image in study.images())


def test_tracing_follows_a_dark_dendrite(tmp_path, capsys):
    bent = np.stack([np.roll(BRIGHT[..., x], abs(x - 150) // 4, axis=1) for x in range(300)], -1)
    printed = []
    for stack in (bent, 255 - bent):
        write_tiff(tmp_path / "a.tif", stack, 0.1, 0.5)
        assert not main(["spines", "trace", f"{tmp_path}/a.tif", "--from=4,82,20", "--to=4,82,280"])
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
