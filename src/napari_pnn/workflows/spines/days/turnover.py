"""Tracks, turnover and survival as tables, and the report that compares groups on them."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent
from napari_pnn.spines.tracking import GATE_UM
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.kinds import require_spines
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns, table_of
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, require_some
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.spines.days.sites import register_site, sites_of
from napari_pnn.workflows.spines.days.time_series import Course, Fate, Side

_Rows = Iterator[tuple[Image, dict[str, Any]]]
_WHO = ("image", "animal", "group")
_TRACKS = (*_WHO, "track", "since_last", "until_next", "id", "tag", *POSITION_COLUMNS[1:])
_RATES = {"gained_share": "Gained", "lost_share": "Lost", "turnover": "Turnover ratio"}
_TURNOVER = (*_WHO, "days_apart", "stable", "gained", "lost", *_RATES, "not_reviewed")
_TURNOVER += ("out_of_view", "mended_links")
_SURVIVAL = (*_WHO, "days_since_first", "at_risk", "lost", "survival")


def track_study(
    study: Study, out: str | Path, *, z_um: float | None = None, progress: Progress = silent
) -> Outcome:
    """Write tracks.csv, turnover.csv, survival.csv and a report, for every site of the study."""
    require_spines(study)
    if not (sites := sites_of(study.images())):
        raise InputError(f"{study.folder}: no two images share an animal and a `site` column")
    problems: list[str] = []
    courses = []
    for done, site in enumerate(sites):
        share = part(progress, done / len(sites), (done + 1) / len(sites))
        with noting(problems):
            courses.append(Course.of(study, register_site(study, site, z_um=z_um, progress=share)))
    require_some(len(courses), problems)
    tables = {
        "tracks": table_of((row for each in courses for row in _tracks(each)), _TRACKS),
        "turnover": table_of((row for each in courses for row in turnover_rows(each)), _TURNOVER),
        "survival": table_of((row for each in courses for row in _survival(each)), _SURVIVAL),
    }
    caveats = list(problems)
    if unreviewed := tables["turnover"]["not_reviewed"].sum():
        caveats.append(
            f"{counted(unreviewed, 'spine')} left out of the rates, for lying where one "
            "of the two days is not marked complete."
        )
    with output_folder(out, "turnover", study) as output:
        output.write_tables(tables)
        _write_report(study, output.draft / "turnover", tables["turnover"], caveats)
    where = f"The results are in {out}.{output.remark}"
    summary = f"Followed the spines of {counted(len(courses), 'site')}. {where}"
    return Outcome(" ".join([summary, *caveats[len(problems) :]]), problems)


def turnover_rows(course: Course) -> _Rows:
    """A row for each day but the first. Rates are missing where nothing was reviewed."""
    site = course.registered.site
    for day, interval in enumerate(course.intervals, start=1):
        before, after = _tally(interval.earlier), _tally(interval.later)
        stable, lost, gained = before[Fate.STABLE], before[Fate.LOST], after[Fate.GAINED]
        every = Counter(interval.earlier.fates + interval.later.fates)
        # Had such a spine been lost, nobody could tell, so it must not count as stable either.
        at_edge = sum(not interval.earlier.in_view[row] for row, _ in interval.links)
        seen = len(interval.links) - at_edge + every[Fate.LOST] + every[Fate.GAINED]
        row = {
            "days_apart": site.days[day] - site.days[day - 1],
            "stable": stable,
            "gained": gained,
            "lost": lost,
            "gained_share": _share(gained, stable + lost),
            "lost_share": _share(lost, stable + lost),
            "turnover": _share(gained + lost, 2 * stable + gained + lost),
            "not_reviewed": seen - stable - gained - lost,
            "out_of_view": every[Fate.OUT_OF_VIEW] + at_edge,
            "mended_links": interval.mended,
        }
        yield site.images[day], row


def _tracks(course: Course) -> _Rows:
    for day, image in enumerate(course.registered.site.images):
        arrivals = course.intervals[day - 1].later if day else None
        departures = course.intervals[day].earlier if day < len(course.intervals) else None
        for row, point in enumerate(course.points[day]):
            columns = {
                "track": course.tracks[day][row],
                "since_last": _fate(arrivals, row),
                "until_next": _fate(departures, row),
                "id": point.id,
                "tag": point.tag,
            }
            yield image, columns | position_columns(image, point.position)


def _survival(course: Course) -> _Rows:
    """Kaplan and Meier's estimate for the first day's spines: one that leaves view is not lost."""
    site, followed, survival = course.registered.site, set(course.tracks[0]), 1.0
    for day, interval in enumerate(course.intervals):
        side = interval.earlier
        fates = {
            track: fate
            for track, fate, known in zip(course.tracks[day], side.fates, side.counted, strict=True)
            if known and track in followed
        }
        followed = {track for track, fate in fates.items() if fate is Fate.STABLE}
        survival = survival and survival * _share(len(followed), len(fates))
        row = {
            "days_since_first": site.days[day + 1] - site.days[0],
            "at_risk": len(fates),
            "lost": len(fates) - len(followed),
            "survival": survival,
        }
        yield site.images[day + 1], row


def _write_report(study: Study, out: Path, turnover: pd.DataFrame, caveats: list[str]) -> None:
    # matplotlib is slow to import, and only the report needs it.
    from napari_pnn.report.blocks import Paragraph, Section
    from napari_pnn.report.comparison import METHODS, comparison_section
    from napari_pnn.report.page import write_report
    from napari_pnn.workflows.common.provenance import provenance_sections

    # Rates over different spans of time cannot be compared.
    spans = turnover.assign(interval=turnover["days_apart"].map("{:g} days".format))
    methods = (
        "Stacks were registered to the day before, and spines linked one to one by least squared "
        "distance. Gained and lost are shares of the earlier day's spines; the turnover ratio is "
        f"their sum over both days' spines. {METHODS}"
    )
    sections = [
        comparison_section(
            "Turnover", spans, _RATES, name="turnover", noun="interval", by="interval"
        ),
        Section("Methods", [*(Paragraph(text, True) for text in caveats), Paragraph(methods)]),
        *provenance_sections(study, {"gate_um": GATE_UM}),
    ]
    write_report(out, "Spine turnover", sections)


def _tally(side: Side) -> Counter[Fate]:
    return Counter(fate for fate, known in zip(side.fates, side.counted, strict=True) if known)


def _fate(side: Side | None, row: int) -> str:
    if side is None:
        return ""
    is_open = side.fates[row] in (Fate.GAINED, Fate.LOST) and not side.counted[row]
    return "not reviewed" if is_open else side.fates[row]


def _share(some: int, total: int) -> float:
    return round(some / total, 4) if total else math.nan
