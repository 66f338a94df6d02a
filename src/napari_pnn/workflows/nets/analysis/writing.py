"""Writing `summary.json` and `report.html`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_pnn.formats.atomic import replacing
from napari_pnn.report.blocks import Block, Paragraph, Plot, Section
from napari_pnn.report.page import write_report
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.provenance import provenance_sections, versions
from napari_pnn.workflows.nets.analysis import sections, tables
from napari_pnn.workflows.nets.analysis.findings import Findings
from napari_pnn.workflows.nets.analysis.methods import methods_paragraph
from napari_pnn.workflows.nets.analysis.results import (
    HND,
    INTENSITY,
    KEYPOINTS,
    OUTDATED,
    Classification,
    NetAnalysis,
)
from napari_pnn.workflows.nets.pattern_report import pattern_sections
from napari_pnn.workflows.nets.ratings.report import rating_sections


def write_findings(study: Study, found: Findings, out: Path) -> Path:
    """Returns the report's file."""
    analysis, exclusions = found.analysis, tables.exclusion_table(study)
    methods = methods_paragraph(found, exclusions["excluded"].sum())
    _write_summary(out / "summary.json", analysis, methods)
    report = [
        sections.summary_section(analysis, found.nets),
        *map(sections.classification_section, [analysis.whole, *analysis.subsets]),
        *found.comparisons,
        *_pattern_sections(study, found),
        *rating_sections(study),
        sections.quality_section(found.net_table, exclusions, found.acquisition, found.confounds),
        Section("Methods", [Paragraph(methods)]),
        *provenance_sections(study, analysis.settings),
    ]
    if not analysis.is_current(study):
        report.insert(0, Section("Outdated", [Paragraph(OUTDATED, is_warning=True)]))
    return write_report(out, f"Perineuronal nets: {study.folder.name}", report)


def _pattern_sections(study: Study, found: Findings) -> list[Section]:
    """Without the plot of pattern shares, which stands beside its tests."""

    def is_new(block: Block) -> bool:
        return not (isinstance(block, Plot) and block.name == "pattern shares")

    parts = pattern_sections(study, found.nets, found.clustering) if found.clustering else []
    return [Section(part.title, list(filter(is_new, part.blocks))) for part in parts]


def _write_summary(path: Path, analysis: NetAnalysis, methods: str) -> None:
    def described(result: Classification) -> dict[str, Any]:
        return {
            "accuracy": result.score().get("accuracy"),
            "p_value": result.p_values.get(HND),
            "accuracy_sd": result.score().get("sd"),
            "intensity_accuracy": result.score(INTENSITY).get("accuracy"),
            "keypoint_count_accuracy": result.score(KEYPOINTS).get("accuracy"),
            **asdict(result),
            "reason": result.reason or None,
        }

    summary = described(analysis.whole) | {
        "warnings": analysis.whole.warnings + analysis.warnings,
        "by": analysis.by,
        "subsets": list(map(described, analysis.subsets)),
        "settings": analysis.settings,
        "versions": versions(),
        "methods": methods,
    }
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", "ascii")
