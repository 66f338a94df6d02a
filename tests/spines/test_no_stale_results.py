"""Whatever was done to a study on the way, its tables depend only on where it ended."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from napari_pnn import Study, detect_study, new_study
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin, Status
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.points import review, tags
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.analysis import analyse_spines
from napari_pnn.workflows.spines.days.sites import make_site
from napari_pnn.workflows.spines.days.turnover import turnover_tables
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.proposing import propose_dendrites
from tests.spines.scenes import two_dendrite_study

# Serial numbers, and text in which the last digits of a network's floats show.
NOT_COMPARED = ["id", "dendrite", "track", "outline_px"]


def tables_of(study):
    tables = vars(analyse_spines(study).tables) | vars(turnover_tables(study, []))
    return {name: in_order(table) for name, table in tables.items()}


def in_order(table):
    table = table.drop(columns=NOT_COMPARED, errors="ignore")
    rounded = table.select_dtypes("number").round(2)
    return table.loc[rounded.sort_values(list(rounded)).index].reset_index(drop=True)


def changes(study, rng):
    image = rng.choice(study.images())
    dendrites, shown = Layout.of(study, image).dendrites, review.undecided(study, image)
    some = rng.sample(shown, min(2, len(shown)))
    yield lambda: calibrate(study, study.images(), pixel_um=rng.choice([0.09, 0.12]))
    yield lambda: calibrate(study, study.images(), z_um=rng.choice([0.4, 0.8]))
    yield lambda: review.set_threshold(study, rng.choice([0.02, 0.3, 0.8]))
    yield lambda: detect_study(study)
    yield lambda: review.decide(study, some, rng.choice([Status.ACCEPTED, Status.REJECTED]))
    yield lambda: review.revise(study, image, add=[(4, 64, rng.uniform(30, 270))])
    yield lambda: tags.exclude_points(study, some[:1], "blurred")
    yield lambda: review.mark_complete(study, image, Status.ACCEPTED)
    yield lambda: dendrites and editing.mark_dendrite_complete(study, dendrites[0], Status.ACCEPTED)
    yield lambda: dendrites and editing.label_dendrite(study, dendrites[-1], "apical")
    yield lambda: study.history.undo(image.id)


def fresh_copy(study, folder):
    """A new study that is told only the calibration, the threshold and what people decided."""
    new_study(folder, study.image_folder, "spines")
    fresh = Study(folder)
    with fresh.history.edit("Take over") as edit:
        for image in study.images():
            kept = ("pixel_um", "z_um", "complete", "extras")
            edit.update(image, **{name: getattr(image, name) for name in kept})
        for record in (*study.points(), *study.records(Dendrite)):
            if record.status != Status.PROPOSED:
                edit.insert(replace(record, id=0))
    detect_study(fresh, min_score=study.settings.threshold)
    unsettled = {one.image_id for one in study.records(Dendrite) if one.status == Status.PROPOSED}
    propose_dendrites(fresh, [fresh.image(number) for number in sorted(unsettled)])
    return fresh


LAST_CHANGES = [
    lambda study: calibrate(study, study.images(), pixel_um=0.11),
    lambda study: calibrate(study, study.images(), z_um=1.2),
]


@pytest.mark.parametrize("seed", range(len(LAST_CHANGES)))
def test_after_any_changes_every_table_is_that_of_a_fresh_study(tmp_path, seed):
    rng = random.Random(seed)
    with two_dendrite_study(tmp_path, ["g/m/0.tif", "g/m/1.tif"]) as study:
        detect_study(study)
        kinds = range(len(list(changes(study, rng))))
        for kind in rng.sample([*kinds, *kinds], 16):
            list(changes(study, rng))[kind]()
        make_site(study, study.images())
        detect_study(study)
        tables_of(study)
        # One change alone, or another would have everything made anew and hide what it missed.
        LAST_CHANGES[seed](study)
        before_detecting = analyse_spines(study).tables.images["automatic_count"]
        detect_study(study)
        found = tables_of(study)
        with fresh_copy(study, tmp_path / "fresh") as fresh:
            expected = tables_of(fresh)
            counts = analyse_spines(fresh).tables.images["automatic_count"]
    assert before_detecting.fillna(counts).equals(counts)  # missing if outdated, never wrong
    assert Origin.MODEL in set(found["spines"]["origin"]) and len(found["dendrites"])
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, obj=name, atol=1e-4)
