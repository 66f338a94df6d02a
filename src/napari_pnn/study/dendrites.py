"""A study's dendrites, and the settings by which their spines are measured."""

from dataclasses import dataclass, field

import numpy as np

from napari_pnn.study.records import Record

Leg = list[list[float]]
"""The path from one waypoint to the next, as z, y, x in pixels."""


@dataclass(frozen=True, kw_only=True)
class Dendrite(Record):
    """An unbranched stretch. Like a point, it is proposed until a person edits or completes it."""

    table = "dendrites"
    json_columns = ("legs", "labels")

    image_id: int
    number: int  # within its image; unlike the id, it gives nothing away while counting blind
    legs: list[Leg]
    origin: str
    status: str
    complete: bool = False  # every spine on it has an accepted point
    labels: dict[str, str] = field(default_factory=dict)  # by column, as an image's `extras`
    key: str = ""  # of all that a proposal was made from

    @property
    def waypoints(self) -> np.ndarray:
        return np.array([self.legs[0][0], *(leg[-1] for leg in self.legs)])

    @property
    def path(self) -> np.ndarray:
        return np.array([self.legs[0][0], *(node for leg in self.legs for node in leg[1:])])


@dataclass(frozen=True, kw_only=True)
class Attachment(Record):
    """That a spine belongs to this dendrite, whichever is nearest."""

    table = "attachments"

    image_id: int
    point_id: int
    dendrite_id: int


@dataclass(frozen=True, kw_only=True)
class Soma(Record):
    """The centre of a cell body, in pixels."""

    table = "somata"

    image_id: int
    z: float
    y: float
    x: float


@dataclass(frozen=True)
class DendriteSettings:
    spine_reach_um: float = 3.5  # from the centreline; points farther off are not counted
    resolution_um: float = 0.0  # the focus's FWHM in the plane; 0: judged from each image's shafts
