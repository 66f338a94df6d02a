"""The report: what a paper states, then the details, the methods and how they came about."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_pnn.formats.tables import write_csv
from napari_pnn.report import figures
from napari_pnn.report.blocks import Paragraph, Plot, Section, Table
from napari_pnn.report.findings import further_results, main_results
from napari_pnn.report.page import write_report
from napari_pnn.report.statements import statistical_methods
from napari_pnn.stats.measures import Profile
from napari_pnn.stats.results import MOST_LEVELS, Results
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.common.provenance import provenance_sections
from napari_pnn.workflows.points.spot_checks import SpotChecks
from napari_pnn.workflows.results.comparing import Findings
from napari_pnn.workflows.results.methods import shared_methods

Picture = Callable[[Mapping[Any, Any]], tuple[np.ndarray, float]]
"""From a row of a measure's items to its pixels and their size in µm."""


def write_findings(
    study: Study,
    folder: Path,
    title: str,
    findings: Findings,
    *,
    methods: str,
    settings: Mapping[str, object],
    pictures: Sequence[Plot] = (),
    profiles: Sequence[Profile] = (),
    spot_checks: SpotChecks | None = None,
    details: Sequence[Section] = (),
) -> Path:
    """Write `tests.csv` and the report, whose file is returned."""
    results = findings.results
    caption = "How each image was acquired. Noise, resolution and saturation are estimates."
    sections = [
        main_results(results, findings.warnings, pictures),
        Section("Methods", [Paragraph(methods)]),
        *([_spot_check_section(spot_checks)] if spot_checks else []),
        further_results(results, profiles),
        *details,
        Section(
            "Acquisition", [Table("acquisition", caption, findings.acquisition, is_folded=True)]
        ),
        *provenance_sections(study, {**settings, **asdict(results.design)}),
    ]
    write_csv(folder / "tests.csv", results.tests)
    return write_report(folder, f"{title}: {study.folder.name}", sections)


def methods_paragraph(study: Study, results: Results, own: Sequence[str]) -> str:
    """`own` are the analysis's sentences on what it measured."""
    return " ".join([*shared_methods(study), *own, *statistical_methods(results)])


def typical_pictures(
    results: Results, measure: str, picture: Picture, *, shares_brightness: bool
) -> list[Plot]:
    """Of each group, the item that is closest to the group's mean, so that nobody picks one."""
    result = next((each for each in results.results if each.measure.name == measure), None)
    if result is None or len(result.cells) > MOST_LEVELS:
        return []
    examples, value, weight = [], result.measure.value, result.measure.weight
    for cell in result.cells:
        items, mean = (
            result.rows_in(cell, result.measure.items),
            result.rows_in(cell)["value"].mean(),
        )
        if weight:  # a stub may have the right density by chance
            items = items[items[weight] >= items[weight].median()]
        for row in items.iloc[np.argsort(np.abs(items[value].to_numpy(float) - mean))[:1]].to_dict(
            "records"
        ):
            with noting([]):  # an image that cannot be read has been reported already
                pixels, pixel_um = picture(row)
                pixels = np.nan_to_num(np.asarray(pixels, float), posinf=0, neginf=0)
                pixels = pixels if shares_brightness else np.interp(pixels, _range(pixels), (0, 1))
                examples.append(figures.Example(", ".join(cell), pixels, pixel_um))
    if not examples:
        return []
    shown = _range(np.concatenate([one.pixels.ravel() for one in examples]))
    item, label = result.measure.item, result.measure.label
    ranges = (
        "All have the same display range" if shares_brightness else "Each has its own display range"
    )
    caption = f"{label}: the {item} that is closest to each group's mean. {ranges}."
    return [Plot(f"typical {item}s", caption, figures.pictures(examples, shown))]


def _spot_check_section(checks: SpotChecks) -> Section:
    by_animal = f"{checks.measure.label}, corrected by spot checks, with its 95% interval."
    by_group = (
        "How far the automatic count is above (+) or below (−) the corrected one, with its 95% "
        "interval. Where groups differ in this, automatic counts alone would mislead."
    )
    return Section(
        "Spot checks",
        [
            Paragraph(checks.summary),
            Table("spot checks by group", by_group, checks.groups, checks.groups_in_words),
            Table("spot checks by animal", by_animal, checks.animals, checks.animals_in_words),
        ],
    )


def _range(pixels: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(pixels, [1, 99.5])
    return low, max(high, low + 1e-6)
