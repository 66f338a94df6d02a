"""What every report ends with: what was done blind, the settings and the versions."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import pandas as pd

from napari_pnn.report.blocks import Paragraph, Section, Table
from napari_pnn.study.history import ActionKind
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import some_of

_PACKAGES = (
    *("napari-pnn", "numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-image"),
    *("opencv-python-headless", "torch", "matplotlib"),
)


def versions() -> dict[str, str]:
    return {**{name: version(name) for name in _PACKAGES}, "python": platform.python_version()}


def provenance_sections(study: Study, settings: Mapping[str, object]) -> list[Section]:
    """`settings` are those that the analysis used, by name."""
    used = pd.DataFrame({"setting": list(settings), "value": list(map(str, settings.values()))})
    software = pd.DataFrame(versions().items(), columns=["software", "version"])
    tables = [
        Table("settings", "The settings that were used.", used, is_folded=True),
        Table("versions", "The software that was used.", software, is_folded=True),
    ]
    return [_blinding(study), Section("Settings and versions", tables)]


def _blinding(study: Study) -> Section:
    log = pd.DataFrame(
        study.history.entries(), columns=["time", "author", "action", "kind", "blind", "image"]
    )
    log["blind"] = log["blind"].astype(bool)
    actions = log.groupby("action", sort=False)["blind"].agg(blind="sum", times="size")
    return Section(
        "What was done blind",
        [
            *_verdict(log),
            Table(
                "actions",
                "Every kind of action in the study's log, and how often it was done blind.",
                actions[["times", "blind"]].reset_index(),
                is_folded=True,
            ),
            Table("log", "The whole log, with times in UTC.", log, is_folded=True),
        ],
    )


def _verdict(log: pd.DataFrame) -> Iterator[Paragraph]:
    """On people's decisions only: the machine knows nothing of groups, whatever is on screen."""
    decisions = log[log["kind"] == ActionKind.DECISION]
    blind, edits = int(decisions["blind"].sum()), len(decisions)
    # A rule that was set before anything had been counted cannot have been fitted to the groups.
    has_counts = log["image"].notna() | (log["kind"] == ActionKind.IMPORT)
    has_counts = (has_counts & (log["kind"] != ActionKind.SETUP)).cummax()
    rules = log.loc[has_counts & (log["kind"] == ActionKind.RULE) & ~log["blind"], "action"]
    if not edits:
        yield Paragraph("No image was edited by hand.")
    elif blind == edits and rules.empty:
        yield Paragraph(f"All edits by hand ({edits:,}) were made blind to file, animal and group.")
    else:
        yield Paragraph(
            f"Of {edits:,} edits by hand, {blind:,} were made blind to file, animal and group, "
            f"and {edits - blind:,} unblinded.",
            is_warning=blind < edits,
        )
    if not rules.empty:
        yield Paragraph(
            "After counting had begun, study-wide settings were changed unblinded: "
            f"{some_of(list(rules.unique()))}.",
            is_warning=True,
        )
    if (log["kind"] == ActionKind.IMPORT).any():
        yield Paragraph("Whether imported labels were made blind is not known.")
