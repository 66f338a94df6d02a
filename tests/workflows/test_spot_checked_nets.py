"""Fields of 3 × 3 tiles with four nets in each, of which a detector misses one in a dim group."""

import numpy as np
import pandas as pd
import pytest

from napari_pnn import Study, analyse_nets, new_study, stored_analysis
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.records import Shape
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.regions import REGION
from napari_pnn.workflows.nets.spot_checks import net_spot_checks
from napari_pnn.workflows.points import review, shapes
from napari_pnn.workflows.points.detection import propose
from napari_pnn.workflows.points.spot_checks import complete_unit, draw_sample

NETS = np.array([(0, y, x) for y in range(25, 300, 50) for x in range(25, 300, 50)])
IS_FAINT = (NETS[:, 1:] % 100 == 25).all(axis=1)
PER_MM2 = 36 / 0.81


def dim_group_fields(folder):
    for number, name in enumerate(["control/m1", "dim/m2"]):
        plane = np.random.default_rng(number).poisson(30, (300, 300)).astype(np.uint8)
        for _, y, x in NETS:
            plane[y - 2 : y + 3, x - 2 : x + 3] += 100
        write_tiff(folder / f"images/{name}/a.tif", plane, 3.0)
    new_study(folder / "study", folder / "images", "fields")
    study = Study(folder / "study")
    change_settings(study, model="m", threshold=0.5)
    for image in study.images():
        found = NETS[~IS_FAINT] if image.group == "dim" else NETS
        propose(study, image, [[*at, 0.9] for at in found.tolist()], "m")
    return study


@pytest.fixture
def study(tmp_path):
    with dim_group_fields(tmp_path) as study:
        yield study


def check(study, count):
    set_counting_blind(study, True)
    for tile in draw_sample(study, net_spot_checks).queue[:count]:
        image = study.image(tile.image_id)
        if image.group == "dim":
            review.revise(study, image, add=NETS[IS_FAINT & tile.holds(NETS)].tolist())
        complete_unit(study, tile, [p for p in study.points(image) if tile.holds(p.position)])
    set_counting_blind(study, False)


def test_checks_undo_a_loss_in_one_group_and_outdate_the_analysis(study, tmp_path):
    check(study, 6)
    results = analyse_nets(study, tmp_path / "out").findings.results
    for name in ("animals", "animal_regions"):
        table = pd.read_csv(tmp_path / f"out/{name}.csv")
        assert table.density_spot_checked.tolist() == pytest.approx([PER_MM2] * 2, 1e-3)
        assert table.automatic_error_percent.tolist() == pytest.approx([0, -25], abs=0.1)
    density = next(each for each in results.results if each.measure.name == "density_per_mm2")
    assert density.measure.basis == "spot checks"
    assert "6 of 18 tiles" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    check(study, 1)
    assert not stored_analysis(study).is_current(study)


def test_each_region_has_its_own_estimate_and_only_its_tiles_are_dealt(study):
    boxes = {"upper": (-0.5, 49.5), "lower": (199.5, 299.5)}
    for image in study.images():
        for name, (top, bottom) in boxes.items():
            outline = [[top, -0.5], [top, 299.5], [bottom, 299.5], [bottom, -0.5]]
            shapes.redraw(
                study, [], [Shape(image_id=image.id, role=REGION, name=name, outline=outline)]
            )
    check(study, 12)
    checks = net_spot_checks(study)
    assert (checks.units, checks.queue) == (12, [])
    assert checks.animals.density_spot_checked_low.tolist() == pytest.approx([PER_MM2] * 4)
    assert checks.groups.automatic_error_percent.tolist() == pytest.approx([0, 0, -50, -25])
