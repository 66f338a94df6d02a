import numpy as np
import pytest

from benchmarks.classifier_simulated import PAIR, is_significant, simulated_nets
from napari_pnn import InputError
from napari_pnn.report.classifier_plots import confusion_plot
from napari_pnn.workflows.nets.classification import (
    HND,
    INTENSITY,
    KEYPOINTS,
    MATCHED,
    Classification,
    classify_animals,
)
from napari_pnn.workflows.nets.classifier_settings import ClassifierSettings

QUICK = {"classifier_repeats": 2, "further_sizes": (40, 400)}
FEW = ((20, 24),) * 3


def test_a_planted_difference_is_found_and_further_animals_are_predicted():
    nets = simulated_nets(0, (0.2, 0.8, 0.8), FEW, (5, 5, 3))
    nets["wfa_intensity"] = 1.0
    result = classify_animals(nets, PAIR, ClassifierSettings(**QUICK))
    assert result.score()["accuracy"] == result.score(KEYPOINTS)["accuracy"] == 1
    assert result.score(INTENSITY)["accuracy"] == 0.5
    assert (result.labellings, result.is_exact) == (126, True)
    assert result.p_values[HND] < 0.05 < result.p_values[INTENSITY]
    assert is_significant(nets, 0)
    assert "was not tested" in result.verdict()  # as there are no matched descriptors
    assert {(c["group"], c["patterns"], c["called_second"]) for c in result.further_calls} == {
        ("c", 3, 2),
        ("c", 40, 2),
    }
    assert result.warnings == ["There are too few nets for L = 400."]
    confusion = result.tables()["Confusion"][1]
    assert confusion[["Classified as a", "Classified as b"]][:2].to_numpy().tolist() == [
        [10, 0],
        [0, 10],
    ]


def test_a_p_stands_beside_the_accuracy_that_it_tests():
    scores = [{"features": HND, "patterns": n, "accuracy": a} for n, a in ((3, 0.5), (4, 0.9))]
    tested = {HND: {"patterns": 4, "balanced_accuracy": 0.92}}
    result = Classification(scores=scores, p_values={HND: 0.01}, tested=tested)
    assert result.figures() == [
        "The paper's method, balanced accuracy at the best L, 4: 92%, p = 0.01"
    ]
    assert [result.is_tested(score) for score in scores] == [False, True]


def test_only_the_matched_run_speaks_of_structure():
    def verdict(matched):
        return Classification(groups=list(PAIR), p_values={HND: 0.002, MATCHED: matched}).verdict()

    assert verdict(0.4).startswith("There is no evidence that the structure")
    assert verdict(0.01).startswith("The structure of nets differs")


def test_the_order_of_the_pair_changes_no_number():
    nets, settings = simulated_nets(1, (0.45, 0.55), FEW, (4, 3)), ClassifierSettings(**QUICK)
    forth, back = (classify_animals(nets, pair, settings) for pair in (PAIR, PAIR[::-1]))
    assert forth.p_values == back.p_values
    assert [s["accuracy"] for s in forth.scores] == [s["accuracy"] for s in back.scores]
    confusion = back.tables()["Confusion"][1]
    assert confusion["True group"].tolist() == ["b", "a"] * 6
    assert confusion["Classified by"][0] == confusion["Classified by"][1] == "HND patterns, L = 2"
    drawn = [
        int(t.get_text().split()[0]) for t in confusion_plot(confusion, back.groups).axes[0].texts
    ]
    assert (drawn[0] + drawn[1], (drawn[0] + drawn[3]) / 14) == (6, back.scores[0]["accuracy"])


def test_only_the_papers_counts_let_the_number_of_nets_predict_the_group():
    nets = simulated_nets(2, nets=((10, 12), (70, 80)))
    ours, papers = (
        classify_animals(
            nets, PAIR, ClassifierSettings(bag_of_counts=counts, permutation_test=False, **QUICK)
        )
        for counts in (False, True)
    )
    assert ours.score()["accuracy"] < 0.8 < papers.score()["accuracy"]
    assert 10 <= ours.most_nets <= 12
    assert papers.most_nets is None


def test_too_few_animals_or_nets_get_an_explanation():
    settings = ClassifierSettings(**QUICK)
    two = classify_animals(simulated_nets(0, nets=FEW, animals=(2, 6)), PAIR, settings)
    assert "a has 2 and b has 6" in two.reason
    assert not two.scores
    nets = simulated_nets(0, nets=((1, 1), (1, 1)), animals=(3, 3))
    assert "cannot go below 0.1" in classify_animals(nets, PAIR, settings).warnings[0]
    nets["hnd"] = [np.zeros(15)] * 6
    assert "fewer than 3 of their nets differ" in classify_animals(nets, PAIR, settings).reason


@pytest.mark.parametrize("bad", [{"vocabulary_sizes": [1]}, {"classifier_repeats": 0}])
def test_senseless_settings_are_refused(bad):
    with pytest.raises(InputError, match="must be from"):
        ClassifierSettings(**bad)
