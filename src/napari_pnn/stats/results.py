"""From measures and a design to each animal's values and the tests on them.

The report, the docks, Prism and Excel all show these tables, and compute nothing of their own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from napari_pnn.stats import anova
from napari_pnn.stats.design import Design
from napari_pnn.stats.groups import Comparison, compare_means, compare_pairs, holm
from napari_pnn.stats.measures import ANIMAL, Basis, Measure

MOST_LEVELS = 12
BLANK = "(blank)"
_Row = dict[str, Any]
_TEST_COLUMNS = (
    *("measure", "basis", "subset", "term", "test", "p", "p_holm"),
    *("factor", "within", "level_a", "level_b"),
    *(field.name for field in fields(Comparison) if field.name not in ("p", "note")),
    *("p_permutation_holm", "smallest_p_holm", "f", "df_effect", "df_error", "note"),
)


@dataclass(frozen=True)
class Factor:
    name: str
    levels: list[str]  # the control first
    is_repeated: bool  # it varies within animals
    has_control: bool


@dataclass(frozen=True)
class Result:
    """One measure in one subset, such as the density of nets in one region."""

    measure: Measure  # with only the items that are analysed
    subset: str  # "" where there is only one
    factors: list[Factor]
    animals: pd.DataFrame
    """A row for each animal and level: who, the factors, `value`, `items` and `weight`."""
    animal: list[str]  # the columns by which an animal is known

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.measure.label, self.subset]))

    @property
    def cells(self) -> list[tuple[str, ...]]:
        """Every combination of the factors' levels."""
        return list(product(*(factor.levels for factor in self.factors)))

    def rows_in(self, cell: Sequence[str], table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Those of the animals, or of another table, that have these levels of the factors."""
        table = self.animals if table is None else table
        return table[(table[[factor.name for factor in self.factors]] == list(cell)).all(axis=1)]


@dataclass(frozen=True)
class Results:
    design: Design
    results: list[Result]
    """Each measure on the best basis that covers all animals, the primary ones first."""
    tests: pd.DataFrame

    def tests_of(self, result: Result) -> pd.DataFrame:
        own = (self.tests["measure"] == result.measure.name) & (
            self.tests["subset"] == result.subset
        )
        return self.tests[own]

    @property
    def by_animal(self) -> pd.DataFrame:
        """A row for each animal and level, and a column for each result, under its title."""
        who = list(dict.fromkeys([*self.design.factors, *self.design.animal]))
        columns = {each.title: each.animals.set_index(who)["value"] for each in self.results}
        if not columns:
            return pd.DataFrame(columns=who)
        table = pd.concat(columns, axis=1).reset_index()
        return table.sort_values(
            who, key=lambda names: _ranks(names, self.design), ignore_index=True
        )


def analyse(
    measures: Sequence[Measure], design: Design, seed: int = 0, *, with_tests: bool = True
) -> Results:
    """Items without an animal, or without a level of each factor, are left out."""
    bases = defaultdict(list)
    for measure in measures:
        if usable := _usable(measure, design):
            bases[measure.name].append(usable)
    chosen: list[Measure] = []
    for candidates in sorted(bases.values(), key=lambda c: (not c[0].is_primary, not c[0].weight)):
        chosen.append(_best(candidates, design, chosen[0].basis if chosen else None))
    results = [result for measure in chosen for result in _subsets(measure, design)]
    rows = [
        {"measure": result.measure.name, "basis": str(result.measure.basis), **row}
        | {"subset": result.subset, "family": result.measure.family or result.measure.name}
        for result in results * with_tests
        for row in _tests(result, seed)
    ]
    return Results(
        design, results, _corrected(pd.DataFrame(rows, columns=[*_TEST_COLUMNS, "family"]))
    )


def _ranks(names: pd.Series, design: Design) -> pd.Series:
    return names.map({name: rank for rank, name in enumerate(design.ordered(names))})


def _usable(measure: Measure, design: Design) -> Measure | None:
    items = measure.measured
    if not {*design.factors} <= {*items.columns}:
        return None
    names = [
        name for name in {*ANIMAL, *design.factors, *measure.strata, design.by} if name in items
    ]
    items = items.assign(**{str(name): _as_text(items[name]) for name in names})
    items = items[(items[["animal", *design.factors]] != "").all(axis=1)]
    return replace(measure, items=items) if len(items) else None


def _as_text(column: pd.Series) -> pd.Series:
    levels = {
        value: f"{value:g}" if isinstance(value, float) else str(value)
        for value in column.dropna().unique()
    }
    return column.astype(object).map(levels).fillna("").astype(object)


def _best(candidates: Sequence[Measure], design: Design, leading: Basis | None) -> Measure:
    """Bases are never mixed, so the one that reaches most animals wins, and then the better one.

    A review of only a part loses to spot checks, which were drawn at random from the whole. And
    where the `leading` measure has to be automatic, the few points that someone has accepted so far
    are no sample to take sizes from.
    """
    keys = list(dict.fromkeys([*design.animal, *design.factors]))
    totals = {one.basis: one.means(keys)["weight"] for one in candidates}

    def merit(measure: Measure) -> tuple[int, bool, bool, int]:
        own, sampled = totals[measure.basis], totals.get(Basis.SPOT_CHECKS, pd.Series([0]))
        is_partial = measure.basis is Basis.REVIEWED and own.sum() < 0.999 * sampled.sum()
        return len(own), measure.basis is leading, not is_partial, -list(Basis).index(measure.basis)

    return max(candidates, key=merit)


def _subsets(measure: Measure, design: Design) -> Iterator[Result]:
    items = measure.items
    apart = dict.fromkeys([*measure.strata, design.by])
    columns = [name for name in apart if name in items and name not in design.factors]
    columns = [name for name in columns if name == design.by or items[name].nunique() > 1]
    subsets = pd.Series("", items.index)
    for name in columns:
        subsets += (subsets != "").map({True: ", ", False: ""}) + f"{name} "
        subsets += items[name].replace("", BLANK)
    keys = list(dict.fromkeys([*design.factors, *design.animal]))
    # Strata come in the analysis's own order, such as the whole region before its layers.
    for subset in design.ordered(subsets) if columns == [design.by] else subsets.unique():
        part = replace(measure, items=items[subsets == subset])
        animals = part.means(keys).reset_index()
        animals = animals.sort_values(
            keys, key=lambda names: _ranks(names, design), ignore_index=True
        )
        factors = [_factor(name, animals, design) for name in design.factors]
        yield Result(part, subset, factors, animals, design.animal)


def _factor(name: str, animals: pd.DataFrame, design: Design) -> Factor:
    levels = design.ordered(animals[name])
    is_repeated = animals[name].groupby([animals[key] for key in design.animal]).nunique().max() > 1
    return Factor(name, levels, bool(is_repeated), design.control_among(levels) is not None)


def _tests(result: Result, seed: int) -> Iterator[_Row]:
    varying = [factor for factor in result.factors if len(factor.levels) > 1]
    if not varying or any(len(factor.levels) > MOST_LEVELS for factor in varying):
        return
    comparisons = list(_planned_comparisons(result, seed))
    if len(comparisons) == 1:  # two levels of one factor: the comparison is the main effect
        yield comparisons[0] | {"term": varying[0].name}
    else:
        yield from _effects(result, varying)
        yield from comparisons


def _effects(result: Result, factors: Sequence[Factor]) -> Iterator[_Row]:
    between = [factor for factor in factors if not factor.is_repeated]
    within = [factor for factor in factors if factor.is_repeated]
    groups, incomplete = [], 0
    for group in product(*(factor.levels for factor in between)):
        own = result.animals
        for factor, level in zip(between, group, strict=True):
            own = own[own[factor.name] == level]
        rows = _by_animal(own, result.animal, within)
        groups.append(rows[np.isfinite(rows).all(axis=1)])
        incomplete += len(rows) - len(groups[-1])
    test = "repeated-measures ANOVA" if not between else "mixed ANOVA" if within else "ANOVA"
    test += "" if anova.is_balanced(groups) else " for unequal variances"
    order = [*between, *within]
    for term in (some for size in (1, 2) for some in combinations(factors, size)):
        effect, note = anova.Effect(), "too few animals: each combination of levels needs 2"
        if min(map(len, groups)) >= 2:
            effect = anova.effect(
                groups, [len(f.levels) for f in order], [f in term for f in order]
            )
            note = "no variation between animals" * bool(np.isnan(effect.p))
        if incomplete:
            note = "; ".join(
                filter(None, [note, f"animals left out for a missing level: {incomplete}"])
            )
        name = ":".join(factor.name for factor in term)
        yield {"term": name, "test": test, **asdict(effect), "note": note}


def _by_animal(rows: pd.DataFrame, animal: list[str], within: Sequence[Factor]) -> np.ndarray:
    """A row an animal and a column for each combination of levels, NaN where it has none."""
    cells = list(product(*(factor.levels for factor in within)))
    values: dict[tuple[str, ...], np.ndarray] = defaultdict(lambda: np.full(len(cells), np.nan))
    for row in rows.to_dict("records"):
        cell = tuple(row[factor.name] for factor in within)
        values[tuple(row[key] for key in animal)][cells.index(cell)] = row["value"]
    return np.reshape(list(values.values()), (-1, len(cells)))


def _planned_comparisons(result: Result, seed: int) -> Iterator[_Row]:
    """Each level against the control, or else all pairs, within each level of the other factor."""
    for factor in result.factors:
        others = [other for other in result.factors if other is not factor]
        pairs = list(combinations(factor.levels, 2))
        pairs = pairs[: len(factor.levels) - 1] if factor.has_control else pairs
        for within, (a, b) in product(others[0].levels if others else [""], pairs):
            rows = result.animals
            rows = rows[rows[others[0].name] == within] if others else rows
            if factor.is_repeated:
                both = _by_animal(
                    rows[rows[factor.name].isin([a, b])],
                    result.animal,
                    [replace(factor, levels=[a, b])],
                )
                test, comparison = "paired t-test", compare_pairs(both[:, 0], both[:, 1], seed)
            else:
                first, second = (
                    rows.loc[rows[factor.name] == n, "value"].to_numpy() for n in (a, b)
                )
                test, comparison = "Welch's t-test", compare_means(first, second, seed)
            term = f"{b} vs {a}" + f" in {within}" * bool(within)
            levels = {"factor": factor.name, "within": within, "level_a": a, "level_b": b}
            yield {"term": term, "test": test, **levels, **asdict(comparison)}


def _corrected(tests: pd.DataFrame) -> pd.DataFrame:
    """A family is a measure's planned comparisons in all subsets, or one of its ANOVA's terms."""
    question = tests["term"].where(tests["level_a"].isna(), "")
    for column in ("p", "p_permutation", "smallest_p"):
        families = tests[column].astype(float).groupby([tests["family"], question])
        tests[f"{column}_holm"] = families.transform(lambda p: holm(p.to_numpy()))
    counts = dict.fromkeys(["animals_a", "animals_b"], "Int64")
    return tests.drop(columns="family").astype(counts)
