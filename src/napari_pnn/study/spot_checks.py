"""What a study holds of its spot checks. The counts themselves are its ordinary points."""

from dataclasses import dataclass

from napari_pnn.study.records import Record


@dataclass(frozen=True, kw_only=True)
class FrozenCount(Record):
    """An image's proposals from before its spot checks.

    Whatever a model or a rule learns from the checks afterwards cannot reach the estimate.
    """

    table = "frozen_counts"
    json_columns = ("proposals",)

    image_id: int
    key: str  # of the image's pixels and calibration
    proposals: list[list[float]]  # z, y, x, and how much it counts, from 0 to 1


@dataclass(frozen=True, kw_only=True)
class SpotCheck(Record):
    """That a stretch of dendrite or a tile is complete."""

    table = "spot_checks"

    image_id: int
    unit: str  # its key
