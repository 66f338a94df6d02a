"""Results in the words of a paper: n, effect, interval and p, and what they rest on."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy import stats

from napari_pnn.report.wording import MISSING, listed, number, p_equals, p_text
from napari_pnn.stats import ALPHA
from napari_pnn.stats.groups import MOST_LABELLINGS
from napari_pnn.stats.measures import Basis
from napari_pnn.stats.results import MOST_LEVELS, Result, Results

_Test = Mapping[Any, Any]
RESTS_ON = {
    Basis.REVIEWED: "full review",
    Basis.SPOT_CHECKS: "automatic counts corrected by spot checks",
    Basis.AUTOMATIC: "unchecked automatic counts",
}


def headline(results: Results, result: Result) -> tuple[str, str]:
    """A key figure, and what it is."""
    tests = results.tests_of(result).dropna(subset="p").to_dict("records")
    about = f"{result.title}, from {RESTS_ON[result.measure.basis]}"
    if len(tests) == 1:
        (test,) = tests
        change = test["difference"] / test["mean_a"] if test["mean_a"] > 0 else None
        figure = number(test["difference"]) if change is None else f"{change:+.0%}"
        about += f": {test['level_b']} against {test['level_a']}"
        return f"{figure}, {p_equals(test['p_holm'])}", about
    if effects := [test for test in tests if pd.isna(test["level_a"])]:
        return p_equals(effects[-1]["p_holm"]), f"{about}: {_term(effects[-1])}"
    return number(result.animals["value"].mean()), f"{about}: mean of all animals"


def statement(results: Results, result: Result) -> str:
    """What a results section would say of it."""
    cells = [(cell, result.rows_in(cell)) for cell in result.cells[:MOST_LEVELS]]
    means = [_mean(", ".join(cell), rows, result.measure.item) for cell, rows in cells if len(rows)]
    tests = results.tests_of(result).dropna(subset="p").to_dict("records")
    main = tests if len(tests) == 1 else [test for test in tests if pd.isna(test["level_a"])]
    return " ".join(
        [
            f"{result.title}, from {RESTS_ON[result.measure.basis]} (mean ± SEM of animals): "
            f"{listed(means)}.",
            *map(_outcome, main),
        ]
    )


def main_statement(results: Results) -> list[str]:
    """That of the first result, if there is one."""
    return [statement(results, first) for first in results.results[:1]]


def tests_for_reading(results: Results, some: list[Result]) -> pd.DataFrame:
    rows = [
        {
            "Measure": result.title,
            "Effect or comparison": _term(test),
            "Test": "\n".join(filter(None, [test["test"], _f_ratio(test)])),
            "Animals": _animals(test),
            "Difference (95% CI)": "\n".join(filter(None, [_difference(test), test["note"]])),
            "p": _with_correction(test["p"], test["p_holm"]),
            "Permutation p": _with_correction(test["p_permutation"], test["p_permutation_holm"]),
        }
        for result in some
        for test in results.tests_of(result).to_dict("records")
    ]
    return pd.DataFrame(rows)


def caveats(results: Results) -> Iterator[str]:
    """What a reader should know before trusting the tests."""
    if not results.results:
        factors = listed(results.design.factors)
        yield f"Nothing is compared, as no measured image has both an animal and a {factors}."
        return
    first, tests = results.results[0], results.tests
    for factor in first.factors:
        if len(factor.levels) == 1:
            yield f"There is only one {factor.name}, so there is nothing to compare it with."
        if len(factor.levels) > MOST_LEVELS:
            yield (
                f"{factor.name} has {len(factor.levels)} levels, and at most {MOST_LEVELS} are "
                "compared. Check in the Study dock that animals have not been taken for groups."
            )
    if _names_repeat(results, first):
        yield (
            "Every group has the same animal names, and they were taken for different animals. "
            "If each animal was measured in every group, choose Same animals (--same-animals)."
        )
    if tests["note"].str.startswith("too few").any():
        yield (
            "Where a group has fewer than 2 animals there is no test: the animal is the unit, "
            "and more measurements of one animal cannot show how animals vary."
        )
    primary = {each.measure.name for each in results.results if each.measure.is_primary}
    floors = tests.loc[tests["measure"].isin(primary), "smallest_p_holm"]
    if (floors >= ALPHA).any():
        yield (
            f"With so few animals, some permutation tests cannot reach a p below {ALPHA} however "
            f"large the difference: after correction, their smallest is {p_text(floors.max())}."
        )


def statistical_methods(results: Results) -> Iterator[str]:
    """Sentences on the tests that were really run."""
    tests = results.tests.dropna(subset="p")
    if tests.empty:
        return
    factors = results.results[0].factors
    kinds = [f"{f.name} ({'within' if f.is_repeated else 'between'} animals)" for f in factors]
    yield "The animal was the unit of analysis."
    is_comparison = tests["level_a"].notna()
    if anovas := list(tests.loc[~is_comparison, "test"].unique()):
        yield f"The effects of {listed(kinds)} were tested by {listed(anovas)}."
        if any("unequal" in name for name in anovas):
            yield (
                "With unequal numbers of animals, each group kept its own variance (ANOVA-type "
                "statistic; Brunner, Dette and Munk 1997)."
            )
        if any(factor.is_repeated and len(factor.levels) > 2 for factor in factors):
            yield "Degrees of freedom were corrected for non-sphericity (Greenhouse–Geisser)."
    if pairs := list(tests.loc[is_comparison, "test"].unique()):
        controls = [f.levels[0] for f in factors if f.has_control and len(f.levels) > 2]
        names = listed(factor.name for factor in factors)
        yield (
            f"{'Groups' if names == 'group' else f'The levels of {names}'} were compared"
            + (f" with {listed(controls)}" if controls else "")
            + f" by two-sided {listed(pairs)} with 95% confidence intervals, and by a permutation "
            f"test (exact up to {MOST_LABELLINGS:,} permutations)."
        )
    if (tests["p_holm"] > tests["p"]).any():
        yield (
            "P-values were corrected by Holm's method over the comparisons and subsets of each "
            "measure, and over the parts of a set of shares."
        )
    if results.design.by:
        yield f"The analysis was stratified by {results.design.by}."


def _mean(name: str, animals: pd.DataFrame, item: str) -> str:
    values, items = animals["value"].to_numpy(float), int(animals["items"].sum())
    error = f" ± {number(stats.sem(values))}" if len(values) > 1 else ""
    counts = f"{len(values)} animal{'s' * (len(values) != 1)}, {items:,} {item}{'s' * (items != 1)}"
    return f"{number(values.mean())}{error} in {name} (n = {counts})"


def _outcome(test: _Test) -> str:
    p = p_equals(test["p_holm"]) + (" after correction" if test["p_holm"] > test["p"] else "")
    how = ", ".join(filter(None, [test["test"], _f_ratio(test), p]))
    difference = _difference(test, "95% CI ")
    opening = _term(test)
    if pd.notna(test["level_a"]):
        opening = f"difference, {test['level_b']} minus {test['level_a']}"
    return f"{opening[0].upper()}{opening[1:]}: {'; '.join(filter(None, [difference, how]))}."


def _term(test: _Test) -> str:
    if pd.notna(test["level_a"]):
        return f"{test['level_b']} vs {test['level_a']}" + f" in {test['within']}" * bool(
            test["within"]
        )
    first, _, second = test["term"].partition(":")
    return f"interaction of {first} and {second}" if second else f"effect of {first}"


def _f_ratio(test: _Test) -> str:
    freedom = f"{number(test['df_effect'])}, {number(test['df_error'])}"
    return f"F({freedom}) = {number(test['f'])}" if pd.notna(test["f"]) else ""


def _animals(test: _Test) -> str:
    return MISSING if pd.isna(test["animals_a"]) else f"{test['animals_b']} vs {test['animals_a']}"


def _difference(test: _Test, name: str = "") -> str:
    if pd.isna(test["difference"]):
        return ""
    interval = f" ({name}{number(test['ci_low'])} to {number(test['ci_high'])})"
    return number(test["difference"]) + (interval if pd.notna(test["ci_low"]) else "")


def _with_correction(p: float, corrected: float) -> str:
    if corrected > p:
        return f"{p_text(p)}\n({p_text(corrected)})"
    return p_text(p)


def _names_repeat(results: Results, result: Result) -> bool:
    if results.design.same_animals or "group" not in results.design.factors:
        return False
    names = result.animals.groupby("group")["animal"].agg(frozenset)
    return len(names) > 1 and names.nunique() == 1
