"""What people decided about a spine from one day to the next."""

from dataclasses import dataclass

from napari_pnn.study.records import Record


@dataclass(frozen=True, kw_only=True)
class LinkCorrection(Record):
    """That a point of this image is, or is not, the spine of an earlier day's point."""

    table = "mends"

    image_id: int
    point_id: int
    earlier_point_id: int
    is_same: bool


@dataclass(frozen=True, kw_only=True)
class Absence(Record):
    """That a person looked in this image for a spine of the day before or after, and saw none."""

    table = "absences"

    image_id: int
    point_id: int
