"""Each result's values by animal, in the layout in which GraphPad Prism tests its design."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pandas as pd
from natsort import natsorted

from napari_pnn.stats.results import Factor, Result

_DOCUMENTED_NAMES = {"density_per_um": "spines_per_um"}
_LONGEST_NAME = 80
_Animal = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    result: Result
    kind: str  # of Prism's table
    table: pd.DataFrame
    subcolumns: int = 1
    matching: str = ""  # which values are of one animal


def prism_tables(results: Sequence[Result]) -> dict[str, pd.DataFrame]:
    """By file name, with `prism_tables`, which says what each one is."""
    tables, listed, uses = {}, [], Counter[str]()
    for result in results:
        measure = _DOCUMENTED_NAMES.get(result.measure.name, result.measure.name)
        name = "_".join(re.findall(r"\w+", f"prism {measure} {result.subset}"))[:_LONGEST_NAME]
        uses[name.casefold()] += 1
        name += f"_{uses[name.casefold()]}" * (uses[name.casefold()] > 1)
        for suffix, layout in (("", by_animal(result)), ("_nested", _nested(result))):
            if layout:
                tables[name + suffix] = layout.table
                listed.append({"file": f"{name}{suffix}.csv", **_described(layout)})
    return tables | {"prism_tables": pd.DataFrame(listed)}


def prism_sheet(results: Sequence[Result]) -> pd.DataFrame:
    """The tables by animal below each other, each under its description."""

    def rows() -> Iterator[Sequence[Any]]:
        for layout in map(by_animal, results):
            yield [f"{key}: {text}" for key, text in _described(layout).items() if text]
            yield list(layout.table.columns)
            yield from layout.table.itertuples(index=False)
            yield []

    sheet = pd.DataFrame(zip_longest(*rows()), dtype=object).T
    return sheet.set_axis(["Tables for Prism", *[""] * (sheet.shape[1] - 1)], axis=1)


def by_animal(result: Result) -> Layout:
    factors = sorted(result.factors, key=lambda factor: factor.is_repeated)
    if len(factors) == 2:
        return _grouped(result, *factors)
    (factor,) = factors
    columns = {level: _values(result, {factor.name: level}) for level in factor.levels}
    if not factor.is_repeated:
        lists = {level: pd.Series(list(values.values())) for level, values in columns.items()}
        return Layout(result, "column", pd.DataFrame(lists))
    animals = list(_values(result, {}))
    rows = [[_name(one), *(values.get(one) for values in columns.values())] for one in animals]
    table = pd.DataFrame(rows, columns=["animal", *columns])
    return Layout(result, "column", table, matching="a row is one animal")


def _grouped(result: Result, across: Factor, down: Factor) -> Layout:
    """Prism matches repeated measures by their subcolumn, so there an animal keeps its own."""

    def seats(column: str, row: str) -> list[_Animal]:
        levels = ((across, column), (down, row))
        return list(_values(result, {f.name: level for f, level in levels if not f.is_repeated}))

    width = max(len(seats(column, row)) for column in across.levels for row in down.levels)
    rows = []
    for row in down.levels:
        cells: list[Any] = [row]
        for column in across.levels:
            values = _values(result, {across.name: column, down.name: row})
            cells += _padded([values.get(animal) for animal in seats(column, row)], width)
        rows.append(cells)
    headings = [down.name]
    for column in across.levels:
        names = list(map(_name, seats(column, ""))) if down.is_repeated else []
        headings += _headings(column, names, width)
    matching = "a subcolumn is one animal" * down.is_repeated
    matching += ", the same in each column" * across.is_repeated
    return Layout(result, "grouped", pd.DataFrame(rows, columns=headings), width, matching)


def _nested(result: Result) -> Layout | None:
    """Every item in its animal's subcolumn. Prism's nested tests know no repeated measures."""
    measure = result.measure
    if measure.is_share or any(factor.is_repeated for factor in result.factors):
        return None
    groups = {
        ", ".join(cell): result.rows_in(cell, measure.items).groupby(result.animal)[measure.value]
        for cell in result.cells
    }
    width = max(map(len, groups.values()))
    columns: dict[str, pd.Series] = {}
    for name, animals in groups.items():
        headings = _headings(name, [_name(animal) for animal, _ in animals], width)
        values = _padded([own.tolist() for _, own in animals], width)
        columns |= {h: pd.Series(v, dtype=float) for h, v in zip(headings, values, strict=True)}
    matching = f"a subcolumn is one animal, and a value one {measure.item}"
    return Layout(result, "nested", pd.DataFrame(columns), width, matching)


def _values(result: Result, levels: dict[str, str]) -> dict[_Animal, float]:
    """Of the animals that have these levels."""
    rows = result.animals
    for name, level in levels.items():
        rows = rows[rows[name] == level]
    animals = map(tuple, rows[result.animal].to_numpy())
    return dict(natsorted(zip(animals, rows["value"], strict=True)))


def _name(animal: Sequence[object]) -> str:
    return str(animal[-1])


def _headings(column: str, animals: list[str], width: int) -> list[str]:
    """Prism gives every column as many subcolumns as the widest has."""
    uses = Counter(animals)
    names = [f"{name} #{n}" if uses[name] > 1 else name for n, name in enumerate(animals, 1)]
    names += [f"#{n}" for n in range(len(animals) + 1, width + 1)]
    return [f"{column}: {name}" for name in names]


def _padded(values: list[Any], width: int) -> list[Any]:
    return values + [None] * (width - len(values))


def _described(layout: Layout) -> dict[str, Any]:
    return {
        "measure": layout.result.title,
        "basis": str(layout.result.measure.basis),
        "table": layout.kind,
        "subcolumns": layout.subcolumns,
        "matching": layout.matching,
    }
