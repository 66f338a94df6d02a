"""What every report ends with: what was done blind, the settings and the versions."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import pandas as pd

from napari_pnn.report.blocks import Paragraph, Section, Table
from napari_pnn.study.store import Study
from napari_pnn.workflows.points.detection import DETECT
from napari_pnn.workflows.spines.proposing import PROPOSE_DENDRITES

_PACKAGES = (
    *("napari-pnn", "numpy", "scipy", "pandas", "numba", "scikit-learn", "scikit-image"),
    *("opencv-python-headless", "torch", "matplotlib"),
)
_MACHINE_ACTIONS = (DETECT, PROPOSE_DENDRITES)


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
    action = log["action"].astype(str).str.replace(r"^(Undo|Redo): ", "", regex=True)
    is_import = action.str.startswith("Import ")
    is_on_images = action.isin(action[log["image"].notna()]) | action.str.match("(Ex|In)clude ")
    by_hand = log[is_on_images & ~is_import & ~action.isin(_MACHINE_ACTIONS)]
    blind, edits = int(by_hand["blind"].sum()), len(by_hand)
    if not edits:
        yield Paragraph("No image was edited by hand.")
    elif blind == edits:
        yield Paragraph(f"All edits by hand ({edits:,}) were made blind to file, animal and group.")
    else:
        yield Paragraph(
            f"Of {edits:,} edits by hand, {blind:,} were made blind to file, animal and group, "
            f"and {edits - blind:,} with them in view.",
            is_warning=True,
        )
    if is_import.any():
        yield Paragraph("Whether what was imported had been marked blind is not known.")
