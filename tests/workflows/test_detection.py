"""Proposals and automatic counts follow every one of their inputs."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from napari_pnn import InputError, Study, detect_files, detect_study, export_study, new_study
from napari_pnn.cli import main
from napari_pnn.detector.card import SHIPPED_MODELS
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.study.records import OVER_SHAFT, Role, Status
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.points import models, review, tags
from napari_pnn.workflows.points.detection import propose
from tests.teaching.studies import altered_model, spot_study

FOUND = [[1, 10, 10, 0.9], [1, 10, 50, 0.8], [1, 50, 10, 0.2]]


@pytest.fixture
def stack(tmp_path):
    scene = simulate_dendrites(1, shape=(6, 200, 200), pixel_um=0.1, z_um=0.5)
    write_tiff(tmp_path / "images/g/m/a.tif", scene.stack, 0.1, 0.5)
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    with Study(tmp_path / "study") as study:
        yield study


def loose(study, **options):
    table, _ = detect_files([study.file_of(study.images()[0])], **options)
    return sorted(map(tuple, table[["z_px", "y_px", "x_px"]].to_numpy().tolist()))


def automatic(study):
    return sorted(study.automatic_positions(study.images()[0]))


def test_a_corrected_z_step_outdates_the_automatic_count(stack, tmp_path):
    calibrate(stack, stack.images(), z_um=5.0)
    detect_study(stack)
    wrong = automatic(stack)
    calibrate(stack, stack.images(), z_um=0.5)
    assert stack.automatic_positions(stack.images()[0]) is None
    assert "1 image are outdated" in export_study(stack, tmp_path / "out").summary
    detect_study(stack)
    proposed = sorted(point.position for point in review.undecided(stack, None))
    assert automatic(stack) == proposed == loose(stack) != wrong


def test_a_lower_threshold_on_a_detected_study_gives_what_loose_files_do(stack):
    detect_study(stack)
    before = automatic(stack)
    detect_study(stack, min_score=0.011, over_shaft=True)
    assert automatic(stack) == loose(stack, min_score=0.011, over_shaft=True)
    assert len(automatic(stack)) == review.awaiting_review(stack) > len(before)


def test_a_model_with_truncated_weights_never_becomes_the_studys(stack, tmp_path):
    weights = altered_model(tmp_path / "mine", name="Mine") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(InputError, match=r"weights\.safetensors"):
        detect_study(stack, model=weights.parent)
    assert stack.settings.model is None and not stack.models_folder.exists()

    shutil.copy(SHIPPED_MODELS / "spines" / weights.name, weights)
    models.use_model(stack, weights.parent)
    (models.find_model(None, stack) / weights.name).write_bytes(b"lost in a sync")
    assert not detect_study(stack, model=weights.parent).problems
    assert automatic(stack) == loose(stack)


def test_the_same_weights_under_another_card_are_another_model(spines, tmp_path):
    for threshold in (0.3, 0.6):
        models.use_model(spines, altered_model(tmp_path / str(threshold), threshold=threshold))
        assert spines.settings.threshold == threshold
    assert len(list(spines.models_folder.iterdir())) == 2


def test_the_net_model_is_refused_for_spines(stack, tmp_path, capsys):
    file = stack.file_of(stack.images()[0])
    for paths in ([file, "--out", tmp_path / "out.csv"], [stack.folder]):
        assert main(["spines", "detect", *map(str, paths), "--model", "nets"]) != 0
        assert "finds nets, not spines" in capsys.readouterr().err


@pytest.fixture
def image(spines):
    with spines.history.edit("Set up") as edit:
        edit.set(model="m", threshold=0.5)
    features = np.array([[0.0], [0.0], [1.0]])
    propose(spines, spines.images()[0], FOUND, "m", Role.PRIMARY, np.arange(3) == 1, features)
    return spines.images()[0]


def counts(study, image):
    waiting, tally = review.undecided(study, image), study.tallies()[image.id]
    return len(study.automatic_positions(image)), len(waiting), tally.undecided


def test_spines_over_the_shaft_count_only_where_the_study_says_so(spines, image):
    assert counts(spines, image) == (1, 1, 1)
    assert [point.score for point in review.near_misses(spines, image)] == [0.8, 0.2]
    review.count_over_shaft(spines, True)
    assert counts(spines, image) == (2, 2, 2)
    review.mark_complete(spines, image, Status.ACCEPTED)
    review.count_over_shaft(spines, False)
    assert [point.is_counted for point in spines.points()] == [True, False, False]
    over = spines.points()[1]
    assert over.excluded == OVER_SHAFT
    tags.include_points(spines, [over])
    assert spines.points()[1].is_counted


def test_a_learned_rule_reaches_points_tallies_and_counts_and_is_undone(spines, image):
    with spines.history.edit("Learn") as edit:
        edit.set(learned=[0, np.log(16), 0])  # Odds of 1 to 4 become 4 to 1.
    assert [point.score for point in spines.points()] == [0.9, 0.8, 0.8]
    assert {point.model for point in spines.points()} == {spines.rule().label} != {"m"}
    assert counts(spines, image) == (2, 2, 2)
    spines.history.undo()
    assert counts(spines, image) == (1, 1, 1)


def test_points_accepted_unseen_say_so_until_somebody_decides(spines, image):
    assert review.accept_all_unreviewed(spines) == 1
    point, *_ = spines.points()
    assert point.is_counted and point.unreviewed
    review.decide(spines, [point], Status.ACCEPTED)
    assert not spines.points()[0].unreviewed


def test_cells_are_found_in_their_own_channel_and_kept_apart(tmp_path, monkeypatch):
    from napari_pnn.workflows.points import detection

    read, channels = detection.read_pixels, []

    def first_channel(file, image):
        channels.append(image.channel)
        return read(file, replace(image, channel=0))

    monkeypatch.setattr(detection, "read_pixels", first_channel)
    with spot_study(tmp_path, animals=1, kind="fields", pixel_um=2.0, complete=False) as study:
        with study.history.edit("Set up") as edit:
            edit.update(study.images()[0], cell_channel=1)
        (image,) = study.images()
        detect_study(study)
        nets, net_threshold = study.points(), study.settings.threshold
        review.set_threshold(study, 0.1, Role.CELL)
        review.revise(study, image, add=[nets[0].position], role=Role.CELL)
        assert channels == [0, 1]
        assert (study.points(), study.settings.threshold) == (nets, net_threshold)
        assert study.tallies(role=Role.CELL)[image.id].accepted == 1
        assert (
            study.is_detected(image, Role.CELL)
            and study.rule(Role.CELL).model != study.rule().model
        )
