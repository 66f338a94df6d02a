"""Corrections to the links between days."""

from dataclasses import dataclass

from napari_pnn.study.records import Record


@dataclass(frozen=True, kw_only=True)
class Mend(Record):
    """That a point of this image is, or is not, the spine of an earlier day's point."""

    table = "mends"

    image_id: int
    point_id: int
    earlier_point_id: int
    is_same: bool
