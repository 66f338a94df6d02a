"""Tracing, cutting, labelling and completing dendrites. Each function is one step of undo."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from napari_pnn.errors import InputError
from napari_pnn.spines import tracing
from napari_pnn.spines.centrelines import Centreline, distances_along, is_near
from napari_pnn.study.dendrites import Attachment, Dendrite, Leg, Soma
from napari_pnn.study.history import Edit
from napari_pnn.study.records import Image, Origin, Point, Position, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.cohort.contrast import with_contrast
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_image, load_stack, read_pixels
from napari_pnn.workflows.common.columns import extra_columns
from napari_pnn.workflows.common.outcome import counted, naming
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.layout import (
    SHORTEST_UM,
    WEIGHTS_OF_A_CLICK,
    Layout,
    ready_to_measure,
    require_z_step,
)

Waypoints = Sequence[Position] | np.ndarray
COMPARTMENT = "compartment"
"""The column that a dendrite's label goes to, unless another is named."""
COMPARTMENTS = ("apical", "basal", "oblique", "tuft")
_LONGEST_LEG_UM = 20.0
_TOUCHING_UM = 0.4
_LONGEST_SPINE_UM = 10.0
_SOMA_RADIUS_UM = 6.0


def trace_file(
    file: str | Path, waypoints: Waypoints, *, options: ReadOptions | None = None
) -> tuple[np.ndarray, float]:
    """The centreline through the waypoints, both as z, y, x in pixels, and its length in µm."""
    options = options or ReadOptions()
    image = inspect_image(Path(file), str(file), options)
    image = with_contrast(Path(file), image, options.dark_on_light)
    require_z_step([image])
    try:
        legs = _legs(read_pixels(Path(file), image), image, waypoints, [])
    except InputError as error:
        raise InputError(naming(file, error)) from error
    path = np.vstack([legs[0][:1], *(leg[1:] for leg in legs)])
    return path, Centreline(path * image.voxel_um).length_um


def trace_dendrite(
    study: Study,
    image: Image,
    waypoints: Waypoints,
    *,
    replacing: Dendrite | None = None,
    stack: np.ndarray | None = None,
) -> Dendrite:
    """Trace a new dendrite through the waypoints, or give them to the one it is `replacing`.

    That one keeps its path between waypoints that stay. It is no longer complete, as it may have
    gained spines. `stack` saves reading the image again.
    """
    (image,) = ready_to_measure(study, [image], None)
    stack = load_stack(study, image) if stack is None else stack
    legs = _legs(stack, image, waypoints, replacing.legs if replacing else [])
    if replacing is None:
        with study.history.edit("Trace a dendrite") as edit:
            return add_dendrites(study, edit, image, [legs], Origin.MANUAL)[0]
    if legs != replacing.legs:
        with study.history.edit("Change a dendrite's waypoints") as edit:
            edit.update(replacing, legs=legs, status=Status.ACCEPTED, complete=False)
    return as_stored(study, replacing)[1]


def split_dendrite(study: Study, dendrite: Dendrite, at: Position) -> tuple[Dendrite, Dendrite]:
    """Cut it where it passes `at`. Both parts keep its labels, its spines and its completeness."""
    layout, dendrite = as_stored(study, dendrite)
    path = _Path(dendrite, layout.image)
    cut = path.place_of(at)
    if not SHORTEST_UM <= cut <= path.length_um - SHORTEST_UM:
        raise InputError(f"Split a dendrite at least {SHORTEST_UM:g} µm from its ends.")
    with study.history.edit("Split a dendrite") as edit:
        edit.update(dendrite, legs=path.legs(0, cut), status=Status.ACCEPTED)
        second = replace(
            dendrite,
            number=next_number(study, layout.image),
            legs=path.legs(cut, path.length_um),
            status=Status.ACCEPTED,
        )
        second = edit.insert(second)
        _keep_spines(study, edit, layout, [dendrite], [dendrite, second])
    return as_stored(study, dendrite)[1], second


def join_dendrites(
    study: Study, dendrite: Dendrite, other: Dendrite, *, stack: np.ndarray | None = None
) -> Dendrite:
    """Join their nearest ends, tracing the gap. The first one's number and labels hold.

    The whole is complete only if both were, and no gap had to be traced.
    """
    if dendrite.id == other.id or dendrite.image_id != other.image_id:
        raise InputError("Joining needs two different dendrites of one image.")
    (layout, dendrite), (_, other) = as_stored(study, dendrite), as_stored(study, other)
    image = layout.image

    def gap_um(one: np.ndarray, two: np.ndarray) -> float:
        return float(np.linalg.norm((one[-1] - two[0]) * image.voxel_um))

    ways = [(a, b) for a in (1, -1) for b in (1, -1)]
    way, other_way = min(ways, key=lambda w: gap_um(dendrite.path[:: w[0]], other.path[:: w[1]]))
    first, second = dendrite.path[::way], other.path[::other_way]
    # Where the two overlap, the whole would double back.
    shared = is_near(second * image.voxel_um, [first * image.voxel_um], _TOUCHING_UM)
    second = second[min(int(shared.argmin()), len(second) - 2) :]
    gap = np.empty((0, 3))
    if gap_um(first, second) > SHORTEST_UM:
        stack = load_stack(study, image) if stack is None else stack
        gap = tracing.trace(stack, image.voxel_um, np.array([first[-1], second[0]]))[1:-1]
    with study.history.edit("Join two dendrites") as edit:
        edit.delete(other)
        edit.update(
            dendrite,
            legs=as_legs(np.vstack([first, gap, second])[::way], image),
            status=Status.ACCEPTED,
            complete=bool(dendrite.complete and other.complete and not len(gap)),
            labels=other.labels | dendrite.labels,
        )
        _keep_spines(study, edit, layout, [dendrite, other], [dendrite])
    return as_stored(study, dendrite)[1]


def trim_dendrite(
    study: Study, dendrite: Dendrite, length_um: float, start: Position | None = None
) -> Dendrite:
    """Keep so many µm of it, from `start` towards its farther end, or from its first waypoint.

    What is cut off stays on record as rejected, and is not proposed again.
    """
    layout, dendrite = as_stored(study, dendrite)
    image, number = layout.image, layout.index(dendrite)
    require_z_step([image])
    path = _Path(dendrite, image)
    begin = 0.0 if start is None else path.place_of(start)
    limit = path.length_um if begin <= path.length_um / 2 else 0.0

    def length_to(end: float) -> float:
        nodes = np.vstack(path.legs(*sorted([begin, end]))) * image.voxel_um
        return Centreline(nodes, layout.centrelines[:number]).length_um

    if not SHORTEST_UM <= length_um <= (most := length_to(limit)):
        raise InputError(
            f"From there, dendrite {dendrite.number} can be trimmed to between {SHORTEST_UM:g} "
            f"and {most:.1f} µm, not {length_um:g}."
        )
    least = begin + np.sign(limit - begin) * SHORTEST_UM / 2
    low, high = sorted([begin, brentq(lambda e: length_to(e) - length_um, least, limit, xtol=1e-3)])
    with study.history.edit(f"Trim a dendrite to {length_um:g} µm") as edit:
        edit.update(dendrite, legs=path.legs(low, high), status=Status.ACCEPTED)
        for ends in ((0, low), (high, path.length_um)):
            if ends[1] - ends[0] >= SHORTEST_UM:
                rest = replace(dendrite, legs=path.legs(*ends), complete=False)
                edit.insert(replace(rest, status=Status.REJECTED))
        for point in layout.spines_on(dendrite, study.points(image)):
            if not low <= path.place_of(point.position) <= high:
                _detach(study, edit, image, point)
    return as_stored(study, dendrite)[1]


def move_spines(study: Study, points: Sequence[Point], dendrite: Dendrite) -> None:
    """Give spines to this dendrite, whichever is nearest. That accepts them, and the dendrite."""
    layout, dendrite = as_stored(study, dendrite)
    image, line = layout.image, layout.centrelines[layout.index(dendrite)].points
    for point in points:
        place = np.array([point.position]) * image.voxel_um
        if point.image_id != image.id or not is_near(place, [line], _LONGEST_SPINE_UM).item():
            raise InputError(
                f"A spine must lie within {_LONGEST_SPINE_UM:g} µm of dendrite {dendrite.number}."
            )
    action = f"Move {counted(len(points), 'spine')} to dendrite {dendrite.number}"
    with study.history.edit(action) as edit:
        edit.update(dendrite, status=Status.ACCEPTED)
        for point in points:
            edit.update(point, **review.acceptance(point))
            attach(study, edit, image, point, dendrite)


def label_dendrite(study: Study, dendrite: Dendrite, label: str, column: str = COMPARTMENT) -> None:
    """The label becomes a column of the tables. An empty one takes it away."""
    if not (column := column.strip()):
        raise InputError("A label needs the name of a column, such as compartment.")
    column = column_named(column, label_columns(study)) or column
    _, dendrite = as_stored(study, dendrite)
    labels = {
        name: text for name, text in (dendrite.labels | {column: label.strip()}).items() if text
    }
    with study.history.edit("Label a dendrite") as edit:
        edit.update(dendrite, labels=labels, status=Status.ACCEPTED)


def label_columns(study: Study) -> list[str]:
    """Those of the dendrites, and those of the images, which a label overrules."""
    labelled = (name for dendrite in study.records(Dendrite) for name in dendrite.labels)
    return list(dict.fromkeys([*labelled, *extra_columns(study.images())]))


def mark_soma(study: Study, image: Image, position: Position) -> None:
    """Mark the centre of a cell body or, where one is marked, take that mark away."""
    if not image.contains(position):
        raise InputError("A soma must lie inside the image.")
    z, y, x = map(float, position)
    marked = [
        soma
        for soma in study.records(Soma, image)
        if np.hypot(soma.y - y, soma.x - x) * image.pixel_um <= _SOMA_RADIUS_UM
    ]
    with study.history.edit("Remove a soma" if marked else "Mark a soma") as edit:
        for soma in marked:
            edit.delete(soma)
        if not marked:
            edit.insert(Soma(image_id=image.id, z=z, y=y, x=x))


def delete_dendrite(study: Study, dendrite: Dendrite) -> None:
    """One that was not traced by hand stays on record as rejected, and is not proposed again."""
    with study.history.edit("Delete a dendrite") as edit:
        if dendrite.origin == Origin.MANUAL:
            edit.delete(dendrite)
        else:
            edit.update(dendrite, status=Status.REJECTED, complete=False)


def mark_dendrite_complete(study: Study, dendrite: Dendrite, rest: Status | None = None) -> None:
    """Declare that its accepted points are all its spines. `rest` settles what is undecided."""
    image = study.image(dendrite.image_id)
    with study.history.edit("Mark a dendrite complete") as edit:
        for point in Layout.of(study, image).spines_on(dendrite, review.undecided(study, image)):
            if rest is None:
                raise InputError(f"Dendrite {dendrite.number} still has undecided points.")
            edit.update(point, status=rest)
        edit.update(dendrite, status=Status.ACCEPTED, complete=True)


def mark_dendrite_incomplete(study: Study, dendrite: Dendrite) -> None:
    with study.history.edit("Mark a dendrite incomplete") as edit:
        edit.update(dendrite, complete=False)


def add_dendrites(
    study: Study, edit: Edit, image: Image, each_ones_legs: Iterable[list[Leg]], origin: Origin
) -> list[Dendrite]:
    status = Status.PROPOSED if origin is Origin.MODEL else Status.ACCEPTED
    return [
        edit.insert(Dendrite(image_id=image.id, number=n, legs=legs, origin=origin, status=status))
        for n, legs in enumerate(each_ones_legs, start=next_number(study, image))
    ]


def as_legs(path: np.ndarray, image: Image) -> list[Leg]:
    """A whole path with waypoints along it, so that changing one part leaves the rest alone."""
    along = distances_along(path[:, 1:] * image.pixel_um)
    marks = np.linspace(0, along[-1], int(along[-1] // _LONGEST_LEG_UM) + 2)[1:-1]
    cuts = np.unique([0, *np.searchsorted(along, marks), len(path) - 1])
    return [_stored(path[start : end + 1]) for start, end in pairwise(cuts)]


class _Path:
    """A dendrite's nodes, by how far along it they lie in the plane."""

    def __init__(self, dendrite: Dendrite, image: Image) -> None:
        self._image, self._nodes = image, dendrite.path
        self._along = distances_along(self._nodes[:, 1:] * image.voxel_um[1:])
        self.length_um = float(self._along[-1])

    def place_of(self, position: Position) -> float:
        along = np.append(np.arange(0, self.length_um, 0.05), self.length_um)
        apart = (self._at(along) - position) * self._image.voxel_um * WEIGHTS_OF_A_CLICK
        return float(along[np.linalg.norm(apart, axis=1).argmin()])

    def legs(self, start: float, end: float) -> list[Leg]:
        inner = self._nodes[(self._along > start) & (self._along < end)]
        first, last = self._at(np.array([start, end]))
        return as_legs(np.vstack([first, inner, last]), self._image)

    def _at(self, along: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(along, self._along, axis) for axis in self._nodes.T])


def as_stored(study: Study, dendrite: Dendrite) -> tuple[Layout, Dendrite]:
    layout = Layout.of(study, study.image(dendrite.image_id))
    return layout, layout.stored(dendrite)


def next_number(study: Study, image: Image) -> int:
    return max((dendrite.number for dendrite in study.records(Dendrite, image)), default=0) + 1


def _keep_spines(
    study: Study, edit: Edit, before: Layout, old: Sequence[Dendrite], new: Sequence[Dendrite]
) -> None:
    """Splitting and joining lose no spine, be it given by hand or just at the cut."""
    image = before.image
    decided = [point for point in study.points(image) if point.status == Status.ACCEPTED]
    after = Layout.of(study, image)
    parts = [after.index(dendrite) for dendrite in new]
    for dendrite in old:
        spines = before.spines_on(dendrite, decided)
        for point, now in zip(spines, after.assign_points(spines).dendrite, strict=True):
            if now not in parts or point.id in before.attachments:
                nearest = after.nearest(point.position, parts)
                attach(study, edit, image, point, after.dendrites[nearest])


def attach(study: Study, edit: Edit, image: Image, point: Point, dendrite: Dendrite) -> None:
    """Give the point to this dendrite, as part of a larger edit."""
    _detach(study, edit, image, point)
    edit.insert(Attachment(image_id=image.id, point_id=point.id, dendrite_id=dendrite.id))


def _detach(study: Study, edit: Edit, image: Image, point: Point) -> None:
    for attachment in study.records(Attachment, image):
        if attachment.point_id == point.id:
            edit.delete(attachment)


def _legs(stack: np.ndarray, image: Image, waypoints: Waypoints, earlier: list[Leg]) -> list[Leg]:
    places = np.array(waypoints, float).reshape(-1, 3)
    last = np.array([image.planes, image.height, image.width]) - 1
    for z, y, x in places:
        if not image.contains((z, y, x)):
            raise InputError(
                f"z, y, x = {z:g}, {y:g}, {x:g} lies outside the image, which runs from 0, 0, 0 "
                f"to {', '.join(map(str, last))}."
            )
    if distances_along(places * image.voxel_um)[-1] < SHORTEST_UM:
        raise InputError(f"A dendrite needs two points that are at least {SHORTEST_UM:g} µm apart.")
    known = {(*leg[0], *leg[-1]): leg for leg in earlier}
    return [
        known.get((*start, *end))
        or [
            start,
            *_stored(tracing.trace(stack, image.voxel_um, np.array([start, end])))[1:-1],
            end,
        ]
        for start, end in pairwise(_stored(np.clip(places, 0, last)))
    ]


def _stored(path: np.ndarray) -> Leg:
    return path.round(3).tolist()
