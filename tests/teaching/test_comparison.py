import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_pnn.detector.scoring import SPINE_REACH, Matching, figures
from napari_pnn.study.records import Origin, Point, Status
from napari_pnn.workflows.learning.comparison import compare, split, tuned_threshold
from napari_pnn.workflows.learning.evaluate import Evaluation
from napari_pnn.workflows.learning.reviewed_images import ReviewedImage, reviewed_images
from napari_pnn.workflows.points import review, tags
from napari_pnn.workflows.points.detection import propose
from tests.teaching.studies import draw_region


def matching(zyx, scores, reviewed):
    return Matching(zyx, scores, reviewed.labels, SPINE_REACH)


def row_of(count):
    return np.array([(0, 0, 30.0 * n) for n in range(count)]).reshape(-1, 3)


@pytest.fixture
def reviewed(spines):
    def make(accepted, animal="m1", name="a", complete=True):
        image = replace(spines.images()[0], animal=animal, fingerprint=name, complete=complete)
        details = {"origin": Origin.MANUAL, "status": Status.ACCEPTED}
        return ReviewedImage(image, [Point.at(image, at, **details) for at in accepted])

    return make


def test_only_decisions_and_regions_are_taught(spines):
    image, untouched = spines.images()
    for each in (image, untouched):
        propose(spines, each, [[1, 10, 10, 0.9], [1, 30, 30, 0.9], [1, 80, 80, 0.9]], "m")
    kept, refused, _ = spines.points(image)
    review.decide(spines, [kept], Status.ACCEPTED)
    review.decide(spines, [refused], Status.REJECTED)
    draw_region(spines, image, -0.5, -0.5, 19.5, 49.5)

    review.accept_all_unreviewed(spines)

    (reviewed,) = reviewed_images(spines)
    labelled = reviewed.for_training(np.zeros((8, 100, 100)))
    assert labelled.positives.tolist() == [[1, 10, 10]]
    assert labelled.negatives.tolist() == [[1, 30, 30]]
    assert labelled.complete_mask()[:4, :20, :50].all()  # To 2 µm beyond its decided points.
    assert labelled.complete_mask().sum() == 4 * 20 * 50


def test_precision_counts_only_what_lies_in_a_complete_region(spines):
    image = spines.images()[0]
    review.revise(spines, image, add=[(1, 10, 10), (1, 10, 40), (1, 80, 10), (1, 80, 40)])
    elsewhere = [(1, 80, 10), (1, 80, 40), (1, 80, 70), (7, 30, 20)]
    found = np.array([(1, 13, 14), (1, 30, 70), *elsewhere], float)

    def evaluation():
        (each,) = reviewed_images(spines)
        matchings = {each: matching(found, np.full(6, 0.9), each)}
        return Evaluation("m", 0.5, "spine", SPINE_REACH, matchings, set())

    assert evaluation().figures is None
    assert "precision 0" not in evaluation().summary and "recall 0.750" in evaluation().summary
    draw_region(spines, image, 0, 0, 50, 99)
    result = evaluation().figures
    assert (result.precision, result.recall, result.error_um) == pytest.approx((0.5, 0.5, 0.5))
    mistakes = evaluation().mistakes_table()[["y_px", "x_px", "mistake"]].to_numpy().tolist()
    assert mistakes == [[10, 40, "miss"], [30, 70, "false alarm"]]


def test_figures_equal_the_shared_scorer(reviewed, shared):
    folder = shared / "data/spines/dendritic2-val"
    truth = pd.read_csv(folder / "points.csv")
    name = truth.image.mode()[0]
    labels = truth[truth.image == name].assign(z=0.0)[["z", "y", "x"]].to_numpy()
    rng = np.random.default_rng(0)
    zyx = np.repeat(labels, 2, 0) + rng.normal(0, 6, (2 * len(labels), 3)) * (0, 1, 1)
    scores = rng.random(len(zyx))
    table = pd.DataFrame({"image": name, "y_px": zyx[:, 1], "x_px": zyx[:, 2], "score": scores})
    theirs = runpy.run_path(str(shared / "score_points.py"))["score"](folder, table, 0.4)["whole"]
    ours = figures(matching(zyx, scores, reviewed(labels)).where_complete, 0.4)
    assert ours.precision == pytest.approx(theirs["precision"])
    assert ours.ap * len(labels) == pytest.approx(theirs["ap"] * len(truth))


def test_whole_animals_are_held_back_and_never_what_a_model_has_seen(reviewed):
    a1, a2 = (reviewed(row_of(15), "a", name) for name in ("a1", "a2"))
    b = reviewed(row_of(40), "b", "b")
    parts = split([a1, b, a2], seen=set())
    assert (parts.held_back, parts.training, parts.is_by_animal) == ([a1, a2], [b], True)
    assert split([a1, b, a2], seen={a1.key}).held_back == [b]
    assert "has been trained on" in split([a1, b, a2], seen={a1.key, b.key}).obstacle


def test_one_animal_is_split_by_image_and_sparse_labels_test_nothing(reviewed):
    one, other = (reviewed(row_of(25), name=name) for name in "ab")
    parts = split([one, other], set())
    assert (parts.held_back, parts.is_by_animal) == ([one], False)
    assert "of one place" in split([one], set()).obstacle
    few = [reviewed(row_of(5), name=name) for name in "ab"]
    assert "there are 10" in split(few, set()).obstacle
    lopsided = [reviewed(row_of(40)), reviewed(row_of(3), "m2", "b")]
    assert "too little to train on" in split(lopsided, set()).obstacle
    sparse = [reviewed(row_of(50), name, name, complete=False) for name in "ab"]
    assert "is marked complete" in split(sparse, set()).obstacle


@pytest.mark.parametrize(
    "sameness", [{"extras": {"Site": "apical"}}, {"fingerprint": "time-lapse"}]
)
def test_the_same_spines_are_never_both_taught_and_held_back(reviewed, sameness):
    first, later, elsewhere = (reviewed(row_of(25), name=name) for name in "abc")
    first, later = (
        replace(each, image=replace(each.image, time=time, **sameness))
        for time, each in enumerate((first, later))
    )
    assert "of one place" in split([first, later], set()).obstacle
    assert split([first, later, elsewhere], set()).held_back == [elsewhere]


@pytest.mark.parametrize(
    ("old", "new", "is_better"), [(20, 28, True), (20, 22, False), (20, 20, False), (28, 20, False)]
)
def test_a_model_is_better_only_beyond_chance(reviewed, old, new, is_better):
    labels, alarm = reviewed(row_of(30)), [(0, 50, 50)]
    both = [
        matching(np.vstack([row_of(hits), alarm]), np.ones(hits + 1), labels) for hits in (old, new)
    ]
    result = compare([tuple(both)], (0.5, 0.5), SPINE_REACH, True)
    assert (result.corrected, result.introduced) == (max(new - old, 0), max(old - new, 0))
    assert result.new.f1 == pytest.approx(2 * new / (new + 1 + 30))
    assert result.is_better is is_better


def test_the_threshold_parts_hits_from_known_false_alarms(reviewed):
    zyx, scores = row_of(60), np.repeat([0.9, 0.6], 30)
    assert 0.6 < tuned_threshold([matching(zyx, scores, reviewed(row_of(30)))]) <= 0.9
    # Without a single known false alarm, it must still not sink to the floor.
    sparse = reviewed(row_of(30), complete=False)
    assert tuned_threshold([matching(zyx, scores, sparse)]) == pytest.approx(0.9)


def test_an_excluded_point_is_neither_a_hit_nor_a_false_alarm(spines):
    image = spines.images()[0]
    _, blurred = review.revise(spines, image, add=[(1, 10, 10), (1, 50, 50)])
    tags.exclude_points(spines, [blurred], "blurred")
    review.mark_complete(spines, image)
    found = np.array([(1, 10, 10), (1, 50, 50), (1, 90, 90)], float)
    result = figures(matching(found, np.ones(3), reviewed_images(spines)[0]).where_complete, 0.5)
    assert (result.precision, result.recall) == (0.5, 1)
