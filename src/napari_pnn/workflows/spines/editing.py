"""Tracing, steering and completing dendrites. Each function is one step of undo."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.spines import tracing
from napari_pnn.spines.centrelines import Centreline, distances_along
from napari_pnn.study.dendrites import Dendrite, Leg
from napari_pnn.study.history import Edit
from napari_pnn.study.records import Image, Origin, Position, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_image, load_stack, read_pixels
from napari_pnn.workflows.common.outcome import naming
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.layout import (
    SHORTEST_UM,
    Layout,
    ready_to_measure,
    require_z_step,
)

Waypoints = Sequence[Position] | np.ndarray
_LONGEST_LEG_UM = 20.0


def trace_file(
    file: str | Path, waypoints: Waypoints, *, options: ReadOptions | None = None
) -> tuple[np.ndarray, float]:
    """The centreline through the waypoints, both as z, y, x in pixels, and its length in µm."""
    image = inspect_image(Path(file), str(file), options or ReadOptions())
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
        with study.history.edit("Steer a dendrite") as edit:
            edit.update(replacing, legs=legs, status=Status.ACCEPTED, complete=False)
    return next(one for one in study.records(Dendrite, image) if one.id == replacing.id)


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
    last = max((dendrite.number for dendrite in study.records(Dendrite, image)), default=0)
    status = Status.PROPOSED if origin is Origin.MODEL else Status.ACCEPTED
    return [
        edit.insert(Dendrite(image_id=image.id, number=n, legs=legs, origin=origin, status=status))
        for n, legs in enumerate(each_ones_legs, start=last + 1)
    ]


def as_legs(path: np.ndarray, image: Image) -> list[Leg]:
    """A whole path with waypoints along it, so that steering one part leaves the rest alone."""
    along = distances_along(path[:, 1:] * image.pixel_um)
    marks = np.linspace(0, along[-1], int(along[-1] // _LONGEST_LEG_UM) + 2)[1:-1]
    cuts = np.unique([0, *np.searchsorted(along, marks), len(path) - 1])
    return [_stored(path[start : end + 1]) for start, end in pairwise(cuts)]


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
