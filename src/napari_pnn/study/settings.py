"""The choices that hold for a whole study, so that nobody tunes one image or one group."""

from dataclasses import dataclass
from typing import Any

from napari_pnn.pnn.crops import CROP_UM, WORKING_PIXEL_UM


@dataclass(frozen=True)
class Settings:
    # Which part of each file to use, by name or by number from 1.
    channel: str | None = None
    series: str | None = None
    time: str | None = None
    folders_are_stacks: bool = False

    # Whether the window shuffles the images and hides their names, animals and groups.
    counting_blind: bool = False
    blind_order: int = 0

    # Detection. The model is a folder in the study's `models`; both are set on first use.
    model: str | None = None
    threshold: float = 0.0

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
