"""Tags on points, such as a net's PV+ or a spine's type, and exclusion with a reason.

Tagging or excluding a proposal accepts it, so that detecting again cannot sweep the work away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_pnn.errors import InputError
from napari_pnn.study.records import Kind, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points.review import acceptance

_NET_TAGS = ("PV+", "PV−")
_SPINE_TAGS = ("thin", "stubby", "mushroom", "filopodium")


@dataclass(frozen=True)
class TagSettings:
    tags: list[str] | None = None  # None: the usual ones for the kind of study


def tag_choices(study: Study) -> list[str]:
    usual = _SPINE_TAGS if study.kind is Kind.SPINES else _NET_TAGS
    return study.settings_for(TagSettings).tags or list(usual)


def set_tag_choices(study: Study, tags: Sequence[str]) -> None:
    """The lab's own list. Points keep the tags that they have."""
    change_settings(study, tags=list(dict.fromkeys(filter(None, map(str.strip, tags)))) or None)


def next_tag(study: Study, points: Sequence[Point]) -> str:
    """The tag after the one that the points share, and after the last comes none."""
    cycle, present = ["", *tag_choices(study)], {point.tag for point in points}
    shared = present.pop() if len(present) == 1 and present <= set(cycle) else ""
    return cycle[(cycle.index(shared) + 1) % len(cycle)]


def tag_points(study: Study, points: Sequence[Point], tag: str) -> None:
    """An empty tag takes theirs away."""
    number = counted(len(points), "point")
    _note(study, points, f"Tag {number} {tag}" if tag else f"Untag {number}", tag=tag)


def exclude_points(study: Study, points: Sequence[Point], reason: str) -> None:
    """Leave points out of every analysis. They stay in the study, with the reason."""
    if not (reason := " ".join(reason.split())):
        raise InputError("Nothing was excluded, as that needs a reason.")
    _note(study, points, f"Exclude {counted(len(points), 'point')}: {reason}", excluded=reason)


def include_points(study: Study, points: Sequence[Point]) -> None:
    _note(study, points, f"Include {counted(len(points), 'point')} again", excluded="")


def _note(study: Study, points: Sequence[Point], action: str, **values: str) -> None:
    with study.history.edit(action) as edit:
        for point in points:
            accepts = point.status == Status.PROPOSED or values.get("excluded") == ""
            accepts &= point.status != Status.REJECTED
            edit.update(point, **values, **(acceptance(point) if accepts else {}))
