import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tracking import link_f1
from napari_pnn import InputError, Study, new_study, track_files, track_study
from napari_pnn.spines.registration import register
from napari_pnn.spines.tracking import Spines, describe, link, number_tracks
from napari_pnn.study.records import Status
from napari_pnn.workflows.points import review, tags
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.days.sites import SiteStacks, make_site, register_site, sites_of
from napari_pnn.workflows.spines.days.time_series import TimeSeries, correct_link
from napari_pnn.workflows.spines.days.turnover import turnover_measures, turnover_tables
from tests.days.scenes import VOXEL, first_day, inside, later_day, three_days
from tests.spines.scenes import SPINES, UPPER, draw, recorded, two_dendrite_study


@pytest.fixture
def study(tmp_path):
    with three_days(tmp_path) as study:
        yield study


def tables(study, out):
    track_study(study, out)
    return (pd.read_csv(out / f"{name}.csv") for name in ("tracks", "turnover", "survival"))


@pytest.mark.parametrize("seed", range(30, 34))
def test_registration_finds_a_known_turn_shift_and_bend(seed):
    scene = first_day(seed)
    stack, truth = later_day(scene, np.random.default_rng(seed))
    warp = register(scene.stack, stack, (VOXEL, VOXEL))
    for found, true in [
        (warp(scene.spines * VOXEL), truth),
        (warp.inverse()(truth * VOXEL), scene.spines),
    ]:
        errors = np.linalg.norm((found - true * VOXEL)[inside(truth), 1:], axis=1)
        assert np.median(errors) < 0.5


def test_another_dendrite_or_an_empty_image_is_refused():
    for other in (first_day(41).stack, np.zeros((3, 50, 50))):
        with pytest.raises(InputError, match="too little in common"):
            register(first_day(40).stack, other, (VOXEL, VOXEL))


def on_a_shaft(along, across, brightness=0.0):
    """Spines beside a shaft that runs along x."""
    along, across, brightness = np.broadcast_arrays(along, across, brightness)
    outward = np.sign(across)[:, None] * np.array([0, 1.0, 0])
    return Spines(np.column_stack([0 * along, across, along]), outward, np.abs(across), brightness)


def test_links_are_best_as_a_whole_and_a_person_s_word_holds():
    earlier, later = on_a_shaft([0, 1, 20], 1.5), on_a_shaft([0.6, 1.6, 30], 1.5)
    assert link(earlier, later) == [(0, 0), (1, 1)]
    parted = [(0, 0), (0, 1), (1, 1)]
    assert link(earlier, later, joined=[(2, 2)], parted=parted) == [(1, 0), (2, 2)]
    assert number_tracks([3, 3], [[(1, 0)]]) == [[1, 2, 3], [2, 4, 5]]


def test_a_spine_may_grow_but_does_not_change_sides():
    assert link(on_a_shaft([0], 1.5), on_a_shaft([0], 3.8)) == [(0, 0)]
    assert link(on_a_shaft([0], 0.8), on_a_shaft([0], -0.8)) == []


def test_of_two_equally_near_spines_the_one_that_looks_alike_is_linked():
    for brightness, row in (([-2, -0.5], 0), ([-0.5, -2], 1)):
        assert link(on_a_shaft([0], 1.5, -2), on_a_shaft([-0.5, 0.5], 1.5, brightness)) == [
            (0, row)
        ]


def test_a_registration_that_slipped_along_the_shaft_is_put_right_by_the_neighbours():
    rng = np.random.default_rng(0)
    along, across = np.sort(rng.uniform(0, 40, 30)), rng.choice([-1, 1], 30) * rng.uniform(1, 3, 30)
    links = link(on_a_shaft(along, across), on_a_shaft(along + 2.2, across))
    assert links == [(n, n) for n in range(30)]


def test_a_spine_s_shaft_is_found_without_a_tracing():
    stack = recorded(draw(heads=[(30, 100, 0.8, 1), (70, 200, 0.8, 0.25)]))
    places = np.array([(2, 3, 10), (2, 7, 20)], float)
    spines = Spines.of(places, [describe(stack, np.array([0.5, 0.1, 0.1]), at) for at in places])
    assert spines.outward == pytest.approx(np.array([(0, -1, 0), (0, 1, 0)]), abs=0.01)
    assert spines.offset_um == pytest.approx([2, 2], abs=0.2)
    assert np.exp(spines.brightness[0] - spines.brightness[1]) == pytest.approx(3.5, abs=0.6)


@given(st.integers(0, 999), st.integers(0, 12), st.integers(0, 12))
def test_links_are_one_to_one_and_the_same_backwards(seed, before, after):
    rng = np.random.default_rng(seed)
    earlier, later = (on_a_shaft(*rng.uniform(-4, 4, (3, n))) for n in (before, after))
    links = link(earlier, later)
    assert len({a for a, _ in links}) == len({b for _, b in links}) == len(links)
    assert sorted(pair[::-1] for pair in link(later, earlier)) == links


def test_turnover_and_survival_match_a_count_by_hand(study, tmp_path):
    # Of spines 0–9, day 2 lacks 0 and 1 and has 10; day 4 also lacks 2, and has 1 back.
    tracks, turnover, survival = tables(study, tmp_path / "out")
    assert turnover[["stable", "gained", "lost"]].values.tolist() == [[8, 1, 2], [8, 1, 1]]
    assert turnover.turnover.tolist() == pytest.approx([3 / 19, 2 / 18], abs=1e-4)
    assert survival.survival.tolist() == pytest.approx([0.8, 0.7])
    assert survival.days_since_first.tolist() == [2, 4] and tracks.track.nunique() == 12


def test_a_day_that_nobody_completed_gives_no_rates(study, tmp_path):
    review.mark_incomplete(study, study.images()[2])
    tracks, turnover, _ = tables(study, tmp_path / "out")
    assert turnover.turnover.isna().tolist() == [False, True]
    assert turnover.not_reviewed.tolist() == [0, 10]
    assert (tracks.since_last == "not reviewed").sum() == 9
    assert (tracks.until_next == "lost").sum() == 2


def test_a_spine_excluded_on_one_day_is_neither_lost_nor_gained_and_days_may_be_alike(tmp_path):
    with two_dendrite_study(tmp_path, ["g/m/0.tif"]) as study:
        for name in ("1.tif", "2.tif"):
            shutil.copy(tmp_path / "images/g/m/0.tif", tmp_path / "images/g/m" / name)
    new_study(tmp_path / "days", tmp_path / "images", "spines")
    with Study(tmp_path / "days") as study:
        make_site(study, study.images())
        for image in study.images():
            review.revise(study, image, add=SPINES)
            editing.trace_dendrite(study, image, UPPER)
            review.mark_complete(study, image)
        tags.exclude_points(study, study.points(study.images()[1])[:2], "blurred")
        found = turnover_tables(study, [])
    counts = ["stable", "gained", "lost", "excluded"]
    assert found.turnover[counts].values.tolist() == [[4, 0, 0, 2]] * 2
    assert found.turnover_by_dendrite[counts].values.tolist() == [[2, 0, 0, 0], [2, 0, 0, 2]] * 2
    assert found.survival[["at_risk", "survival"]].values.tolist() == [[4, 1], [4, 1]]
    assert found.tracks["change_in_head_diameter_um"].dropna().tolist() == [0] * 4


def test_an_animal_s_turnover_is_all_its_changes_over_all_its_spines(study):
    measures = {one.name: one for one in turnover_measures(turnover_tables(study, []))}
    assert measures["turnover"].means(["animal"])["value"].item() == pytest.approx(5 / 37)
    assert measures["lost_share"].means(["animal"])["value"].item() == pytest.approx(3 / 19)


def test_a_corrected_link_holds_until_it_is_undone_or_its_point_goes(study):
    registered = register_site(study, sites_of(study.images())[0])
    stacks = SiteStacks.of(study, registered.site)
    before = TimeSeries.of(study, registered, stacks)
    lost, gained = before.days[0].points[0], before.days[1].points[-1]
    correct_link(study, lost, gained, is_same=True)
    assert (0, 8) in TimeSeries.of(study, registered, stacks).intervals[0].links
    review.decide(study, [gained], Status.REJECTED)
    assert len(TimeSeries.of(study, registered, stacks).intervals[0].links) == 8
    study.history.undo(), study.history.undo()
    assert TimeSeries.of(study, registered, stacks).tracks == before.tracks


def test_a_table_comes_back_whole_with_tracks(study, tmp_path):
    rows = [(study.image(p.image_id).name, *p.position, "007", 1) for p in study.points()][::-1]
    given = pd.DataFrame(rows, columns=["image", "z_px", "y_px", "x_px", "Mouse", "track"])
    given.to_csv(tmp_path / "points.csv", index=False)
    table, _ = track_files(list(map(study.file_of, study.images())), tmp_path / "points.csv")
    assert list(table) == list(given) and table.image.tolist() == given.image.tolist()
    assert set(table.Mouse) == {"007"} and table.track.nunique() == 12


def test_real_spines_are_linked_as_their_labeller_did(shared, tmp_path):
    assert link_f1(shared / "data/spines/mapmanager-test", tmp_path) >= 0.95
