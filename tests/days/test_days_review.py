import numpy as np
import pytest

from napari_pnn import InputError
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin, Status
from napari_pnn.workflows.points import detection
from napari_pnn.workflows.points.review import undecided
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.days import review
from napari_pnn.workflows.spines.days.carrying import carry_dendrite
from napari_pnn.workflows.spines.days.sites import SiteStacks, register_site, sites_of
from napari_pnn.workflows.spines.days.turnover import turnover_tables
from napari_pnn.workflows.spines.layout import Layout
from tests.days.scenes import straight_days
from tests.spines.scenes import UPPER, two_dendrite_study


@pytest.fixture
def days(tmp_path):
    study, places = straight_days(tmp_path)
    with study:
        yield study, places


def show(study):
    (site,) = sites_of(study.images())
    parts = register_site(study, site), SiteStacks.of(study, site), study.records(Dendrite)[0]
    shown = review.DendriteOverDays.of(study, *parts)
    return shown, shown.searches({day: shown.project(day) for day in shown.days})


def test_a_carried_dendrite_lies_on_each_day_s_shaft_and_replaces_its_proposal(days):
    study, _ = days
    with study.history.edit("Propose") as edit:
        legs = [[(8, 62, 40), (8, 62, 280)]]  # 2 µm too deep
        editing.add_dendrites(study, edit, study.images()[1], [legs], Origin.MODEL)
    editing.label_dendrite(study, study.records(Dendrite)[0], "apical")
    assert "2 other days" in carry_dendrite(study, study.records(Dendrite)[0]).summary
    assert "0 other days" in carry_dendrite(study, study.records(Dendrite)[-1]).summary
    for image, (down, right) in zip(study.images(), [(0, 0), (12, 8), (5, -10)], strict=True):
        (dendrite,) = Layout.of(study, image).dendrites
        ends = np.add(UPPER, (0, down, right))
        assert dendrite.path[[0, -1]] == pytest.approx(ends, abs=3)
        assert dendrite.path[:, 1] == pytest.approx(50 + down, abs=1)
        assert dendrite.labels == {"compartment": "apical"}


def test_a_dendrite_that_is_complete_on_one_day_only_has_lost_nothing(days):
    study, _ = days
    carry_dendrite(study, study.records(Dendrite)[0])
    editing.mark_dendrite_complete(study, study.records(Dendrite)[0], Status.ACCEPTED)
    assert {search.spine.fate for search in show(study)[1]} == {"not reviewed"}
    tables = turnover_tables(study, [])
    assert set(tables.tracks["until_next"]) == {"not reviewed"}
    assert tables.turnover["turnover"].isna().all()


def test_a_dendrite_without_other_days_cannot_be_carried(tmp_path):
    with two_dendrite_study(tmp_path, ["g/m/a.tif"]) as study:
        dendrite = editing.trace_dendrite(study, study.images()[0], UPPER)
        with pytest.raises(InputError, match=r"a\.tif: no other image"):
            carry_dendrite(study, dendrite)


def test_a_day_that_was_traced_from_the_other_end_is_turned_round(days):
    study, places = days
    editing.trace_dendrite(study, study.images()[1], [(4, 62, 290), (4, 62, 10)])
    shown, _ = show(study)
    assert shown.untraced == [2]
    aligned = [
        shown.days[day].straightening.to_strip(places[day]["stable"])[0] + (shift, 0)
        for day, shift in shown.shifts_um.items()
    ]
    assert aligned[1] == pytest.approx(aligned[0], abs=0.3)


def test_a_near_miss_is_offered_and_one_answer_settles_both_intervals(days):
    study, places = days
    middle = study.images()[1]
    found = [[*point.position, 0.9] for point in study.points(middle)]
    detection.propose(study, middle, [*found, [*places[1]["missed"], 0.2]], "m")
    carry_dendrite(study, study.records(Dendrite)[0])
    shown, _ = show(study)
    review.accept_days(study, shown, undecided(study, middle))
    assert not any(one.complete for one in study.records(Dendrite))  # other days are undecided
    review.accept_days(study, shown, undecided(study, None))

    shown, searches = show(study)
    offers = [one for one in searches if one.is_found]
    assert [one.near_miss.score for one in offers] == [0.2, 0.2] and len(searches) == 5
    review.confirm_absence(study, shown, offers[0], searches)
    assert sum(one.spine.awaits_check for one in show(study)[1]) == 3
    study.history.undo(middle.id)
    spine = review.add_partner(study, shown, offers[0].spine.point, 1, offers[0].near_miss)
    assert (
        len(show(study)[1]) == 3 and study.points_with_ids([spine.id])[0].status == Status.ACCEPTED
    )
