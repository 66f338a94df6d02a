"""Straight dendrites of 100 µm with a spine every 2.5 µm, of which the detector misses some."""

import numpy as np
import pandas as pd
import pytest

from napari_pnn import InputError, Study, analyse_spines, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin, Status
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from napari_pnn.workflows.points.spot_checks import complete_unit, freeze_counts
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.spot_checks import Stretches, spine_spot_checks

SPINES = [(0, 26, 16 + 12.5 * n) for n in range(40)]


def dim_group_study(folder):
    """In the group `dim`, every fourth spine is missed: one in each stretch."""
    for number, name in enumerate(["control/m1", "control/m2", "dim/m3", "dim/m4"]):
        plane = np.random.default_rng(number).poisson(5, (40, 520)).astype(np.uint8)
        plane[18:23] += 100
        for _, y, x in SPINES:
            plane[y - 1 : y + 2, round(x) - 1 : round(x) + 2] += 100
        write_tiff(folder / f"images/{name}/a.tif", plane, 0.2)
    new_study(folder / "study", folder / "images", "spines")
    study = Study(folder / "study")
    change_settings(study, model="m", threshold=0.5)
    for image in study.images():
        found = [[*at, 0.9] for n, at in enumerate(SPINES) if image.group == "control" or n % 4]
        propose(study, image, found, "m")
        with study.history.edit("Trace") as edit:
            line = {"number": 1, "legs": [[[0, 20, 10], [0, 20, 510]]], "origin": Origin.MODEL}
            edit.insert(Dendrite(image_id=image.id, status=Status.PROPOSED, **line))
    return study


@pytest.fixture
def study(tmp_path):
    with dim_group_study(tmp_path) as study:
        yield study


def check(study, count):
    freeze_counts(study)
    set_counting_blind(study, True)
    for unit in spine_spot_checks(study).queue[:count]:
        image = study.image(unit.image_id)
        start, end = (10 + along / 0.2 for along in unit.along_um)
        present = {point.position for point in study.points(image)}
        review.revise(
            study, image, add=[p for p in SPINES if start < p[2] < end and p not in present]
        )
        layout = Layout.of(study, image)
        shown = Stretches(layout).points_on(unit, study.points(image))
        complete_unit(study, unit, shown, layout.dendrites[0])
    set_counting_blind(study, False)


def test_checks_undo_a_loss_in_one_group_in_every_table(study, tmp_path):
    check(study, 12)
    results = analyse_spines(study, tmp_path / "out").findings.results
    animals = pd.read_csv(tmp_path / "out/animals.csv")
    assert animals.automatic_per_um.tolist() == pytest.approx([0.4, 0.4, 0.3, 0.3], 1e-3)
    assert animals.density_spot_checked.tolist() == pytest.approx([0.4] * 4, 1e-3)
    assert animals.spot_checked_percent.tolist() == pytest.approx([30] * 4, 0.02)
    assert animals.automatic_error_percent.tolist() == pytest.approx([0, 0, -25, -25], abs=0.1)
    assert (animals.density_spot_checked_low < 0.4).all() and animals.reviewed_per_um.isna().all()
    density = results.results[0]
    assert density.measure.basis == "spot checks"
    assert density.animals.value.tolist() == pytest.approx([0.4] * 4, 1e-3)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "12 of 40 stretches" in page and "-25%" in page


def test_what_is_learned_after_the_checks_began_cannot_reach_the_estimate(study):
    image = study.images()[0]
    propose(study, image, [[*at, 0.9] for at in SPINES[::3]], "m")
    check(study, 12)
    before = spine_spot_checks(study).animals.density_spot_checked.tolist()
    review.set_threshold(study, 0.95)
    freeze_counts(study)
    assert spine_spot_checks(study).animals.density_spot_checked.tolist() == before


def test_each_level_within_an_animal_needs_its_own_sample(study):
    for image, side in zip(study.images(), ["left", "right"] * 2, strict=True):
        assign(study, [image], animal=image.group, side=side)
    analyse_spines(study, factors=["side"])
    check(study, 11)
    animals = spine_spot_checks(study).animals
    assert animals.side.tolist() == ["left", "right"] * 2
    assert animals.density_spot_checked.isna().sum() == 1


def test_checks_are_blind_undone_and_lapse_with_their_dendrite(study):
    freeze_counts(study)
    first, *rest = spine_spot_checks(study).queue
    with pytest.raises(InputError, match="blind"):
        complete_unit(study, first, [])
    check(study, 1)
    assert spine_spot_checks(study).queue == rest
    (dendrite,) = study.records(Dendrite, study.image(first.image_id))
    assert dendrite.status == Status.ACCEPTED
    with study.history.edit("Trim") as edit:
        edit.update(dendrite, legs=[[[0, 20, 10], [0, 20, 410]]])
    assert spine_spot_checks(study).summary.startswith("0 of 38 stretches")
    study.history.undo(), study.history.undo()
    assert spine_spot_checks(study).queue == [first, *rest]
    assert not any(point.is_counted and point.origin == Origin.MODEL for point in study.points())
