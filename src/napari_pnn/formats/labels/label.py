"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from napari_pnn.errors import MissingChoiceError

Units = Literal["px", "um"]
ZUnits = Literal["plane", "um"]


@dataclass(frozen=True)
class Choices:
    """The user's answers. Each applies only where a file leaves it open."""

    units: Units | None = None
    z_units: ZUnits | None = None
    first_plane: int | None = None
    axes: str | None = None  # of columns without names, such as "zyx"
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
    plane_inferred: bool = False
    tag: str = ""
    excluded: str = ""
    extras: dict[str, str] = field(default_factory=dict)
    sheet: str = ""


@dataclass(frozen=True)
class LabelFile:
    """`bad_rows` are those that hold no point. `notes` say what else the user should know."""

    path: Path
    labels: list[Label]
    bad_rows: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def ask_first_plane(path: Path, what: str) -> MissingChoiceError:
    message = f"{path}: does not say whether {what} counts from 0 or, as in Fiji, from 1"
    return MissingChoiceError(message, "first_plane", ("0", "1"))
