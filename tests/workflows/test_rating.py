import random
import shutil
from collections import Counter

import numpy as np
import pytest

from napari_pnn import InputError, Study, analyse_nets, export_study
from napari_pnn.workflows import rating
from napari_pnn.workflows.images import load_stack
from napari_pnn.workflows.studies import change_settings


@pytest.fixture
def study(demo):
    with Study(demo / "simulated-nets") as study:
        rating.start_round(study)
        yield study


def test_each_rater_gets_every_net_in_an_order_of_their_own_with_late_repeats(study):
    round_ = study.rounds.open()
    raters = [rating.join(round_, f"rater {n}", random.Random(n)) for n in range(20)]
    for rater in raters:
        assert Counter(Counter(rater.sequence).values()) == {1: 24, 2: 6}
        for place, net in enumerate(rater.sequence):
            assert net not in rater.sequence[place + 1 : place + 6]
    assert len({tuple(rater.sequence) for rater in raters}) == 20
    round_.unblind()
    key = round_.key()
    assert {key[rater.galleries["A"][0]].pattern for rater in raters} == {1, 2, 3}
    assert all(len({key[n].pattern for n in nets}) == 1 for nets in raters[0].galleries.values())


def test_ratings_stay_tied_to_what_was_shown(study):
    round_ = study.rounds.open()
    rater = rating.join(round_, "one")
    shown = round_.pixels(rater.sequence[0])
    rater.rate(0, "strong")
    originals = {image.name: np.array(load_stack(study, image)[0]) for image in study.images()}
    change_settings(study, patterns=5, peak=3.0)
    analyse_nets(study)
    shutil.rmtree(study.image_folder)
    round_.unblind()
    (row,) = rating.rating_tables(study)["ratings"].itertuples()
    np.testing.assert_allclose(shown, originals[row.image] * (255 / 4095), atol=0.07)
    np.testing.assert_array_equal(round_.pixels(rater.sequence[0]), shown)
    assert row.rating == "strong" and row.pattern <= 3


def test_nothing_comes_out_before_unblinding_and_nothing_goes_in_after(study, tmp_path):
    round_ = study.rounds.open()
    rater = rating.join(round_, "one")
    rater.rate(0, "weak")
    export_study(study, tmp_path / "out")
    assert not (tmp_path / "out" / "ratings.csv").exists()
    with pytest.raises(InputError, match="still blind"):
        round_.key()
    round_.unblind()
    with pytest.raises(InputError, match="unblinded"):
        rater.rate(0, "strong")
    assert study.history.entries()[-1]["action"] == "Unblind round 1"
