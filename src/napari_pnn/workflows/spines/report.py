"""What is particular to the report on spines: typical dendrites, and flags by group."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_pnn.report.blocks import Section, Table
from napari_pnn.spines.morphology.types import TypeRules, shipped_card
from napari_pnn.spines.straightening import Straightening
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.points.spot_checks import SpotChecks
from napari_pnn.workflows.results.comparing import Findings
from napari_pnn.workflows.results.report import methods_paragraph, typical_pictures, write_findings
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.measuring import MANUAL
from napari_pnn.workflows.spines.tables import SIZES, SpineTables

_PICTURED_UM = 40


def write_spine_report(
    study: Study,
    folder: Path,
    tables: SpineTables,
    findings: Findings,
    methods: Sequence[str],
    checks: SpotChecks | None,
) -> None:
    rule, results = study.rule(), findings.results
    settings = {"model": rule.label, "threshold": rule.threshold, "over_shaft": rule.over_shaft}
    settings |= asdict(study.settings_for(TypeRules)) | {"outline_model": shipped_card().digest}
    write_findings(
        study,
        folder,
        "Dendritic spines",
        findings,
        methods=methods_paragraph(study, results, methods),
        settings=settings | asdict(study.settings_for(DendriteSettings)),
        pictures=typical_pictures(
            results, "density_per_um", partial(_strip, study), shares_brightness=False
        ),
        spot_checks=checks,
        details=[_flags_by_group(tables.spines)],
    )


def _strip(study: Study, row: Mapping[Any, Any]) -> tuple[np.ndarray, float]:
    """The middle of the dendrite, straightened."""
    image = next(image for image in study.images() if image.name == row["image"])
    layout = Layout.of(study, image)
    line = layout.centrelines[[one.number for one in layout.dendrites].index(row["dendrite"])]
    middle = line.points[np.abs(line.along_um - line.along_um[-1] / 2) <= _PICTURED_UM / 2]
    strip = Straightening(middle, image.voxel_um).project(load_stack(study, image))
    return strip.pixels, strip.step_um


def _flags_by_group(spines: pd.DataFrame) -> Section:
    """A flag or an exclusion that is confounded with group could pass for a difference in size."""
    if spines.empty:
        return Section("", [])
    counts = spines["flags"].str.get_dummies("; ")
    for size in SIZES:
        counts[f"no {size.column}"] = spines[size.column].isna()
    counts.insert(0, "shape corrected", spines["shape_corrected"])
    counts.insert(0, "type set by a person", spines["type_source"] == MANUAL)
    counts.insert(0, "excluded", spines["excluded"] != "")
    counts.insert(0, "reviewed", spines["reviewed"])
    counts.insert(0, "spines", 1)
    table = counts.groupby(spines["group"].replace("", "(no group)")).sum().T
    rows = table.rename_axis(index="count of", columns=None).reset_index(allow_duplicates=True)
    caption = "How many spines of each group were reviewed, excluded, flagged or given no value."
    return Section("Exclusions and flags", [Table("flags by group", caption, rows)])
