"""All that is computed about a study's nets, before any of it is written."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_pnn.progress import Progress, part
from napari_pnn.report.blocks import Section, Table
from napari_pnn.report.comparison import MOST_GROUPS, comparison_section
from napari_pnn.report.wording import p_text
from napari_pnn.stats.groups import group_names, holm, split
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.columns import extra_columns
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.analysis import choices, tables
from napari_pnn.workflows.nets.analysis.acquisition import acquisition_table, acquisition_warnings
from napari_pnn.workflows.nets.analysis.classification import classify_animals
from napari_pnn.workflows.nets.analysis.results import (
    HND,
    Classification,
    NetAnalysis,
    Rows,
    analysis_inputs,
    describing_settings,
)
from napari_pnn.workflows.nets.analysis.settings import ClassifierSettings
from napari_pnn.workflows.nets.describing import Net
from napari_pnn.workflows.nets.intensity import net_intensities
from napari_pnn.workflows.nets.patterns import Clustering, cluster_if_possible
from napari_pnn.workflows.nets.regions import density_table
from napari_pnn.workflows.points.review import awaiting_review

_BRIGHTNESS = {"wfa_intensity": "WFA intensity (0–255)", "keypoints": "Keypoints a net"}
_DENSITIES = {
    "per_mm2_reviewed": "Nets per mm², reviewed",
    "per_mm2_automatic": "Nets per mm², automatic",
}


@dataclass(frozen=True)
class Findings:
    analysis: NetAnalysis  # the part that the study keeps
    nets: list[Net]
    clustering: Clustering | None
    net_table: pd.DataFrame
    animal_table: pd.DataFrame
    comparisons: list[Section]
    acquisition: pd.DataFrame
    confounds: list[str]


def find(
    study: Study,
    groups: Sequence[str] | None,
    by: str | None,
    settings: ClassifierSettings,
    progress: Progress,
) -> Findings:
    inputs, seed = analysis_inputs(study), study.settings.seed
    used = describing_settings(study) | asdict(settings)
    unreviewed = _review_warnings(study)
    nets, clustering, warnings = cluster_if_possible(study, part(progress, 0, 0.5))
    intensities = net_intensities(study, nets, progress=part(progress, 0.5, 0.75))
    table = tables.nets_with_measures(nets, clustering, intensities)
    shares = tables.pattern_indicators(table, clustering)
    items = tables.with_columns(
        table, shares.assign(hnd=pd.Series([net.hnd.ravel() for net in nets]))
    )

    column = by and tables.column_of(items, by)
    whole, *subsets = _classify(items, groups, column, settings, seed, part(progress, 0.75, 0.95))
    progress(0.95, "Comparing groups")
    comparisons = _comparisons(study, items, list(shares.columns), column, seed)
    acquisition = acquisition_table(nets, intensities["noise"].tolist())
    confounds = acquisition_warnings(acquisition) if len(group_names(table)) <= MOST_GROUPS else []
    analysis = NetAnalysis(
        inputs, used, by, whole, subsets, _tests(comparisons), [*unreviewed, *warnings, *confounds]
    )
    extras = [tables.column_of(items, name) for name in extra_columns(n.image for n in nets)]
    animals = tables.animal_table(items, ["keypoints", *intensities, *shares], extras, whole)
    return Findings(analysis, nets, clustering, table, animals, comparisons, acquisition, confounds)


def _review_warnings(study: Study) -> list[str]:
    if not (waiting := awaiting_review(study)):
        return []
    return [f"Left out until they are reviewed: {counted(waiting, 'proposed net')}."]


def _classify(
    items: pd.DataFrame,
    groups: Sequence[str] | None,
    by: str | None,
    settings: ClassifierSettings,
    seed: int,
    progress: Progress,
) -> list[Classification]:
    """The whole study, then each subset."""
    names = group_names(items)
    if groups is None and len(names) != 2:
        return [Classification(reason=choices.why_no_pair(names))]
    parts = [("", items), *((f"{by} {v}", rows) for v, rows in (split(items, by) if by else []))]
    results = []
    for done, (subset, rows) in enumerate(parts):
        own = part(progress, done / len(parts), (done + 1) / len(parts))
        result = classify_animals(rows, groups or names, settings, seed, progress=own)
        results.append(replace(result, subset=subset))
    tested = [result for result in results[1:] if result.p_values]
    for result, p in zip(tested, holm(np.array([r.p_values[HND] for r in tested])), strict=True):
        if len(tested) > 1:
            result.warnings.append(f"Corrected for {len(tested)} subsets (Holm), p is {p_text(p)}.")
    return results


def _comparisons(
    study: Study, items: pd.DataFrame, shares: Sequence[str], by: str | None, seed: int
) -> list[Section]:
    def compare(title: str, rows: pd.DataFrame, measures: dict[str, str], **more: Any) -> Section:
        return comparison_section(title, rows, measures, name=title, seed=seed, **more)

    labels = {share: f"Share of pattern {n}" for n, share in enumerate(shares, start=1)}
    found = []
    for column in dict.fromkeys([None, by]):
        suffix = f" by {column}" if column else ""
        found.append(
            compare(f"Intensity and keypoints{suffix}", items, _BRIGHTNESS, noun="net", by=column)
        )
        if shares:
            title = f"Pattern shares{suffix}"
            found.append(compare(title, items, labels, noun="net", by=column, shows_items=False))
    density = density_table(study)
    if counts := {name: text for name, text in _DENSITIES.items() if density[name].notna().any()}:
        title = "Nets per mm²"
        blocks = compare(title, density, counts, noun="image", by="region").blocks
        rows = Table("densities", "Each region of each image.", density, is_folded=True)
        found.append(Section(title, [*blocks, rows]))
    return found


def _tests(comparisons: Sequence[Section]) -> Rows:
    return [
        {str(name): value for name, value in row.items()}
        for section in comparisons
        for block in section.blocks
        if isinstance(block, Table) and block.shown is not None
        for row in block.shown.to_dict("records")
    ]
