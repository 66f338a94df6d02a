"""What a study holds, as frozen records. Each is one row of the table that it names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar, Self

import numpy as np

from napari_pnn.calibration import plane_spacing

Position = tuple[float, float, float]
"""z, y, x in 0-based pixel centres."""


def as_position(row: Sequence[float]) -> Position:
    """From z, y, x, or from y, x in a single plane."""
    return row[0] if len(row) == 3 else 0.0, row[-2], row[-1]


class Kind(StrEnum):
    NETS = "nets"  # one cropped net an image
    FIELDS = "fields"  # whole images in which nets are marked
    SPINES = "spines"


class Role(StrEnum):
    """What a point marks. Each role has its own channel, model, threshold and learned rule."""

    PRIMARY = "primary"  # a spine or a net, as the study's kind says
    CELL = "cell"


REGION = "region"
"""The role of a region's shapes. Those of one name in an image count as one region."""
SITE = "site"
OVER_SHAFT = "over the shaft"
"""Why a point is excluded while the study does not count spines that lie over the shaft."""


class Origin(StrEnum):
    MODEL = "model"
    IMPORTED = "imported"
    MANUAL = "manual"


class Status(StrEnum):
    PROPOSED = "proposed"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


@dataclass(frozen=True, kw_only=True)
class Record:
    table: ClassVar[str]
    json_columns: ClassVar[tuple[str, ...]] = ()

    id: int = 0  # given by the store

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        values = dict(row)
        for name in cls.json_columns:
            values[name] = {} if values[name] == "{}" else json.loads(values[name])  # for speed
        return cls(**values)

    @classmethod
    def to_columns(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: json.dumps(value) if name in cls.json_columns else value
            for name, value in values.items()
        }


@dataclass(frozen=True, kw_only=True)
class Image(Record):
    """One channel of one series of a file. An animal is known by its name within its group."""

    table = "images"
    json_columns = ("extras", "acquisition")

    name: str
    path: str  # from the study's image folder, with forward slashes
    series: int
    channel: int
    cell_channel: int | None = None
    time: int = 0
    planes_from: str = ""  # "time" or "channel", where the user says that those are planes
    fingerprint: str
    planes: int
    height: int
    width: int
    dtype: str
    bits: int
    pixel_um: float  # a pixel's width
    aspect: float = 1.0  # its height over its width
    z_um: float | None
    dark_on_light: bool = False  # as a Golgi stain; such pixels are inverted as they are read
    # How this channel was recorded, where the file says: "laser", "gain", "offset", "exposure_ms".
    acquisition: dict[str, float] = field(default_factory=dict)
    animal: str = ""
    group: str = ""
    extras: dict[str, str] = field(default_factory=dict)
    complete: bool = False
    removed: bool = False  # from the study, which then hides all records on it

    @property
    def pixel_identity(self) -> tuple[str | int, ...]:
        """The same for the same pixels, wherever the file lies."""
        identity = self.fingerprint, self.series, self.channel, self.time
        return (*identity, self.planes_from) if self.planes_from else identity

    @property
    def key(self) -> tuple[object, ...]:
        """Its part in the key of whatever is derived from it: the pixels and their calibration."""
        key = *self.pixel_identity, self.pixel_um, self.aspect, self.z_um
        return (*key, "inverted") if self.dark_on_light else key

    @property
    def voxel_um(self) -> np.ndarray:
        """z, y, x. Where the z step is unknown, a typical one says which planes are near."""
        z_um = plane_spacing(self.pixel_um, self.z_um)
        return np.array([z_um, self.pixel_um * self.aspect, self.pixel_um])

    @property
    def roles(self) -> tuple[Role, ...]:
        return (Role.PRIMARY,) if self.cell_channel is None else tuple(Role)

    @property
    def site(self) -> tuple[str, str, str] | None:
        """Images that share this show the same dendrites: group, animal and the `site` column."""
        name = self.column(SITE)
        return (self.group, self.animal, name) if name else None

    def column(self, name: str) -> str:
        """One of the lab's own, whatever the case of its heading."""
        return next((text for key, text in self.extras.items() if key.casefold() == name), "")

    def stained(self, role: Role) -> Self:
        """This image in the channel that shows the role's points."""
        if role == Role.CELL and self.cell_channel is not None:
            return replace(self, channel=self.cell_channel)
        return self

    def plane_at(self, z: float) -> int:
        return min(max(round(z), 0), self.planes - 1)

    def contains(self, position: Position) -> bool:
        sizes = (self.planes, self.height, self.width)
        return all(-0.5 <= at < size - 0.5 for at, size in zip(position, sizes, strict=True))


@dataclass(frozen=True, kw_only=True)
class Point(Record):
    """A spine, net or cell. It remembers where it first was, and is not proposed there again."""

    table = "points"
    json_columns = ("extras",)

    image_id: int
    z: float
    y: float
    x: float
    first_z: float
    first_y: float
    first_x: float
    origin: str
    status: str
    score: float | None = None
    model: str | None = None
    role: Role = Role.PRIMARY
    features: str = field(default="", repr=False)  # the network's, as `rescoring.pack` gives them
    over_shaft: bool = False  # the image cannot tell this spine from its shaft
    unreviewed: bool = False  # it was accepted with all others, and nobody looked at it
    plane_inferred: bool = False  # it was imported without one
    tag: str = ""  # a spine's type, or a net's PV+, say
    excluded: str = ""  # the reason, if it is left out of analyses
    extras: dict[str, str] = field(default_factory=dict, hash=False)  # an import's other columns

    @classmethod
    def at(cls, image: Image, position: Position, **details: Any) -> Self:
        z, y, x = map(float, position)
        return cls(image_id=image.id, z=z, y=y, x=x, first_z=z, first_y=y, first_x=x, **details)

    @property
    def position(self) -> Position:
        return self.z, self.y, self.x

    @property
    def first_position(self) -> Position:
        return self.first_z, self.first_y, self.first_x

    @property
    def is_counted(self) -> bool:
        """Whether it enters reviewed counts: a person accepted it, and did not exclude it."""
        return self.status == Status.ACCEPTED and not self.excluded

    def is_undecided(self, threshold: float) -> bool:
        """Whether this is a proposal that the study's rule counts, and so awaits review."""
        passes = self.score is None or self.score >= threshold
        return self.status == Status.PROPOSED and passes and not self.excluded

    def is_near_miss(self, threshold: float) -> bool:
        """Whether this is a proposal that the study's rule does not count."""
        return self.status == Status.PROPOSED and not self.is_undecided(threshold)


@dataclass(frozen=True, kw_only=True)
class Shape(Record):
    """A polygon that holds for all planes. Its `role` says what for."""

    table = "shapes"
    json_columns = ("outline",)

    image_id: int
    role: str
    outline: list[list[float]]  # y, x in pixels
    name: str = ""
    point_id: int | None = None  # where it belongs to one point


@dataclass(frozen=True, kw_only=True)
class ImportedLabel(Record):
    """A label as it came, whatever becomes of its point."""

    table = "imported_labels"

    image_id: int
    point_id: int
    source: str
    row: int
    z: float
    y: float
    x: float


@dataclass(frozen=True, kw_only=True)
class Detection(Record):
    """All that the model found in an image, before review: the source of automatic counts."""

    table = "detections"
    json_columns = ("found", "over_shaft")

    image_id: int
    model: str
    pixel_um: float
    z_um: float | None
    role: Role = Role.PRIMARY
    key: str = ""  # of all its inputs; format 1 had none, and no features
    found: list[list[float]]  # z, y, x, and the network's own score
    over_shaft: list[int] = field(default_factory=list)  # rows of `found`
    features: str = field(default="", repr=False)  # of all rows, as `rescoring.pack` gives them


@dataclass(frozen=True, kw_only=True)
class NetCensus(Record):
    """The one row of a view: text that differs whenever the images or the analysed nets do."""

    table = "net_census"

    images: str | None
    nets: str | None
