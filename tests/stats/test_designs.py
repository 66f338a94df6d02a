"""Designs against R 4, whose call stands beside each figure, and against hand calculations."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_pnn.stats import anova
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import Basis, Measure
from napari_pnn.stats.results import analyse

VALUES = [
    *(5.1, 4.8, 6.0, 5.5, 6.2, 7.1, 6.6, 5.9, 6.8, 8.3, 6.1, 7.7),
    *(4.2, 5.0, 4.4, 5.3, 4.9, 4.1, 5.6, 5.2, 5.0, 6.4, 4.6, 4.7),
]


def experiment(repeated=""):
    """Genotype × dose with four values in each cell. `repeated` has the factors within animals."""
    rows = pd.DataFrame(
        product(["wt", "ko"], ["0", "1", "2"], "abcd"), columns=["genotype", "dose", "animal"]
    )
    for factor in ("genotype", "dose"):
        if factor not in repeated:
            rows["animal"] += rows[factor]
    return rows.assign(group="", y=VALUES)


def measure(items, name="y", basis=Basis.REVIEWED, **more):
    return Measure(name, name, basis, "spine", items, "y", **more)


def by_term(items, *factors, **more):
    return analyse([measure(items)], Design(factors, **more)).tests.set_index("term")


@pytest.mark.parametrize(
    ("repeated", "expected"),
    [
        ("", [0.0001032, 0.011803, 0.14209]),  # anova(lm(y ~ genotype * dose))
        # anova(lm(rowMeans(Y) ~ genotype)); anova(lm(Y ~ genotype), X = ~1, test = "Spherical")
        ("dose", [0.00024935, 0.043554, 0.23135]),
        # anova(lm(Y ~ 1), M = ..., X = ..., idata = cells, test = "Spherical")
        ("genotype dose", [0.00017468, 0.13044, 0.22253]),
    ],
)
def test_two_factors_agree_with_r(repeated, expected):
    tests = by_term(experiment(repeated), "genotype", "dose")
    assert list(tests.p[["genotype", "dose", "genotype:dose"]]) == pytest.approx(expected, 1e-3)


def test_an_unbalanced_interaction_is_the_difference_of_differences():
    items = experiment().query("dose != '1'").drop([0, 20])
    cells = [own.y for _, own in items.groupby(["genotype", "dose"], sort=False)]
    errors = np.array([cell.var() / len(cell) for cell in cells])
    freedom = errors.sum() ** 2 / sum(
        e**2 / (len(c) - 1) for e, c in zip(errors, cells, strict=True)
    )
    difference = np.dot([1, -1, -1, 1], [cell.mean() for cell in cells])
    half = stats.t.ppf(0.975, freedom) * np.sqrt(errors.sum())
    row = by_term(items, "genotype", "dose").loc["genotype:dose"]
    assert (row.ci_low, row.ci_high) == pytest.approx((difference - half, difference + half))
    assert row.p == pytest.approx(2 * stats.t.sf(abs(difference) / np.sqrt(errors.sum()), freedom))


def test_animals_measured_twice_are_paired():
    items = experiment("genotype").query("dose == '0'")
    row = by_term(items, "genotype").loc["genotype"]
    assert (row.test, row.animals_a, row.level_a) == ("paired t-test", 4, "wt")
    assert row.p == pytest.approx(stats.ttest_rel(VALUES[:4], VALUES[12:16]).pvalue)
    # Of the sums 1.6 ± 0.9 ± 0.2 ± 0.2, three reach the true 2.5.
    assert (row.p_permutation, row.smallest_p) == (3 / 8, 1 / 8)


def test_a_name_in_two_groups_is_one_animal_only_where_the_design_says_so():
    items = experiment("genotype").query("dose == '0'").eval("group = genotype")
    assert list(by_term(items, "group").test) == ["Welch's t-test"]
    assert list(by_term(items, "group", same_animals=True).test) == ["paired t-test"]


def test_levels_are_compared_with_the_control_and_corrected_together():
    tests = by_term(experiment().query("genotype == 'wt'"), "dose", controls=["1"])
    assert list(tests.index) == ["dose", "0 vs 1", "2 vs 1"]
    assert tests.p_holm["0 vs 1"] == pytest.approx(2 * tests.p["0 vs 1"])
    assert tests.p_holm["dose"] == tests.p["dose"]


def test_one_hypothesis_is_tested_once_on_the_best_basis_that_covers_all_animals():
    items = experiment().query("dose == '0'").assign(length=10.0)

    def tested(**bases):
        measures = [
            measure(rows, basis=Basis[name], weight="length") for name, rows in bases.items()
        ]
        (row,) = analyse(measures, Design(["genotype"])).tests.itertuples()
        assert row.smallest_p_holm == row.smallest_p
        return row.basis

    assert tested(AUTOMATIC=items, REVIEWED=items) == "full review"
    assert tested(AUTOMATIC=items, REVIEWED=items[1:]) == "automatic counts"
    assert tested(AUTOMATIC=items, SPOT_CHECKS=items, REVIEWED=items[1:]) == "spot checks"
    assert tested(SPOT_CHECKS=items, REVIEWED=items.assign(length=2.0)) == "spot checks"


def test_an_animal_has_all_its_spines_over_all_its_length():
    rows = {"group": "g", "animal": "m", "y": [10 / 10, 15 / 30], "length": [10, 30]}
    results = analyse([measure(pd.DataFrame(rows), weight="length")], Design())
    assert results.by_animal["y"].tolist() == [25 / 40]


def test_an_animal_that_lacks_a_level_is_left_out_and_counted():
    tests = by_term(experiment("dose").drop(0), "genotype", "dose")
    assert "missing level: 1" in tests.note["dose"]
    assert tests.animals_a[["1 vs 0 in wt", "2 vs 1 in wt"]].tolist() == [3, 4]


@pytest.mark.parametrize(("sizes", "within"), [((3, 8, 4, 6), 1), ((4, 8), 3)])
def test_a_small_and_variable_group_keeps_the_nominal_rate(sizes, within):
    random, levels = np.random.default_rng(0), (2, 2) if within == 1 else (2, within)

    def draw():
        return [random.normal(0, 8 / n, (n, within)) + random.normal(size=(n, 1)) for n in sizes]

    rate = np.mean([anova.effect(draw(), levels, (True, True)).p < 0.05 for _ in range(1000)])
    assert 0.02 < rate < 0.075
