"""A pattern's colour, the same in the viewer, the docks and the report."""

_COLOURS = (
    *("#56B4E9", "#00C08B", "#E69F00", "#CC79A7", "#F0E442", "#0072B2", "#D55E00"),
    *("#8E6BD6", "#8C6D31", "#99DDCC", "#AA2255", "#668800"),
)


def pattern_colour(pattern: int | None) -> str:
    return "#BBBBBB" if pattern is None else _COLOURS[(pattern - 1) % len(_COLOURS)]
