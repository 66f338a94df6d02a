"""The sections with which a report opens: what a paper states, and then all other measures."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

import pandas as pd

from napari_pnn.report import figures, statements
from napari_pnn.report.blocks import Block, Headline, Paragraph, Plot, Section, Table
from napari_pnn.stats.measures import Basis, Measure, Profile
from napari_pnn.stats.results import MOST_LEVELS, Result, Results, analyse

Thing = TypeVar("Thing")
_MOST_STATEMENTS = 12
_MOST_HEADLINES = 4
_MOST_PANELS = 24
_TESTS = (
    "Tests on animals. A difference is the first level minus the second. In brackets, p after "
    "Holm's correction."
)


def main_results(
    results: Results, warnings: Sequence[str], pictures: Sequence[Plot] = ()
) -> Section:
    primary = [each for each in results.results if each.measure.is_primary]
    # Every measure is stated for the whole before any is for its second subset.
    leading = [own[0] for own in _grouped(primary, lambda each: each.measure.name)]
    stated = primary if len(primary) <= _MOST_STATEMENTS else leading
    key_figures = [statements.headline(results, each) for each in leading[:_MOST_HEADLINES]]
    blocks: list[Block] = [
        *[Headline(key_figures)] * bool(key_figures),
        *(Paragraph(statements.statement(results, each)) for each in stated),
        *_superplots(results, primary),
        *pictures,
        *_tests(results, primary, "main tests"),
        *(Paragraph(text, is_warning=True) for text in (*warnings, *statements.caveats(results))),
    ]
    return Section("Results", blocks)


def further_results(results: Results, profiles: Sequence[Profile] = ()) -> Section:
    further = [each for each in results.results if not each.measure.is_primary]
    blocks: list[Block] = [
        *_curves(results, profiles),
        *_distributions(results),
        *_shares(results),
        *_superplots(results, further),
        *_tests(results, further, "further tests"),
    ]
    if results.results:
        caption = "Each animal's values, on which the tests were run."
        blocks.append(Table("measures by animal", caption, results.by_animal))
    return Section("All measures", blocks)


def share_measures(animals: pd.DataFrame, labels: Mapping[str, str], family: str) -> list[Measure]:
    """From a row an animal with a column for each share, given as column: label."""
    return [
        Measure(name, label, Basis.REVIEWED, "animal", animals, name, family=family, is_share=True)
        for name, label in labels.items()
    ]


def comparison(title: str, results: Results) -> Section:
    """Measures that stand apart from the main results, such as ratings."""
    caveats = (Paragraph(text, is_warning=True) for text in statements.caveats(results))
    tests = _tests(results, results.results, f"{title} tests")
    return Section(
        title, [*_shares(results), *_superplots(results, results.results), *tests, *caveats]
    )


def _superplots(results: Results, some: Sequence[Result]) -> Iterator[Plot]:
    for subsets in _panels(some):
        measure = subsets[0].measure
        has_items = not measure.is_share and any((r.animals["items"] > 1).any() for r in subsets)
        caption = (
            f"{measure.label}, from {statements.RESTS_ON[measure.basis]}. "
            + (f"Small dots: {measure.item}s. " if has_items else "")
            + "Large dots: animals. Bars: mean ± SEM of animals."
        )
        yield Plot(measure.name, caption, figures.superplot(results, subsets))


def _distributions(results: Results) -> Iterator[Plot]:
    for subsets in _panels([each for each in results.results if each.measure.shows_distribution]):
        measure = subsets[0].measure
        caption = f"{measure.label}: cumulative distributions of animals (thin) and their means."
        yield Plot(f"{measure.name} cumulative", caption, figures.cumulative(results, subsets))


def _shares(results: Results) -> Iterator[Plot]:
    shares = [each for each in results.results if each.measure.is_share and each.measure.family]
    for parts in _grouped(shares, lambda each: (each.measure.family, each.subset))[:_MOST_PANELS]:
        if len(parts) > 1 and _can_be_drawn(parts[0]):
            family = parts[0].measure.family
            caption = f"{family}: the mean share of animals."
            yield Plot(f"{family} {parts[0].subset}", caption, figures.shares(parts, family))


def _curves(results: Results, profiles: Sequence[Profile]) -> Iterator[Plot]:
    for bases in _grouped(profiles, lambda profile: profile.measure.name):
        profile = bases[0]
        along = analyse([each.measure for each in bases], results.design, with_tests=False)
        for subsets in _panels(along.results):
            measure = subsets[0].measure
            basis = statements.RESTS_ON[measure.basis]
            caption = f"{measure.label}, from {basis}: mean ± SEM of animals."
            yield Plot(
                f"{measure.name} by {profile.along}",
                caption,
                figures.curves(results, profile, subsets),
            )


def _tests(results: Results, some: list[Result], name: str) -> Iterator[Table]:
    shown = statements.tests_for_reading(results, some)
    if len(shown):
        rows = results.tests[results.tests["measure"].isin([each.measure.name for each in some])]
        yield Table(name, _TESTS, rows, shown)


def _panels(some: Sequence[Result]) -> list[list[Result]]:
    """For each measure, its subsets."""
    drawn = [each for each in some if _can_be_drawn(each)]
    return [own[:_MOST_PANELS] for own in _grouped(drawn, lambda each: each.measure.name)]


def _can_be_drawn(result: Result) -> bool:
    return all(len(factor.levels) <= MOST_LEVELS for factor in result.factors)


def _grouped(things: Sequence[Thing], key: Callable[[Thing], Hashable]) -> list[list[Thing]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())
