import json
import shutil

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from napari_pnn import InputError, Study, analyse_nets
from napari_pnn.cli import main
from napari_pnn.study.history import ActionKind
from napari_pnn.study.ratings import Scope
from napari_pnn.study.records import Status
from napari_pnn.workflows.cohort import animals
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from napari_pnn.workflows.common.provenance import provenance_sections
from napari_pnn.workflows.nets.analysis import find_column, stored_analysis
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from tests.builders import net_study


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Four animals of weak nets in g1 and four of strong ones in g2, stained in two batches."""
    folder = tmp_path_factory.mktemp("nets")
    with (
        net_study(folder, 16, "{group}/m/net{number}.tif") as study,
        study.history.edit("", ActionKind.SETUP) as edit,
    ):
        for n, image in enumerate(study.images()):
            extras = {"batch": image.group, "side": "LR"[n % 2], "noise": "ours"}
            edit.update(
                image,
                animal=f"m{n // 2 % 4}",
                extras=extras,
                acquisition={"gain": 500 + 100 * (n >= 8)},
            )
    return folder


@pytest.fixture
def study(original, tmp_path):
    with Study(shutil.copytree(original, tmp_path / "copy") / "study") as study:
        yield study


def results(out):
    page = BeautifulSoup((out / "report.html").read_text("utf-8"), "html.parser")
    summary = json.loads((out / "summary.json").read_text())
    return pd.read_csv(out / "nets.csv"), pd.read_csv(out / "animals.csv"), summary, page.text


def test_the_command_writes_what_was_run(study, tmp_path):
    with study.history.edit("Tag and exclude") as edit:
        edit.update(study.points()[0], excluded="out of focus")
        edit.update(study.points()[1], tag="PV+")
    options = ["--groups", "g2", "g1", "--by", "Side", "--repeats", "2", "--sizes", "2"]
    assert main(["pnn", "analyse", str(study.folder), "--out", str(tmp_path), *options]) == 0
    nets, animals, summary, page = results(tmp_path)

    assert list(nets)[:6] == ["image", "animal", "group", "keypoints", "pattern", "hnd_1_1"]
    assert (len(nets), nets["tag"][0], nets["noise_table"][0]) == (15, "PV+", "ours")
    by_hand = nets.groupby(["group", "animal"])
    assert animals["wfa_intensity"].tolist() == pytest.approx(by_hand["wfa_intensity"].mean())
    assert (
        animals["pattern_1_share"].tolist()
        == by_hand["pattern"].agg(lambda p: (p == 1).mean()).tolist()
    )
    assert animals["batch"].equals(animals["group"])
    calls = [c for c in summary["calls"] if (c["features"], c["patterns"]) == ("HND patterns", 3)]
    right = sum(c["called_second"] if c["group"] == "g1" else 2 - c["called_second"] for c in calls)
    assert summary["accuracy"] == right / 16
    assert 1 / 35 <= summary["p_value"] <= 1
    assert [subset["subset"] for subset in summary["subsets"]] == ["side L", "side R"]
    assert summary["settings"]["vocabulary_sizes"] == [2, 3]
    assert 1 / 35 <= summary["p_value_brightness_matched"] <= 1
    assert 0 <= summary["accuracy_brightness_matched"] <= 1
    assert {"wfa_intensity", "keypoints"} <= set(pd.read_csv(tmp_path / "tests.csv").measure)
    assert "gain (500 in g1, 600 in g2)" in " ".join(summary["warnings"])
    for words in (
        "L = 2 and 3",
        "2 repeats",
        "all 35 permutations",
        "15 cropped nets",
        "out of focus (1)",
        "staining batch",
    ):
        assert words in page


def test_a_pair_is_never_picked_and_edits_outdate_the_result(study, tmp_path):
    analyse_nets(study)
    first = stored_analysis(study)
    analyse_nets(study)
    assert stored_analysis(study) == first
    assert first.is_current(study)
    assign(study, study.images()[:1], group="g3")
    assert not first.is_current(study)

    assert "--groups A B" in analyse_nets(study, tmp_path).summary
    nets, animals, summary, page = results(tmp_path)
    assert (len(nets), len(animals), summary["accuracy"], summary["p_value"]) == (16, 9, None, None)
    assert summary["reason"] in page
    assert "support vector" not in page
    study.history.undo()
    assert first.is_current(study)


def test_two_nets_without_animals_still_get_their_table(study, tmp_path):
    assign(study, study.images(), animal="", group="")
    with study.history.edit("Exclude") as edit:
        for point in study.points()[2:]:
            edit.update(point, excluded="blurred")
    (tmp_path / "animals.csv").write_text("the lab's own")
    assert "Moved the older animals.csv" in analyse_nets(study, tmp_path).summary
    assert [file.read_text() for file in tmp_path.glob("outdated/*/*")] == ["the lab's own"]
    nets, animals, summary, page = results(tmp_path)
    assert (len(nets), nets["pattern"].count(), len(animals), summary["accuracy"]) == (
        2,
        0,
        0,
        None,
    )
    assert "The nets have no patterns" in page


def test_proposals_are_owned_up_to_and_a_rating_round_outdates_nothing(study):
    assign(study, study.images(), animal="", group="")
    propose(study, study.images()[0], [[0, 5, 5, 0.9]], "m")
    round_ = study.rounds.start("code", Scope.ALL, [], 0.124, (0, 255), {})
    assert "only in automatic counts: 1 proposal." in analyse_nets(study).summary
    assert stored_analysis(study).is_current(study)
    round_.unblind()
    assert stored_analysis(study).is_current(study)


def test_only_decisions_of_people_count_as_blind_or_in_view(study):
    def verdict():
        return provenance_sections(study, {})[0].blocks[0].text

    image = study.images()[0]
    propose(study, image, [[0, 5, 5, 0.9]], "m")
    set_counting_blind(study, True)
    review.decide(study, review.undecided(study, image), Status.REJECTED)
    assert verdict().startswith("All edits by hand (1) were made blind")
    set_counting_blind(study, False)
    study.history.undo(image.id)
    assert verdict().endswith("and 1 unblinded.")


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"groups": ("g1", "G9")}, "no group 'G9'; its groups: g1; g2"),
        ({"groups": ("g1", "g1")}, "two different"),
        ({"by": "sex"}, "no column 'sex'"),
    ],
)
def test_a_wrong_choice_is_refused_at_once(study, choice, cause):
    with pytest.raises(InputError, match=cause):
        analyse_nets(study, **choice)
    assert stored_analysis(study) is None


def test_a_column_of_exactly_the_name_wins_over_one_in_another_case(spines):
    animals.assign(spines, spines.images(), Sex="f", sex="m")
    assert [find_column(spines, name) for name in ("sex", "Sex", "SEX")] == ["sex", "Sex", "Sex"]
