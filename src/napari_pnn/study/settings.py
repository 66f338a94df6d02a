"""The choices that hold for a whole study, so that nobody tunes one image or one group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from napari_pnn.pnn.crops import CROP_UM, WORKING_PIXEL_UM
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Role


@dataclass(frozen=True)
class Rule:
    """What makes the automatic count of one role."""

    model: str | None
    threshold: float
    learned: Sequence[float] = ()
    """The weights by which the model's proposals are scored anew, if any."""
    over_shaft: bool = False

    @property
    def label(self) -> str | None:
        """What gave a score, as tables name it."""
        return f"{self.model}+learned-{digest(self.learned)[:6]}" if self.learned else self.model


def rule_settings(role: Role, **values: object) -> dict[str, object]:
    """Parts of a role's rule, named as `Settings` and `Edit.set` name them."""
    return {"cell_" * (role == Role.CELL) + name: value for name, value in values.items()}


@dataclass(frozen=True)
class Settings:
    # Which part of each file to use, by name or by number from 1.
    channel: str | None = None
    cell_channel: str | None = None
    series: str | None = None
    time: str | None = None
    folders_are_stacks: bool = False
    dark_on_light: bool | None = None  # None: as each image of dendrites shows when it joins
    levels: list[str] | None = None  # the column that each level of folders fills

    # Whether the window shuffles the images and hides their names, animals and groups.
    counting_blind: bool = False
    blind_order: int = 0

    # Detection. The model is a folder in the study's `models`; both are set on first use.
    model: str | None = None
    threshold: float = 0.0
    learned: list[float] | None = None
    cell_model: str | None = None
    cell_threshold: float = 0.0
    cell_learned: list[float] | None = None
    count_over_shaft: bool = False
    learn_while_reviewing: bool = True

    # Describing nets.
    bits: int | None = None  # None: as the files declare, or else from the study's brightest pixel
    working_pixel_um: float = WORKING_PIXEL_UM
    projection: str | None = None  # "max" or "mean" over z; None: the plane that was marked
    crop_um: float = CROP_UM
    peak: float = 2.0
    edge: float = 10.0
    neighbours: int = 5
    bins: int = 3
    reach_px: float = 30.0
    normalise: bool = True

    # Finding patterns.
    patterns: int = 3
    seed: int = 0
    vocabulary: dict[str, Any] | None = None  # patterns fitted to another cohort

    def rule(self, role: Role) -> Rule:
        if role == Role.CELL:
            return Rule(self.cell_model, self.cell_threshold, self.cell_learned or ())
        return Rule(self.model, self.threshold, self.learned or (), self.count_over_shaft)
