"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from napari_pnn.errors import MissingChoiceError

Units = Literal["px", "um"]
ZUnits = Literal["plane", "um"]
FLAGS = ("plane_inferred", "over_shaft", "unreviewed")
PLAIN_CLASSES = ("spine", "net")
"""Any other class that a program gives a point is its tag."""


@dataclass(frozen=True)
class Choices:
    """The user's answers. Each applies only where a file leaves it open."""

    units: Units | None = None
    z_units: ZUnits | None = None
    first_plane: int | None = None
    axes: str | None = None  # of columns without names, such as "zyx"
    only: str | None = None  # of several time points or numbered images: one of them, or "all"
    # Columns z, y, x in that order are an array's indices, unless the user is there to be asked.
    trusts_zyx: bool = True


@dataclass(slots=True)
class Label:
    """A point as its file has it. `row` is its line, or its number among the file's points.

    A `z` in planes counts from 0. So does a "flat" one, which is ImageJ's index into all channels,
    planes and time points. A "fraction" is one of the image's height or width.
    """

    row: int
    image: str | None
    z: float | None
    y: float
    x: float
    units: Literal[Units, "fraction"] = "px"
    z_units: Literal[ZUnits, "flat"] = "plane"
    score: float | None = None
    status: str | None = None
    from_corner: bool = False  # 0 is the first pixel's corner, and not its centre
    time: int | None = None
    tag: str = ""
    excluded: str = ""
    extras: dict[str, str] = field(default_factory=dict)
    sheet: str = ""
    from_stage: bool = False  # as in Imaris: z too is from the corner, which need not lie at 0
    may_be_centroid: bool = False  # and so `from_corner`, unless its file has only whole pixels
    from_fijis_origin: bool = False  # which Image > Properties can move away from the corner
    outline: np.ndarray | None = None  # y, x in pixel centres, where the point is an area's centre
    flags: tuple[str, ...] = ()  # which of the `FLAGS` are true


@dataclass(frozen=True)
class LabelFile:
    """`bad_rows` are those that hold no point. `notes` say what else the user should know."""

    path: Path
    labels: list[Label]
    bad_rows: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    image: str | None = None  # that the whole file is for, even if it has no labels
    can_hold_regions: bool = False  # its outlines are regions, unless they are small


def as_tag(name: str) -> str:
    return "" if name in PLAIN_CLASSES else name


def centre_of(row: int, outline: np.ndarray) -> Label:
    """The label of an area, from its corners as y, x in pixel centres."""
    import shapely

    centre = shapely.make_valid(shapely.Polygon(outline)).centroid
    return Label(row, None, None, centre.x, centre.y, outline=outline)


def ask_first_plane(path: Path, what: str) -> MissingChoiceError:
    message = f"{path}: does not say whether {what} counts from 0 or, as in Fiji, from 1"
    return MissingChoiceError(message, "first_plane", ("0", "1"))
