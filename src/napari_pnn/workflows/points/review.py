"""Correcting points. Each function is one step of undo, and is on disk when it returns."""

from collections.abc import Iterable, Mapping, Sequence

from napari_pnn.errors import InputError
from napari_pnn.study.history import ActionKind, Edit
from napari_pnn.study.records import Image, Origin, Point, Position, Status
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
            edit.update(point, z=float(z), y=float(y), x=float(x), status=Status.ACCEPTED)
        for point in delete:
            _decide(edit, point, Status.REJECTED)
        new = [Point.at(image, at, origin=Origin.MANUAL, status=Status.ACCEPTED) for at in add]
        # A click on a proposal, even one below the threshold, takes its place.
        near = {
            p for _, y, x in add for p in study.points_near(image, y, x, _NEAR_UM / image.pixel_um)
        }
        proposals = [point for point in near if point.status == Status.PROPOSED]
        for proposal in pair_up(study.kind, image, new, proposals).values():
            edit.delete(proposal)
        return [edit.insert(point) for point in new]


def decide(study: Study, points: Sequence[Point], status: Status) -> None:
    with study.history.edit(f"{_VERBS[status]} {counted(len(points), 'point')}") as edit:
        for point in points:
            _decide(edit, point, status)


def undecided(study: Study, image: Image) -> list[Point]:
    threshold = study.settings.threshold
    return [point for point in study.points(image) if point.is_undecided(threshold)]


def awaiting_review(study: Study) -> int:
    """How many proposals are undecided in the whole study."""
    return sum(tally.undecided for tally in study.tallies().values())


def mark_complete(study: Study, image: Image, rest: Status | None = None) -> None:
    """Declare that the accepted points are all there are. `rest` settles what is undecided."""
    with study.history.edit("Mark the image complete") as edit:
        for point in undecided(study, image):
            if rest is None:
                raise InputError(f"{image.name}: accept or reject its undecided points first")
            _decide(edit, point, rest)
        edit.update(image, complete=True)


def mark_incomplete(study: Study, image: Image) -> None:
    with study.history.edit("Mark the image incomplete") as edit:
        edit.update(image, complete=False)


def check_score(score: float) -> None:
    if not 0 <= score <= 1:
        raise InputError(f"The score threshold must lie between 0 and 1, not {score:g}.")


def set_threshold(study: Study, threshold: float) -> None:
    check_score(threshold)
    with study.history.edit(f"Set the score threshold to {threshold:.2f}", ActionKind.RULE) as edit:
        edit.set(threshold=threshold)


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
    else:
        edit.update(point, status=status)
