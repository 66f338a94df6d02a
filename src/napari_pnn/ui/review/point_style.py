"""How points look. Colours are Okabe and Ito's, and each state has its own shape as well."""

from typing import NamedTuple

from napari_pnn.study.records import Origin, Point, Status


class Look(NamedTuple):
    name: str
    colour: str
    symbol: str
    glyph: str


UNDECIDED = Look("undecided", "#E69F00", "diamond", "◇")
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
