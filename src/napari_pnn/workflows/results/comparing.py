"""Comparing an analysis's measures between groups, in the design that the user names."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import Measure
from napari_pnn.stats.results import Results, analyse
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, some_of
from napari_pnn.workflows.results.acquisition import acquisition_table, confounds

_FACT = "design"


@dataclass(frozen=True)
class Findings:
    """What a report and a Results page both show."""

    results: Results
    by_image: pd.DataFrame
    """The primary measures, which a study without animals has too."""
    acquisition: pd.DataFrame
    warnings: list[str]
    revision: int
    """Of the study's history. Any later edit may have outdated these findings."""


@dataclass(frozen=True, kw_only=True)
class Analysis(Outcome):
    findings: Findings
    where: str = ""
    """The sentence of the summary that says where the files are."""


def choose_design(
    study: Study,
    find_column: Callable[[Study, str], str],
    factors: Sequence[str] | None,
    control: Sequence[str],
    by: str | None,
    same_animals: bool,
) -> Design:
    """The design in the tables' own names. The study remembers it, for its exports."""
    factors, controls = _as_list(factors or "group"), _as_list(control)
    factors = ["group" if n.casefold() == "group" else find_column(study, n) for n in factors]
    by = find_column(study, by) if by else None
    if len(factors) > 2 or len({*factors, by}) <= len(factors):
        raise InputError(
            f"{study.folder}: name one or two different factors, and another column to stratify by"
        )
    design = Design(factors, controls, by, same_animals)
    if design != last_design(study):
        study.record_fact(_FACT, asdict(design), "Choose the design")
    return design


def last_design(study: Study) -> Design:
    """That of the latest analysis."""
    return Design(**study.fact(_FACT) or {"factors": ["group"], "controls": []})


def compare(
    study: Study,
    measures: Sequence[Measure],
    design: Design,
    warnings: Sequence[str],
    revision: int,
    progress: Progress,
) -> Findings:
    """`revision` is the study's from before the measures were taken."""
    results = analyse(measures, design, study.settings.seed)
    levels = {n for each in results.results for factor in each.factors for n in factor.levels}
    if unknown := [name for name in design.controls if levels and name not in levels]:
        have = some_of(design.ordered(levels), 10)
        raise InputError(f"{study.folder}: the control {unknown[0]!r} is none of {have}")
    acquisition = acquisition_table(study, progress)
    warnings = [*warnings, *_left_out(study, design), *confounds(acquisition, design)]
    return Findings(results, _by_image(measures), acquisition, warnings, revision)


def image_levels(study: Study) -> dict[str, list[str]]:
    """The values of `group` and of each of the lab's own columns."""
    rows = [_columns_of(image) for image in study.images()]
    names = dict.fromkeys(["group", *(name for row in rows for name in row)])
    return {name: Design().ordered(filter(None, (row.get(name) for row in rows))) for name in names}


def plot_of(
    results: Results, place: int, *, ink: str, size_px: Sequence[int], progress: Progress = silent
) -> bytes:
    """One result's SuperPlot as a PNG for a dock."""
    # matplotlib is slow to import, and only a job should wait for it.
    from napari_pnn.report.figures import superplot
    from napari_pnn.report.pane import picture_of

    figure = superplot(results, [results.results[place]])
    return picture_of(figure, ink, dpi=min(size_px / figure.get_size_inches()))


def _columns_of(image: Image) -> dict[str, str]:
    return {"group": image.group} | image.extras


def _by_image(measures: Sequence[Measure]) -> pd.DataFrame:
    columns = {
        f"{one.label}, {one.basis}": one.means(["image"])["value"]
        for one in measures
        if one.is_primary and "image" in one.items
    }
    return pd.DataFrame(columns).rename_axis("image").reset_index()


def _left_out(study: Study, design: Design) -> list[str]:
    images = study.images()
    columns = {"group", *(name for image in images for name in image.extras)} & {*design.factors}
    unnamed = [
        image
        for image in images
        if not (image.animal and all(_columns_of(image).get(n) for n in columns))
    ]
    if not 0 < len(unnamed) < len(images):
        return []
    return [
        f"{len(unnamed):,} of {len(images):,} images are left out of the comparison, as they have "
        f"no animal or no {' or '.join(design.factors)}."
    ]


def _as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
