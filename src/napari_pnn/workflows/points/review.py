"""Correcting points. Each function is one step of undo, and is on disk when it returns."""

from collections.abc import Iterable, Mapping, Sequence

from napari_pnn.errors import InputError
from napari_pnn.study.history import ActionKind, Edit
from napari_pnn.study.records import OVER_SHAFT, Image, Kind, Origin, Point, Position, Role, Status
from napari_pnn.study.settings import rule_settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points.duplicates import pair_up

_NEAR_UM = 15.0  # more than any two points of one spine or net are apart
_VERBS = {Status.ACCEPTED: "Accept", Status.REJECTED: "Reject"}


def revise(
    study: Study,
    image: Image,
    *,
    add: Sequence[Position] = (),
    move: Mapping[Point, Position] | None = None,
    delete: Sequence[Point] = (),
    role: Role = Role.PRIMARY,
) -> list[Point]:
    """Add, move and delete points by hand. Returns the new ones.

    Moving a point accepts it. Deleting a proposed or imported point rejects it, so that it
    stays on record and does not come back; only a point placed by hand is really removed.
    """
    move = move or {}
    if not all(map(image.contains, [*add, *move.values()])):
        raise InputError("A point must lie inside the image.")
    parts = {"Add": add, "Move": move, "Delete": delete}
    action = ", ".join(f"{verb} {counted(len(of), 'point')}" for verb, of in parts.items() if of)
    with study.history.edit(action) as edit:
        for point, (z, y, x) in move.items():
            edit.update(point, z=float(z), y=float(y), x=float(x), **acceptance(point))
        for point in delete:
            _decide(edit, point, Status.REJECTED)
        details = {"origin": Origin.MANUAL, "status": Status.ACCEPTED, "role": role}
        new = [Point.at(image, at, **details) for at in add]
        # A click on a proposal, even one below the threshold, takes its place.
        reach_px = _NEAR_UM / image.pixel_um
        near = {p for _, y, x in add for p in study.points_near(image, y, x, reach_px, role)}
        proposals = [point for point in near if point.status == Status.PROPOSED]
        for proposal in pair_up(study.kind, image, new, proposals).values():
            edit.delete(proposal)
        return [edit.insert(point) for point in new]


def decide(study: Study, points: Sequence[Point], status: Status) -> None:
    with study.history.edit(f"{_VERBS[status]} {counted(len(points), 'point')}") as edit:
        for point in points:
            _decide(edit, point, status)


def acceptance(point: Point) -> dict[str, object]:
    """What changes when a person accepts a point.

    Whoever accepts one that was left out for lying over the shaft has told it from the shaft.
    """
    overruled = {"over_shaft": False} if point.excluded == OVER_SHAFT else {}
    return {"status": Status.ACCEPTED, "unreviewed": False, **overruled}


def accept_all_unreviewed(study: Study) -> int:
    """Accept every undecided proposal, on record as not looked at. Returns how many there were."""
    points = [point for role in Role for point in undecided(study, None, role)]
    action = f"Accept {counted(len(points), 'point')} without review"
    with study.history.edit(action, ActionKind.AUTOMATIC) as edit:
        for point in points:
            edit.update(point, status=Status.ACCEPTED, unreviewed=True)
    return len(points)


def undecided(study: Study, image: Image | None, role: Role = Role.PRIMARY) -> list[Point]:
    threshold = study.rule(role).threshold
    return [point for point in study.points(image, role) if point.is_undecided(threshold)]


def near_misses(study: Study, image: Image, role: Role = Role.PRIMARY) -> list[Point]:
    """The proposals that the study's rule does not count, the best first."""
    threshold = study.rule(role).threshold
    missed = (point for point in study.points(image, role) if point.is_near_miss(threshold))
    return sorted(missed, key=lambda point: -(point.score or 0))


def awaiting_review(study: Study) -> int:
    """How many proposals are undecided in the whole study."""
    return sum(tally.undecided for role in Role for tally in study.tallies(role=role).values())


def mark_complete(study: Study, image: Image, rest: Status | None = None) -> None:
    """Declare that the accepted points are all there are. `rest` settles what is undecided."""
    with study.history.edit("Mark the image complete") as edit:
        for point in (p for role in image.roles for p in undecided(study, image, role)):
            if rest is None:
                raise InputError(f"{image.name}: accept or reject its undecided points first")
            _decide(edit, point, rest)
        edit.update(image, complete=True)


def mark_incomplete(study: Study, image: Image) -> None:
    with study.history.edit("Mark the image incomplete") as edit:
        edit.update(image, complete=False)


def check_score(score: float) -> None:
    if not 0 <= score <= 1:
        raise InputError(f"The confidence threshold must lie between 0 and 1, not {score:g}.")


def lowest_threshold(kind: Kind) -> float:
    """A study keeps no proposal below it. In a whole section those would be most of all points."""
    return 0.1 if kind is Kind.FIELDS else 0.0


def set_threshold(study: Study, threshold: float, role: Role = Role.PRIMARY) -> None:
    check_score(threshold)
    if threshold < (lowest := lowest_threshold(study.kind)):
        raise InputError(f"The confidence threshold for nets and cells must be {lowest} or more.")
    action = f"Set the confidence threshold{' for cells' * (role == Role.CELL)} to {threshold:.2f}"
    with study.history.edit(action, ActionKind.RULE) as edit:
        edit.set(**rule_settings(role, threshold=threshold))


def count_over_shaft(study: Study, counts: bool) -> None:
    action = f"{'Count' if counts else 'Do not count'} spines over the shaft"
    with study.history.edit(action, ActionKind.RULE) as edit:
        edit.set(count_over_shaft=counts)


def nearest(image: Image, points: Iterable[Point], to: Position) -> Point:
    """The point to review next. Going always to the nearest one walks along a dendrite."""
    size = image.voxel_um.tolist()

    def distance(point: Point) -> float:
        return sum(((a - b) * um) ** 2 for a, b, um in zip(point.position, to, size, strict=True))

    return min(points, key=distance)


def _decide(edit: Edit, point: Point, status: Status) -> None:
    if status is Status.REJECTED and point.origin == Origin.MANUAL:
        # Most likely a slip of the hand, which must not teach the model anything.
        edit.delete(point)
    elif status is Status.REJECTED:
        edit.update(point, status=status, unreviewed=False)
    else:
        edit.update(point, **acceptance(point))
