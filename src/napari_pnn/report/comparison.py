"""From a tidy table of nets, spines or dendrites to the section that compares the groups."""

from collections.abc import Iterator, Mapping

import pandas as pd

from napari_pnn.report.blocks import Block, Paragraph, Plot, Section, Table
from napari_pnn.report.superplot import superplot
from napari_pnn.report.wording import MISSING, listed, number, p_text
from napari_pnn.stats import ALPHA, groups

METHODS = (
    "Groups were compared on animal means, with Welch's t-test and its 95% interval for the "
    "difference, and with a two-sided permutation test (exact up to "
    f"{groups.MOST_LABELLINGS:,} labellings); p-values were corrected by Holm's method within "
    "each table."
)
"""The sentence for a methods paragraph."""
MOST_GROUPS = 12


def comparison_section(
    title: str,
    items: pd.DataFrame,
    measures: Mapping[str, str],
    *,
    name: str,
    noun: str,
    by: str | None = None,
    seed: int = 0,
    shows_items: bool = True,
) -> Section:
    """SuperPlots, tests on animal means, and what a reader should know about them.

    `items` has a row for each `noun` ("net"), with `group`, `animal` and the measures, given as
    column: label. Missing values are left out. `name` starts the names of the files, and `by`
    names a column within whose values the groups are compared separately. Items that are
    only 0 or 1, whose means are shares, are better not shown.
    """
    names = groups.group_names(items)
    if not 0 < len(names) <= MOST_GROUPS:
        return Section(title, [Paragraph(_why_not_compared(len(names), noun), is_warning=True)])
    blocks: list[Block] = []
    for level, subset in groups.split(groups.named(items), by):
        caption = f"{by}: {level}. " if by else ""
        if not shows_items:
            subset = groups.animal_means(subset, list(measures))
        if subset.duplicated(groups.ANIMAL).any():
            caption += f"Small dots are {noun}s. "
        caption += "Large dots are animals, and bars the means of animals."
        blocks.append(Plot(f"{name} {level}", caption, superplot(subset, measures, names)))
    tests = groups.compare_groups(items, list(measures), by=by, seed=seed)
    if len(tests):
        caption = (
            "Tests on animal means. The difference is B minus A. In brackets, p after Holm's "
            f"correction for the tests in this table ({tests['p_permutation'].count()})."
        )
        blocks.append(Table(f"{name} tests", caption, tests, _for_reading(tests, measures, by)))
    blocks += [Paragraph(text, is_warning=True) for text in _caveats(items, tests, noun)]
    return Section(title, blocks)


def _why_not_compared(group_count: int, noun: str) -> str:
    if group_count:
        return (
            f"There are {group_count} groups, and at most {MOST_GROUPS} are compared. "
            "Check in the Study dock that animals have not been taken for groups."
        )
    return f"No {noun} has both an animal and a group. Name them in the Study dock to compare."


def _caveats(items: pd.DataFrame, tests: pd.DataFrame, noun: str) -> Iterator[str]:
    if unnamed := len(items) - len(groups.named(items)):
        yield f"Left out for want of an animal or a group: {unnamed:,} of {len(items):,} {noun}s."
    if tests.empty:
        yield "There is only one group, so there is nothing to compare it with."
    if tests["p_permutation"].isna().any():
        yield (
            "Where a group has fewer than 2 animals there is no test: the animal is the unit, "
            f"and more {noun}s from one animal cannot show how animals vary."
        )
    weak = tests[tests["smallest_p"] >= ALPHA]
    if len(weak):
        limits = weak[["animals_a", "animals_b", "smallest_p"]].drop_duplicates().to_numpy()
        cases = (f"{a:.0f} animals against {b:.0f} ({number(p)})" for a, b, p in limits)
        yield (
            f"However large the difference, the permutation test cannot reach a p below {ALPHA} "
            f"with so few animals. The smallest it can reach: {listed(cases)}."
        )


def _for_reading(tests: pd.DataFrame, measures: Mapping[str, str], by: str | None) -> pd.DataFrame:
    def with_correction(p: float, corrected: float) -> str:
        return MISSING if pd.isna(p) else f"{p_text(p)}\n({p_text(corrected)})"

    return pd.DataFrame(
        ({by: t["subset"]} if by else {})
        | {
            "Measure": measures[t["measure"]],
            "A": f"{t['group_a']}\n{number(t['mean_a'])}, n = {t['animals_a']}",
            "B": f"{t['group_b']}\n{number(t['mean_b'])}, n = {t['animals_b']}",
            "Difference (95% CI)": f"{number(t['difference'])}\n"
            + (t["note"] or f"({number(t['ci_low'])} to {number(t['ci_high'])})"),
            "Welch p": with_correction(t["p_welch"], t["p_welch_holm"]),
            "Permutation p": with_correction(t["p_permutation"], t["p_permutation_holm"]),
            "Smallest possible": p_text(t["smallest_p"]),
        }
        for t in tests.to_dict("records")
    )
