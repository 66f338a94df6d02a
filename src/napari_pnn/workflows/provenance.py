"""What every report ends with: what was done blind, the settings and the versions."""

import platform
from collections.abc import Mapping
from importlib.metadata import version

import pandas as pd

from napari_pnn.report.blocks import Paragraph, Section, Table
from napari_pnn.study.store import Study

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
        study.history.entries(), columns=["time", "author", "action", "blind", "image"]
    )
    log["blind"] = log["blind"].astype(bool)
    on_images = log[log["image"].notna()]
    blind, edits = int(on_images["blind"].sum()), len(on_images)
    if not edits:
        text = "No single image was edited."
    elif blind == edits:
        text = f"All edits to single images ({edits:,}) were made blind to file, animal and group."
    else:
        text = (
            f"Of {edits:,} edits to single images, {blind:,} were made blind to file, animal and "
            f"group, and {edits - blind:,} with them in view."
        )
    actions = log.groupby("action", sort=False)["blind"].agg(blind="sum", times="size")
    return Section(
        "What was done blind",
        [
            Paragraph(text, is_warning=blind < edits),
            Table(
                "actions",
                "Every kind of action in the study's log, and how often it was done blind.",
                actions[["times", "blind"]].reset_index(),
                is_folded=True,
            ),
            Table("log", "The whole log, with times in UTC.", log, is_folded=True),
        ],
    )
