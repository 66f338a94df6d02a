"""How points look on the image. Colours are Okabe and Ito's, which suit colour-blind eyes."""

from typing import NamedTuple

from napari_pnn.study.records import Kind, Origin, Point, Role, Status


class Look(NamedTuple):
    name: str
    colour: str
    symbol: str
    glyph: str


UNDECIDED = Look("undecided", "#E69F00", "disc", "○")
ACCEPTED = Look("accepted", "#56B4E9", "disc", "○")
IMPORTED = Look("imported", "#00C08B", "square", "□")
REJECTED = Look("rejected", "#CC79A7", "x", "✕")
LOOKS = (UNDECIDED, ACCEPTED, IMPORTED, REJECTED)


def look_of(point: Point) -> Look:
    if point.status == Status.PROPOSED:
        return UNDECIDED
    if point.status == Status.REJECTED:
        return REJECTED
    return IMPORTED if point.origin == Origin.IMPORTED else ACCEPTED


class Subject(NamedTuple):
    """What is marked, and the sizes in µm that keep marks off it."""

    noun: str
    radius_um: float
    """Nearly all of them end within this."""
    mark_um: float
    """The width of its circle: around a spine or a cell, and in the dark middle of a net."""
    view_um: float
    """How much is in view while one is judged."""


SPINE = Subject("spine", 1.1, 1.8, 24)
NET = Subject("net", 17, 4, 150)
CELL = Subject("cell", 16, 26, 150)


def subject_of(kind: Kind, role: Role = Role.PRIMARY) -> Subject:
    return SPINE if kind is Kind.SPINES else CELL if role == Role.CELL else NET
