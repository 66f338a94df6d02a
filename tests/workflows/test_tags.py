import pytest

from napari_pnn.errors import InputError
from napari_pnn.workflows.points import review, tags
from napari_pnn.workflows.points.detection import propose
from tests.builders import blank_study


@pytest.fixture
def study(tmp_path):
    with blank_study(tmp_path) as study:
        yield study


def test_tags_step_through_the_labs_list_and_then_to_none(study):
    review.revise(study, study.images()[0], add=[(0, 5, 5)])
    tags.set_tag_choices(study, [" thin", "", "wide ", "thin"])
    seen = []
    for _ in range(4):
        tags.tag_points(study, study.points(), tags.next_tag(study, study.points()))
        seen.append(study.points()[0].tag)
    assert seen == ["thin", "wide", "", "thin"]


def test_a_tagged_proposal_outlives_another_detection(study):
    image = study.images()[0]
    propose(study, image, [[0, 5, 5, 0.9]], "first")
    tags.tag_points(study, study.points(), "thin")
    propose(study, image, [], "second")
    assert [(point.tag, point.status) for point in study.points()] == [("thin", "accepted")]


def test_exclusion_needs_a_reason_and_can_be_undone(study):
    points = review.revise(study, study.images()[0], add=[(0, 5, 5)])
    with pytest.raises(InputError, match="needs a reason"):
        tags.exclude_points(study, points, "  ")
    tags.exclude_points(study, points, "out of focus")
    assert study.points()[0].excluded == "out of focus"
    study.history.undo()
    assert study.points() == points
