"""Tracks, turnover and survival as tables, and as measures on which groups are compared."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.spines.centrelines import NO_DENDRITE
from napari_pnn.spines.turnover import Fate, at_risk_and_lost, kaplan_meier, rates
from napari_pnn.stats.measures import Basis, Measure, Profile
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns, table_of
from napari_pnn.workflows.common.outcome import counted, require_some
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.results.comparing import Analysis, Findings, choose_design, compare
from napari_pnn.workflows.spines.analysis import find_column, spine_tables
from napari_pnn.workflows.spines.days.sites import SiteStacks, register_sites, sites_of
from napari_pnn.workflows.spines.days.time_series import Day, TimeSeries
from napari_pnn.workflows.spines.layout import ready_to_measure
from napari_pnn.workflows.spines.tables import BRANCH_ORDER, SIZES, SpineTables, averaged

_Row = dict[str, Any]
_Rows = Iterator[tuple[Image, _Row]]
_WHO = ("image", "animal", "group")
_RATES = {"gained_share": "Gained", "lost_share": "Lost", "turnover": "Turnover ratio"}
_COUNTS: tuple[str, ...] = (
    "days_apart",
    "stable",
    "gained",
    "lost",
    *_RATES,
    "spines_before",
    "spines_both_days",
)
_COUNTS += ("not_reviewed", "out_of_view", "excluded")
_SURVIVAL = (*_WHO, "days_since_first", "at_risk", "lost", "survival", "spines_at_start")
_CHANGES = {size.column: f"change_in_{size.column}" for size in SIZES}
_TRACKS: tuple[str, ...] = (
    *_WHO,
    "track",
    "since_last",
    "until_next",
    "days_apart",
    "dendrite",
    "id",
    "tag",
)
_TRACKS += (*POSITION_COLUMNS[1:], *_CHANGES, *_CHANGES.values())
_DECIMALS = 4


@dataclass(frozen=True)
class TurnoverTables:
    tracks: pd.DataFrame
    """A row for each accepted spine of each day."""
    turnover: pd.DataFrame
    """A row for each day of a site but the first."""
    turnover_by_dendrite: pd.DataFrame
    """The same, split by the later day's dendrites."""
    survival: pd.DataFrame


def track_study(
    study: Study,
    out: str | Path | None = None,
    *,
    factors: Sequence[str] | None = None,
    control: Sequence[str] = (),
    by: str | None = None,
    same_animals: bool = False,
    z_um: float | None = None,
    progress: Progress = silent,
) -> Analysis:
    """Compare turnover between groups and, given a folder, write the tables and a report.

    The design is given as for `analyse_spines`.
    """
    problems: list[str] = []
    design = choose_design(study, find_column, factors, control, by, same_animals)
    tables = turnover_tables(study, problems, z_um=z_um, progress=part(progress, 0, 0.8))
    gaps, revision = turnover_gaps(tables), study.history.revision
    measures, warnings = turnover_measures(tables), [*problems, *gaps]
    findings = compare(study, measures, design, warnings, revision, part(progress, 0.8, 0.9))
    lines = [f"Followed spines over {counted(len(tables.turnover), 'interval')}.", *gaps]
    where = ""
    if out is not None:
        progress(0.9, "Writing the report")
        with output_folder(out, "turnover", study) as output:
            output.write_tables({name: one.round(_DECIMALS) for name, one in vars(tables).items()})
            _write_report(study, output.draft / "turnover", tables, findings)
        where = f"The results are in {out}.{output.remark}"
    return Analysis(" ".join([*lines, where]).strip(), problems, findings=findings, where=where)


def turnover_tables(
    study: Study, problems: list[str], *, z_um: float | None = None, progress: Progress = silent
) -> TurnoverTables:
    """Of every site. One that cannot be registered is left out, and noted in `problems`."""
    in_sites = [image for site in sites_of(study.images()) for image in site.images]
    if not (sites := sites_of(ready_to_measure(study, in_sites, z_um))):
        raise InputError(f"{study.folder}: no two images share an animal and a `site` column")
    registered = register_sites(study, sites, problems, part(progress, 0, 0.7))
    require_some(len(registered), problems)
    images = [image for each in registered for image in each.site.images]
    sizes = _sizes_by_id(spine_tables(study, images, problems, progress=part(progress, 0.7, 0.9)))
    all_series = [
        TimeSeries.of(study, each, SiteStacks.of(study, each.site))
        for each in track(registered, part(progress, 0.9, 1), "Linking spines")
    ]
    return TurnoverTables(
        _table([row for series in all_series for row in _tracks(series, sizes)], _TRACKS),
        _table(
            [row for series in all_series for row in turnover_rows(series)],
            (*_WHO, *_COUNTS, "unchecked", "mended_links"),
        ),
        _table(
            [row for series in all_series for row in _by_dendrite(series)],
            (*_WHO, "dendrite", *_COUNTS),
        ),
        _table([row for series in all_series for row in _survival(series)], _SURVIVAL),
    )


def turnover_measures(tables: TurnoverTables) -> list[Measure]:
    """Weighted so that an animal's rate is all its changes over all its spines."""
    measures = [
        Measure(
            name,
            label,
            Basis.REVIEWED,
            "dendrite and interval",
            tables.turnover_by_dendrite,
            name,
            weight="spines_both_days" if name == "turnover" else "spines_before",
            family="Turnover",
            is_primary=True,
        )
        for name, label in _RATES.items()
    ]
    for size in SIZES:
        name, label = _CHANGES[size.column], f"Change in {size.label[0].lower()}{size.label[1:]}"
        change = Measure(name, label, Basis.REVIEWED, "spine", tables.tracks, name)
        measures.append(replace(change, family="Change in size"))
    # Rates over different spans of time cannot be pooled.
    return [replace(one, strata=("days_apart",)) for one in measures if len(one.measured)]


def turnover_profiles(tables: TurnoverTables) -> list[Profile]:
    survival = Measure(
        "survival",
        "Share of the first day's spines",
        Basis.REVIEWED,
        "site",
        tables.survival,
        "survival",
        weight="spines_at_start",
    )
    first = tables.survival[tables.survival["spines_at_start"] > 0]
    first = first.assign(days_since_first=0, survival=1.0)
    survival = replace(survival, items=pd.concat([first, tables.survival], ignore_index=True))
    return [Profile(survival, "days_since_first", "Days", is_stepped=True)]


def turnover_methods(tables: TurnoverTables) -> list[str]:
    changes = int(tables.turnover[["gained", "lost"]].sum().sum())
    checked = changes - int(tables.turnover["unchecked"].sum())
    return [
        "Each stack was registered to that of the day before, and spines were linked one to one by "
        "their place along the shaft, their side of it and their brightness.",
        "Only places that were in view and completely reviewed on both days were counted.",
        f"A person confirmed {checked:,} of the {changes:,} gains and losses on both days' images.",
        "Gained and lost spines are given as shares of the earlier day's spines, and the turnover "
        "ratio is their sum divided by the spines of both days.",
        "Survival of the first day's spines was estimated by the Kaplan–Meier method.",
    ]


def turnover_gaps(tables: TurnoverTables) -> list[str]:
    """What is missing or unchecked."""
    cases = {
        "not_reviewed": "Spines left out, as one of the two days is not complete there: {:,}.",
        "unchecked": "Gains and losses that nobody has checked: {:,}. A missed spine counts as "
        "both, so check them on the Days page.",
    }
    totals = tables.turnover[list(cases)].sum()
    return [text.format(totals[name]) for name, text in cases.items() if totals[name]]


def turnover_rows(series: TimeSeries) -> _Rows:
    """A row for each day but the first. Rates are missing where nothing was reviewed."""
    unchecked = Counter(min(u.day, u.other_day) for u in series.unlinked() if u.awaits_check)
    for n, interval in enumerate(series.intervals):
        row = _counts(series, n, interval.tally())
        row |= {"unchecked": unchecked[n], "mended_links": series.corrections[n]}
        yield series.days[n + 1].image, row


def _by_dendrite(series: TimeSeries) -> _Rows:
    for n, (interval, warp) in enumerate(
        zip(series.intervals, series.registered.warps, strict=True)
    ):
        earlier, later = series.days[n : n + 2]
        tallies: defaultdict[int, Counter[Fate]] = defaultdict(Counter)
        for number, fate in zip(later.assignment.dendrite, interval.later, strict=True):
            tallies[number][fate] += 1
        arrivals = later.layout.assign(warp(earlier.places_um) / later.image.voxel_um)
        for row in interval.unlinked_earlier:
            tallies[arrivals.dendrite[row]][interval.earlier[row]] += 1
        for number in sorted(tallies):
            image, dendrite = _with_labels(later, number)
            yield image, dendrite | _counts(series, n, tallies[number])


def _counts(series: TimeSeries, interval: int, tally: Counter[Fate]) -> _Row:
    stable, gained, lost = tally[Fate.STABLE], tally[Fate.GAINED], tally[Fate.LOST]
    return {
        "days_apart": series.registered.site.days_apart(interval),
        **{fate.replace(" ", "_"): tally[fate] for fate in Fate},
        **rates(stable, gained, lost),
        "spines_before": stable + lost,
        "spines_both_days": 2 * stable + gained + lost,
    }


def _tracks(series: TimeSeries, sizes: dict[int, _Row]) -> _Rows:
    for n, day in enumerate(series.days):
        arrivals = series.intervals[n - 1] if n else None
        departures = series.intervals[n] if n < len(series.intervals) else None
        partners = {row: partner for partner, row in arrivals.links} if arrivals else {}
        for row, point in enumerate(day.points):
            now = sizes.get(point.id, {})
            then = sizes.get(series.days[n - 1].points[partners[row]].id) if row in partners else {}
            columns = {
                "track": series.tracks[n][row],
                "since_last": arrivals.later[row].value if arrivals else "",
                "until_next": departures.earlier[row].value if departures else "",
                "days_apart": series.registered.site.days_apart(n - 1) if n else None,
                "id": point.id,
                "tag": point.tag,
                **now,
                **{_CHANGES[name]: now[name] - then[name] for name in now if then},
            }
            image, dendrite = _with_labels(day, day.assignment.dendrite[row])
            yield image, dendrite | columns | position_columns(image, point.position)


def _survival(series: TimeSeries) -> _Rows:
    days = series.registered.site.days
    counts = at_risk_and_lost(series.intervals, range(len(series.days[0].points)))
    for n, ((at_risk, lost), survival) in enumerate(zip(counts, kaplan_meier(counts), strict=True)):
        since = round(days[n + 1] - days[0], 6)  # so that equal spans pool
        row = {"days_since_first": since, "at_risk": at_risk, "lost": lost}
        yield (
            series.days[n + 1].image,
            row | {"survival": survival, "spines_at_start": counts[0][0]},
        )


def _sizes_by_id(tables: SpineTables) -> dict[int, _Row]:
    """Of the spines whose size can be trusted."""
    spines = averaged(tables.spines)
    return dict(zip(spines["id"], spines[list(_CHANGES)].to_dict("records"), strict=True))


def _with_labels(day: Day, number: int) -> tuple[Image, _Row]:
    """The day's image with one of its dendrites' labels among its columns, and its number."""
    if number == NO_DENDRITE:
        return day.image, {"dendrite": None}
    dendrite, branch = day.layout.dendrites[number], day.layout.branches[number]
    order = {BRANCH_ORDER: str(branch.order)} if branch else {}
    image = replace(day.image, extras=day.image.extras | dendrite.labels | order)
    return image, {"dendrite": dendrite.number}


def _table(rows: Sequence[tuple[Image, _Row]], columns: Sequence[str]) -> pd.DataFrame:
    table = table_of(rows, columns)
    kinds: dict[str, Any] = {"dendrite": "Int64", "days_apart": float}
    kinds |= dict.fromkeys([*_CHANGES, *_CHANGES.values()], float)
    table = table.astype({name: kinds[name] for name in columns if name in kinds})
    return table.fillna({name: "" for name in table if name not in columns})


def _write_report(study: Study, folder: Path, tables: TurnoverTables, findings: Findings) -> None:
    # matplotlib is slow to import, and only the report needs it.
    from napari_pnn.workflows.results.report import methods_paragraph, write_findings

    write_findings(
        study,
        folder,
        "Spine turnover",
        findings,
        methods=methods_paragraph(study, findings.results, turnover_methods(tables)),
        settings={},
        profiles=turnover_profiles(tables),
    )
