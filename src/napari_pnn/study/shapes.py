"""What people decided about the shapes of spines."""

from dataclasses import dataclass, field

from napari_pnn.study.records import Record


@dataclass(frozen=True, kw_only=True)
class ShapeCorrection(Record):
    """Places are y, x. All is in pixels, so that it outlives a change of calibration."""

    table = "shape_corrections"
    json_columns = ("anchor", "base", "tip")

    image_id: int
    point_id: int
    anchor: list[float]  # where the point was; moved to another spine, it leaves this behind
    base: list[float] | None = None
    tip: list[float] | None = None
    head_diameter_px: float | None = None


@dataclass(frozen=True)
class ChannelSettings:
    # By channel, the mean brightness from which a spine is positive. Others are set automatically.
    positive_thresholds: dict[str, float] = field(default_factory=dict)
