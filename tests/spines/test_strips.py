import numpy as np
import pytest

from napari_pnn.errors import InputError
from napari_pnn.study.records import Origin, Role
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from napari_pnn.workflows.points.looking import least_certain_crops
from napari_pnn.workflows.spines import strips
from napari_pnn.workflows.spines.editing import add_dendrites
from napari_pnn.workflows.spines.layout import Layout
from tests.spines.scenes import UPPER, two_dendrite_study


@pytest.fixture
def study(tmp_path):
    with two_dendrite_study(tmp_path, z_um=1.0) as study:
        review.set_threshold(study, 0.5)
        with study.history.edit("Propose") as edit:
            add_dendrites(study, edit, study.images()[0], [[UPPER]], Origin.MODEL)
        yield study


def shown(study):
    layout = Layout.of(study, study.images()[0])
    return strips.StraightDendrite.of(layout, layout.dendrites[0], study.points(), 0.5)


def counted(study):
    dendrite = shown(study)
    return [one.point.position for one in dendrite.points if dendrite.counts(one)]


def test_every_spine_that_enter_would_accept_is_in_the_strip(study):
    random = np.random.default_rng(0)
    found = random.uniform((0, 0, 0, 0), (8, 120, 299, 1), (200, 4)).round(1)
    propose(study, study.images()[0], found.tolist(), "m")
    dendrite = shown(study)
    strips.accept_dendrite(study, dendrite)
    accepted = [point for point in study.points() if point.status == "accepted"]
    assert {point.id for point in accepted} == {one.point.id for one in dendrite.undecided}
    assert {p.position for p in accepted if abs(p.z - 4) > 2.5} == set(map(tuple, dendrite.deep))
    assert len(dendrite.deep) > 3


def test_a_long_spine_is_counted_on_the_strip_where_it_was_clicked(study):
    image = study.images()[0]
    propose(study, image, [[4, 90, 100, 0.9]], "m")  # 4 µm away, and so out of reach
    assert counted(study) == []
    strips.toggle_spine(study, shown(study), shown(study).points[0])
    strips.add_spine(study, shown(study), load_stack(study, image), (20, 4.2))
    np.testing.assert_allclose(np.array(counted(study))[:, 1:], [(90, 100), (92, 220)], atol=4.5)
    strips.toggle_spine(study, shown(study), shown(study).points[1])
    assert counted(study) == [(4, 90, 100)]


def test_a_click_neither_doubles_a_head_nor_adds_past_the_end(study):
    stack = load_stack(study, study.images()[0])
    for _ in range(2):
        strips.add_spine(study, shown(study), stack, (4.4, -1.5))
    np.testing.assert_allclose(np.array(counted(study))[:, 1:], [(35, 60), (35, 64)], atol=1)
    with pytest.raises(InputError, match="beyond the end"):
        strips.add_spine(study, shown(study), stack, (-1, -1.5))


def test_a_lost_image_leaves_the_gallery_the_crops_of_the_others(study):
    for image, score in zip(study.images(), (0.6, 0.7), strict=True):
        propose(study, image, [[4, 35, 60, score], [4, 0, 0, 0.9]], "m")
    study.file_of(study.images()[0]).unlink()
    crops = least_certain_crops(study, Role.PRIMARY)
    assert crops.ids == [point.id for point in study.points(study.images()[1])]
    assert len(crops.problems) == 1
    head = crops.levels[0][30:48].clip(0.3) - 0.3  # above the shaft
    assert np.average(np.arange(80), weights=head.sum(axis=0)) == pytest.approx(39.5, abs=0.3)
