"""The report on spines."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from napari_pnn.report import comparison
from napari_pnn.report.blocks import Block, Paragraph, Section, Table
from napari_pnn.report.page import write_report
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.provenance import provenance_sections
from napari_pnn.workflows.spines.tables import SOURCES, SpineTables, averaged

MEASURES = {"spines_per_um": "Spines per µm", "head_diameter_um": "Head diameter (µm)"}
_ABOUT = {
    "reviewed": "Density on the dendrites that a person marked complete, and the size of the "
    "spines that a person accepted.",
    "automatic": "What the model found, at one threshold for the whole study. No correction by a "
    "person enters these numbers.",
}
_METHODS = (
    "Dendrites were traced along the brightest path in three dimensions, and smoothed before their "
    "length was taken. Each spine was assigned to the nearest centreline within {reach:g} µm. An "
    "animal's density is all its spines over all its length. Head diameter is the width of a "
    "Gaussian fitted parallel to the shaft. The microscope's blur is only partly corrected for, so "
    "differences between small heads are understated. Heads that touch a neighbour, the "
    "shaft or the image's edge, or do not stand out of the noise, were left out of mean sizes. "
)
_ANIMAL_COLUMNS = {
    "group": "Group",
    "animal": "Animal",
    "dendrites": "Dendrites",
    "length_um": "Length (µm)",
    "reviewed_share": "Share reviewed",
    "reviewed_per_um": "Reviewed spines per µm",
    "automatic_per_um": "Automatic spines per µm",
    "reviewed_head_um": "Reviewed head (µm)",
    "automatic_head_um": "Automatic head (µm)",
}


def write_spine_report(
    study: Study, out: Path, tables: SpineTables, warnings: Sequence[str], by: str | None
) -> None:
    settings, own = study.settings, study.settings_for(DendriteSettings)
    used = {"model": settings.model, "threshold": settings.threshold, **asdict(own), "by": by}
    methods = _METHODS.format(reach=own.spine_reach_um) + comparison.METHODS
    sections = [
        Section("What is missing or unchecked", [Paragraph(w, is_warning=True) for w in warnings]),
        *(_comparison(tables, source, by, settings.seed) for source in SOURCES),
        _animals(tables, by),
        _by_group(tables.spines),
        Section("Methods", [Paragraph(methods)]),
        *provenance_sections(study, used),
    ]
    write_report(out, f"Spines in {study.folder.name}", sections)


def compared_items(tables: SpineTables, source: str) -> pd.DataFrame:
    """Animals' densities and spines' sizes together, so that one correction covers both."""
    density = f"{source}_per_um"
    animals = tables.animals.dropna(subset=density).rename(columns={density: "spines_per_um"})
    return pd.concat([animals, averaged(tables.counted(source))], ignore_index=True)


def _comparison(tables: SpineTables, source: str, by: str | None, seed: int) -> Section:
    title, items = f"Groups: {source} spines", compared_items(tables, source)
    measures = {name: label for name, label in MEASURES.items() if items[name].notna().any()}
    if not measures:
        return Section(title, [Paragraph(f"There are no {source} spines on dendrites yet.")])
    section = comparison.comparison_section(
        title, items, measures, name=source, noun="measurement", by=by, seed=seed
    )
    about = f"{_ABOUT[source]} Density is measured once an animal, and size once a spine."
    return Section(title, [Paragraph(about), *section.blocks])


def _animals(tables: SpineTables, by: str | None) -> Section:
    columns = ({by: by} if by else {}) | _ANIMAL_COLUMNS
    caption = "The animal means that are tested. The share reviewed is by length."
    shown = tables.animals[list(columns)].rename(columns=columns)
    return Section("Animals", [Table("animals", caption, tables.animals, shown)] * bool(len(shown)))


def _by_group(spines: pd.DataFrame) -> Section:
    """A flag or an exclusion that goes with the group could pass for a difference in size."""
    if spines.empty:
        return Section("", [])
    spines = spines.assign(group=spines["group"].replace("", "(no group)"))
    counts = spines["flags"].str.get_dummies("; ")
    counts.insert(0, "excluded", spines["excluded"] != "")
    counts.insert(0, "reviewed", spines["reviewed"])
    counts.insert(0, "spines", 1)
    table = counts.groupby(spines["group"]).sum().T.rename_axis(index="count of", columns=None)
    caption = "How many spines of each group were reviewed, excluded and flagged."
    blocks: list[Block] = [
        Table("flags by group", caption, table.reset_index(allow_duplicates=True))
    ]
    kept = spines[spines["reviewed"] & (spines["excluded"] == "") & spines["dendrite"].notna()]
    if (kept["type"] != "").any():
        types = kept.replace({"type": {"": "(none)"}}).value_counts(["group", "animal", "type"])
        rows = types.unstack(fill_value=0).reset_index(allow_duplicates=True)
        blocks.append(Table("types by animal", "Reviewed spines of each type.", rows))
    return Section("Review, exclusions, flags and types", blocks)
