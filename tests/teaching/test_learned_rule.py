from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from napari_pnn import detect_files, detect_study, learn_rule
from napari_pnn.cli import main
from napari_pnn.detector import rescoring
from napari_pnn.detector.card import read_card
from napari_pnn.study.records import Status
from napari_pnn.workflows.learning.learned_rule import apply_learning, assess
from napari_pnn.workflows.points import models, review
from tests.teaching.studies import proposed_study, review_by, spot_study


@pytest.fixture
def proposed(tmp_path):
    study, truth = proposed_study(tmp_path)
    with study:
        yield study, truth


def agreement(study, image, truth):
    shown = [point.is_undecided(0.5) for point in study.points(image)]
    assert (
        sum(shown) == len(study.automatic_positions(image)) == study.tallies()[image.id].undecided
    )
    return np.mean(shown == truth[image.id])


def test_the_solver_equals_scikit_learns_where_that_can_be_asked():
    rng = np.random.default_rng(0)
    terms, certainty = rng.normal(size=(200, 4)), rng.random(200)
    is_right = rng.random(200) < expit(terms @ [2, -1, 0, 0])
    examples = rescoring.Examples(None, None, is_right, certainty, None, None)
    ours = rescoring._ridge_logistic(terms, np.zeros(200), examples, np.full(4, 5.0))
    theirs = LogisticRegression(C=1 / 5, fit_intercept=False, tol=1e-8).fit(
        terms, is_right, certainty
    )
    assert ours == pytest.approx(theirs.coef_[0], abs=1e-4)


def test_decisions_on_some_images_rescore_the_others_in_one_step_of_undo(proposed):
    study, truth = proposed
    *reviewed, other = study.images()
    before = agreement(study, other, truth)
    for image in reviewed[:3]:
        review_by(study, image, truth)
    learning = learn_rule(study).learning
    assert learning.agreement.learned > 0.9 > 0.65 > learning.agreement.model
    assert agreement(study, other, truth) > 0.9 > 0.65 > before
    assert study.history.undo().action.startswith("Learn a rule from")
    assert agreement(study, other, truth) == before


def test_a_rule_that_predicts_nothing_is_not_used(proposed):
    study, _ = proposed
    rng = np.random.default_rng(1)
    for image in study.images():
        review_by(study, image, {image.id: rng.random(64) < 0.8})
    assert learn_rule(study).learning.agreement is not None
    assert study.settings.learned is None


def test_labels_without_rejections_change_nothing_even_if_complete(proposed):
    study, truth = proposed
    for image in study.images():
        right = np.compress(truth[image.id], study.points(image))
        review.revise(study, image, add=[point.position for point in right])
        with study.history.edit("Import") as edit:
            edit.update(image, complete=True)
    assert "and 0." in learn_rule(study).summary
    assert study.settings.learned is None


def test_added_points_teach_it_and_unseen_acceptances_do_not(proposed):
    study, truth = proposed
    image = study.images()[0]
    review_by(study, image, truth)
    plain = assess(study)
    review.accept_all_unreviewed(study)
    assert assess(study) == plain

    missed = [p for p in np.compress(truth[image.id], study.points(image)) if p.score < 0.5]
    review.revise(study, image, add=[(0, p.y + 1, p.x) for p in missed] + [(0, 20, 20)])
    added = assess(study)
    assert (added.accepted, added.never_proposed) == (plain.accepted + len(missed), 1)
    features = rescoring.unpack("".join(point.features for point in missed), len(missed))
    scores = np.array([point.score for point in missed])
    before, after = (rescoring.rescore(scores, features, each.weights) for each in (plain, added))
    assert (after > before).all()


def test_a_rule_fitted_to_another_threshold_is_not_applied(proposed):
    study, truth = proposed
    review_by(study, study.images()[0], truth)
    learning = assess(study)
    review.set_threshold(study, 0.7)
    apply_learning(study, learning)
    assert learning.is_better and study.settings.learned is None


def test_the_trained_model_finds_in_files_what_the_study_counts(tmp_path):
    with spot_study(tmp_path, animals=3, complete=False) as study:
        while study.points() and study.history.undo():
            pass
        detect_study(study, min_score=0.02, over_shaft=True)
        points = sorted(review.undecided(study, None), key=lambda point: point.score)
        review.decide(study, points[: len(points) // 2], Status.REJECTED)
        review.decide(study, points[len(points) // 2 :], Status.ACCEPTED)
        image = study.images()[0]
        before = study.automatic_positions(image)
        assert main(["spines", "train", str(study.folder), "--out", str(tmp_path / "mine")]) == 0
        assert read_card(tmp_path / "mine").learned == study.settings.learned is not None
        table, _ = detect_files([study.file_of(image)], model=tmp_path / "mine", over_shaft=True)
        found = sorted(map(tuple, table[["z_px", "y_px", "x_px"]].to_numpy().tolist()))
        assert found == sorted(study.automatic_positions(image)) and len(found) < len(before)

        rule = study.rule()
        models.use_model(study, tmp_path / "mine")
        assert (study.rule().learned, study.rule().threshold) == (rule.learned, rule.threshold)


def test_a_few_added_points_do_not_lift_all_faint_proposals(proposed):
    """Nothing in the features tells right from wrong here."""
    study, _ = proposed
    *reviewed, other = study.images()
    for image in reviewed:
        faint = review.near_misses(study, image)
        review_by(study, image, {image.id: np.arange(64) % 2 == 0})
        review.revise(study, image, add=[point.position for point in faint[::5]])
    faint = review.near_misses(study, other)
    features = rescoring.unpack("".join(point.features for point in faint), len(faint))
    scores = np.array([point.score for point in faint])
    assert np.mean(rescoring.rescore(scores, features, assess(study).weights) >= 0.5) < 0.35


def test_in_a_complete_image_whatever_was_not_accepted_is_wrong(proposed):
    study, _ = proposed
    image = study.images()[0]
    shown = review.undecided(study, image)
    review.decide(study, shown[:10], Status.ACCEPTED)
    review.decide(study, shown[10:15], Status.REJECTED)
    assert assess(study).agreement.model == pytest.approx(10 / 15)
    with study.history.edit("Import as complete") as edit:
        edit.update(image, complete=True)
    agreement = assess(study).agreement
    assert agreement.decisions >= len(shown) and agreement.model < 0.4


def test_knowing_each_image_by_heart_is_no_gain():
    place = np.repeat(np.arange(5), 30)
    is_right, scores = place % 2 == 0, np.full(150, 0.6)
    features, certainty = 5 * np.eye(5)[place], np.ones(150)
    examples = rescoring.Examples(scores, features, is_right, certainty, certainty > 0, place)
    assert not rescoring.cross_validate(examples, 0.5).is_better
    assert rescoring.cross_validate(replace(examples, place=np.arange(150)), 0.5).is_better
