"""What the report says about blind ratings. The Blind rating dock shows the same sections."""

from collections.abc import Iterator

import pandas as pd

from napari_pnn.progress import Progress, silent, track
from napari_pnn.report.blocks import Block, Paragraph, Section, Table
from napari_pnn.report.findings import comparison, share_measures
from napari_pnn.report.wording import number
from napari_pnn.stats.design import Design
from napari_pnn.stats.results import analyse
from napari_pnn.study.ratings import STRENGTHS, Round, Scope
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.patterns import stored_clustering
from napari_pnn.workflows.nets.ratings.results import TRAITS, round_tables

_Tables = dict[str, pd.DataFrame]
_SCOPES = {
    Scope.TYPICAL: "typical nets of each pattern",
    Scope.SAMPLE: "a random sample from each animal",
    Scope.ALL: "all nets of the study",
}
_CAPTIONS = {
    "rater_consistency": "Each rater's consistency on the nets that were shown twice",
    "cluster_agreement": "Agreement of ratings with patterns. Kendall's τ is 1 if higher patterns "
    "are always rated stronger; the adjusted Rand index is 1 if both sort the nets alike",
    "ratings_by_pattern": "Ratings by pattern",
    "rating_shares": "Shares of weak, medium and strong ratings by animal, all raters together",
}


def rating_sections(study: Study, *, progress: Progress = silent) -> list[Section]:
    """The results of each unblinded round."""
    sections = []
    unblinded = [round_ for round_ in study.rounds.all() if round_.is_unblinded]
    for round_ in track(unblinded, progress, "Comparing raters"):
        tables, title = round_tables(round_), f"Blind rating, round {round_.id}"
        blocks = [*_summary(study, round_, tables), *_tables(f"round {round_.id}", tables)]
        sections.append(Section(title, blocks))
        if "rating_shares" in tables:
            labels = {f"share_{strength}": f"Share rated {strength}" for strength in STRENGTHS}
            shares = share_measures(tables["rating_shares"], labels, "Ratings")
            results = analyse(shares, Design(), study.settings.seed)
            sections.append(comparison(f"{title}: strength by group", results))
    return sections


def rating_methods(study: Study) -> Iterator[str]:
    """A methods paragraph's sentences on each unblinded round that someone rated."""
    for round_ in study.rounds.all():
        raters = sum(bool(rater.ratings()) for rater in round_.raters())
        if round_.is_unblinded and raters:
            yield (
                f"In a blind round, {counted(raters, 'rater')} rated "
                f"{counted(len(round_.key()), 'net')} ({_SCOPES[round_.scope]}) as weak, medium or "
                "strong, in random order and without file, animal, group or pattern."
            )
            if raters > 1:
                yield "Their agreement was measured by Krippendorff's ordinal α."


def _summary(study: Study, round_: Round, tables: _Tables) -> Iterator[Block]:
    key, raters = round_.key(), round_.raters()
    yield Paragraph(
        f"{counted(tables['ratings'].rater.nunique(), 'rater')} rated {counted(len(key), 'net')}: "
        f"{_SCOPES[round_.scope]}. {_agreement_in_words(tables)}"
    )
    if unfinished := [r.name for r in raters if len(r.ratings()) < len(r.sequence)]:
        yield Paragraph(f"Did not rate every net: {', '.join(unfinished)}.", is_warning=True)
    if round_.times_revealed:
        times = counted(round_.times_revealed, "time")
        yield Paragraph(f"The study was shown {times} while the round was open.", is_warning=True)
    pattern_of = clustering.pattern_of if (clustering := stored_clustering(study)) else {}
    if any(pattern_of.get(net.point_id) != net.pattern for net in key.values()):
        yield Paragraph(
            "Nets or patterns have changed since this round. Here they are as they were then.",
            is_warning=True,
        )


def _agreement_in_words(tables: _Tables) -> str:
    if "rater_agreement" not in tables:
        return ""
    (row,) = tables["rater_agreement"].to_dict("records")
    if not row["nets"]:
        return "Agreement between raters needs two who have rated the same nets."
    if pd.isna(row["alpha"]):
        return "All ratings are the same, so agreement cannot be distinguished from chance."
    return (
        f"Their agreement is α = {number(row['alpha'])} (Krippendorff's, ordinal; 95% interval "
        f"{number(row['low'])} to {number(row['high'])}). 0 is chance and 1 is full agreement; "
        "0.8 or more is usually called reliable."
    )


def _tables(prefix: str, tables: _Tables) -> Iterator[Block]:
    def table(name: str, caption: str, shown: pd.DataFrame | None = None) -> Table:
        shown = tables[name].rename(columns=_heading) if shown is None else shown
        return Table(f"{prefix} {name}", caption, tables[name], shown)

    if len(described := tables["descriptions"]):
        words = [
            "\n".join(filter(None, [_traits_in_words(row), row["description"]]))
            for row in described.to_dict("records")
        ]
        wide = _by_pattern(described.assign(cell=words), "rater")
        yield table("descriptions", "Descriptions by rater and pattern", wide)
    if len(traits := tables.get("consensus_traits", pd.DataFrame())):
        votes = [f"{t.consensus} ({t.agreeing} of {t.raters})" for t in traits.itertuples()]
        wide = _by_pattern(traits.assign(cell=votes), "trait")
        yield table("consensus_traits", "Traits on which most raters agree", wide)
    makeup = tables["pattern_makeup"]
    cells = [f"{row.nets} ({row.share:.0%})" for row in makeup.itertuples()]
    wide = _by_pattern(makeup.assign(cell=cells), "group")
    yield table("pattern_makeup", "Each pattern's composition by group, of the nets shown", wide)
    for name, caption in _CAPTIONS.items():
        if name in tables:
            yield table(name, caption)


def _traits_in_words(row: dict) -> str:
    return ", ".join(f"{trait} {row[trait]}" for trait in TRAITS if row[trait]).capitalize()


def _by_pattern(long: pd.DataFrame, rows: str) -> pd.DataFrame:
    wide = long.pivot(index=rows, columns="pattern", values="cell").fillna("")
    return wide.add_prefix("Pattern ").rename_axis(index=_heading(rows), columns=None).reset_index()


def _heading(column: str) -> str:
    special = {"alpha": "α", "kendall_tau": "Kendall's τ", "adjusted_rand": "Adjusted Rand"}
    return special.get(column, column.replace("_", " ").capitalize())
