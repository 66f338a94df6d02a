import pytest

from napari_pnn import InputError
from napari_pnn.study.records import Status
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose

FOUND = [[3, 10, 10, 0.9], [3, 10, 40, 0.8], [3, 10, 70, 0.7], [3, 60, 10, 0.6], [3, 60, 40, 0.1]]


@pytest.fixture
def image(spines):
    image = spines.images()[0]
    review.set_threshold(spines, 0.5)
    propose(spines, image, FOUND, "first")
    return image


def summary(study):
    return sorted((round(p.y), round(p.x), p.origin, p.status) for p in study.points())


def test_detecting_again_replaces_only_untouched_proposals(spines, image):
    kept, refused, moved, *_ = spines.points(image)
    review.decide(spines, [kept], Status.ACCEPTED)
    review.revise(spines, image, delete=[refused], move={moved: (3, 30, 70)})
    shifted = [[z + 1, y + 2, x, score] for z, y, x, score in FOUND[:4]]
    propose(spines, image, [*shifted, [3, 90, 90, 0.9]], "second")
    assert summary(spines) == [
        (10, 10, "model", "accepted"),
        (10, 40, "model", "rejected"),
        (30, 70, "model", "accepted"),
        (62, 10, "model", "proposed"),
        (90, 90, "model", "proposed"),
    ]


def test_detecting_the_same_again_changes_nothing(spines, image):
    before = spines.points(), spines.history.revision
    propose(spines, image, FOUND, "first")
    assert (spines.points(), spines.history.revision) == before


def test_a_click_takes_the_place_of_a_proposal_below_the_threshold(spines, image):
    review.revise(spines, image, add=[(3, 61, 41)])
    review.set_threshold(spines, 0.05)
    assert [row for row in summary(spines) if row[0] > 50 and row[1] > 30] == [
        (61, 41, "manual", "accepted")
    ]


def test_a_deleted_click_is_gone_and_teaches_nothing(spines, image):
    review.revise(spines, image, delete=review.revise(spines, image, add=[(3, 90, 90)]))
    assert len(spines.points()) == len(FOUND)


def test_a_point_outside_the_image_is_refused(spines, image):
    with pytest.raises(InputError, match="inside"):
        review.revise(spines, image, add=[(3, 50, 50), (3, 50, 100)])
    assert len(spines.points()) == len(FOUND)


def test_complete_leaves_nothing_undecided_and_accepts_nothing_unseen(spines, image):
    with pytest.raises(InputError, match="undecided"):
        review.mark_complete(spines, image)
    review.mark_complete(spines, image, Status.ACCEPTED)
    assert [p.status for p in spines.points()] == ["accepted"] * 4 + ["proposed"]
    assert spines.image(image.id).complete


def test_one_decision_hides_one_proposal_and_only_at_its_depth(spines, image):
    review.decide(spines, spines.points(image)[:2], Status.REJECTED)
    propose(spines, image, [[3, 10, 8, 0.9], [3, 10, 13, 0.8], [7, 10, 40, 0.9]], "second")
    assert [point.position for point in review.undecided(spines, image)] == [
        (3, 10, 13),
        (7, 10, 40),
    ]
