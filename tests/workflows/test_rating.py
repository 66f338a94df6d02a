import random
import shutil
from collections import Counter

import numpy as np
import pytest

from napari_pnn import InputError, export_study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.patterns import sort_into_patterns
from napari_pnn.workflows.nets.ratings import rounds as rating
from napari_pnn.workflows.nets.ratings.report import rating_methods, rating_sections
from napari_pnn.workflows.nets.ratings.results import rating_tables
from tests.builders import net_study


@pytest.fixture
def study(tmp_path):
    with net_study(tmp_path) as study:
        yield study


def start(study, *scope, **sizes):
    rating.start_round(study, *scope, **sizes)
    return study.rounds.open()


def test_each_rater_gets_every_net_in_an_order_of_their_own_with_late_repeats(study):
    round_ = start(study)
    raters = [rating.join_round(round_, f"rater {n}", random.Random(n)) for n in range(20)]
    for rater in raters:
        assert Counter(Counter(rater.sequence).values()) == {1: 10, 2: 2}
        for place, net in enumerate(rater.sequence):
            assert net not in rater.sequence[place + 1 : place + 6]
    assert len({tuple(rater.sequence) for rater in raters}) == 20
    round_.unblind()
    key = round_.key()
    assert {key[rater.galleries["A"][0]].pattern for rater in raters} == {1, 2, 3}
    assert all(len({key[n].pattern for n in nets}) == 1 for nets in raters[0].galleries.values())


def test_ratings_stay_tied_to_what_was_shown(study):
    round_ = start(study)
    rater = rating.join_round(round_, "one")
    shown = round_.pixels(rater.sequence[0])
    rater.rate(0, "strong")
    originals = {image.name: np.array(load_stack(study, image)[0]) for image in study.images()}
    change_settings(study, patterns=5, peak=3.0)
    sort_into_patterns(study)
    shutil.rmtree(study.image_folder)
    round_.unblind()
    (row,) = rating_tables(study)["ratings"].itertuples()
    on_display = np.clip(originals[row.image] * (255 / 4095), *round_.display_range)
    np.testing.assert_allclose(shown, on_display, atol=np.ptp(round_.display_range) / 500)
    np.testing.assert_array_equal(round_.pixels(rater.sequence[0]), shown)
    assert row.rating == "strong" and row.pattern <= 3
    assert "have changed since" in str(rating_sections(study))


def test_nothing_comes_out_before_unblinding_and_nothing_goes_in_after(study, tmp_path):
    round_ = start(study)
    rater = rating.join_round(round_, "one")
    rater.rate(0, "weak")
    export_study(study, tmp_path / "out")
    assert not (tmp_path / "out" / "ratings.csv").exists() and rating_sections(study) == []
    with pytest.raises(InputError, match="still blind"):
        round_.key()
    assert list(rating_methods(study)) == []
    round_.unblind()
    (sentence,) = rating_methods(study)
    assert f"1 rater rated {len(round_.key())} nets" in sentence
    with pytest.raises(InputError, match="unblinded"):
        rater.rate(0, "strong")
    assert study.history.entries()[-1]["action"] == "Unblind round 1"


def test_a_sample_takes_as_many_from_each_animal_and_needs_no_raters_to_end(study):
    round_ = start(study, "sample", per_animal=2)
    round_.unblind()
    drawn = Counter((net.group, net.animal) for net in round_.key().values())
    assert list(drawn.values()) == [2] * 4
    assert rating_tables(study)["pattern_makeup"].nets.sum() == 8
    assert "0 raters rated 8 nets" in str(rating_sections(study))


def test_too_large_a_round_is_refused(study, monkeypatch):
    monkeypatch.setattr(rating, "MOST_PIXELS", 11 * 400 * 400)
    with pytest.raises(InputError, match="at most 11 nets"):
        start(study, "all")
    assert study.rounds.all() == []


def test_the_tables_of_raters_whose_answers_are_known(study, tmp_path):
    round_ = start(study, "all")
    pattern = dict(map(tuple, round_._database.query("SELECT id, pattern FROM round_nets")))
    strengths = {1: "weak", 2: "medium", 3: "strong"}
    for name, shape in {"a": "circular", "b": "circular", "fickle": "elongated"}.items():
        rater = rating.join_round(round_, name)
        for place, net in enumerate(rater.sequence):
            changes_mind = name == "fickle" and net in rater.sequence[:place]
            rater.rate(place, strengths[pattern[net] % 3 + 1 if changes_mind else pattern[net]])
        rater.describe(
            min(rater.galleries, key=lambda g: pattern[rater.galleries[g][0]]),
            {"shape": shape, "density": {"a": "low", "b": "high"}.get(name, "")},
        )
    rating.join_round(round_, "doubtful").rate(0, "unsure")
    round_.unblind()

    tables = rating_tables(study)
    agreement = tables["rater_agreement"].iloc[0]
    assert (agreement.nets, agreement.alpha) == (12, 1), "only first showings count"
    same = tables["rater_consistency"].set_index("rater").same_answer.dropna()
    assert same.to_dict() == {"a": 1, "b": 1, "fickle": 0}
    np.testing.assert_allclose(tables["cluster_agreement"][["kendall_tau", "adjusted_rand"]], 1)
    assert tables["consensus_traits"].to_numpy().tolist() == [
        [1, 1, "shape", "circular", 2, 3],
        [1, 1, "density", "no majority", 1, 2],
    ]
    nets = round_.key().values()
    strong = Counter((net.group, net.animal) for net in nets if net.pattern == 3)
    for row in tables["rating_shares"].itertuples():
        assert row.share_strong == pytest.approx(strong[row.group, row.animal] / 3)
    made_of = Counter((net.pattern, net.group) for net in nets)
    assert all(r.nets == made_of[r.pattern, r.group] for r in tables["pattern_makeup"].itertuples())
    export_study(study, tmp_path / "out")
    assert {file.stem for file in (tmp_path / "out").iterdir()} >= set(tables)


def test_a_name_too_long_for_a_file_of_answers_is_refused_at_once(study):
    round_ = start(study)
    with pytest.raises(InputError, match="at most 200 characters"):
        rating.join_round(round_, "x" * 201)
    assert not round_.raters()
