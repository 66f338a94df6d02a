"""Reviewing a whole dendrite at once, on its straightened strip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.spines.centrelines import NO_DENDRITE
from napari_pnn.spines.straightening import DEPTH_UM, HALF_WIDTH_UM, MARGIN_UM, Straightening
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import OVER_SHAFT, Image, Point, Status, as_position
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.layout import Layout

_SAME_HEAD_UM = 0.4
_ROOM_FOR_A_HEAD_UM = 0.9


class Placed(NamedTuple):
    point: Point
    place: tuple[float, float]
    is_own: bool
    """False for a spine that shows in the strip, but is another dendrite's or none's."""


@dataclass(frozen=True)
class StraightDendrite:
    layout: Layout
    dendrite: Dendrite
    straightening: Straightening
    half_width_um: float
    threshold: float
    points: list[Placed]
    """In order along it."""
    deep: np.ndarray
    """The positions of its spines that lie above or below what a strip usually looks at."""

    @classmethod
    def of(
        cls, layout: Layout, dendrite: Dendrite, points: Sequence[Point], threshold: float
    ) -> Self:
        """The strip is as wide and as deep as it takes to show every spine of the dendrite."""
        number, voxel_um = layout.index(dendrite), layout.image.voxel_um
        centreline = layout.centrelines[number].points
        line = Straightening(centreline, voxel_um)
        positions = np.reshape([point.position for point in points], (-1, 3))
        places = line.to_strip(positions)
        apart_um = np.abs(line.to_stack(places) - positions) * voxel_um
        is_own = layout.assign_points(points).dendrite == number
        is_spine = np.array([not point.is_near_miss(threshold) for point in points], bool)
        half_width_um = max(
            HALF_WIDTH_UM,
            layout.reach_um + _ROOM_FOR_A_HEAD_UM,
            np.ceil(np.abs(places[is_own & is_spine, 1]).max(initial=0) * 5 + 1) / 5,
        )
        low, high = (-MARGIN_UM, -half_width_um), (line.length_um + MARGIN_UM, half_width_um)
        is_inside = ((places >= low) & (places <= high)).all(axis=1)
        is_inside &= (apart_um <= (DEPTH_UM + 0.5, 0.1, 0.1)).all(axis=1)
        rows = np.flatnonzero(is_inside | (is_own & is_spine))
        places = places.clip(low, high)
        placed = [
            Placed(points[row], (places[row, 0], places[row, 1]), bool(is_own[row]))
            for row in rows[np.argsort(places[rows, 0])]
        ]
        line = Straightening(centreline, voxel_um, half_width_um)
        deep = positions[is_own & is_spine & (apart_um[:, 0] > DEPTH_UM)]
        return cls(layout, dendrite, line, half_width_um, threshold, placed, deep)

    @property
    def key(self) -> tuple[object, ...]:
        """The same as long as its strip has the same pixels."""
        path = self.dendrite.path.tobytes()
        return self.layout.image.key, path, self.half_width_um, self.deep.tobytes()

    @property
    def undecided(self) -> list[Placed]:
        return [one for one in self.points if one.is_own and one.point.is_undecided(self.threshold)]

    def counts(self, placed: Placed) -> bool:
        """Whether it would be counted on this dendrite if that were accepted now."""
        point = placed.point
        return placed.is_own and (point.is_counted or point.is_undecided(self.threshold))


def toggle_spine(study: Study, shown: StraightDendrite, placed: Placed) -> None:
    """Reject a point that counts on the dendrite, and make any other count on it."""
    point = placed.point
    if shown.counts(placed):
        review.decide(study, [point], Status.REJECTED)
    elif point.excluded not in ("", OVER_SHAFT) and point.status != Status.REJECTED:
        raise InputError("This spine is excluded. Select it and press Include to count it again.")
    elif placed.is_own:
        review.decide(study, [point], Status.ACCEPTED)
    else:
        editing.move_spines(study, [point], shown.dendrite)


def head_at(shown: StraightDendrite, stack: np.ndarray, place: tuple[float, float]) -> np.ndarray:
    """The position of the head that is nearest the place, unless that has its point already."""
    line = shown.straightening
    position = line.head_near(stack, place)
    taken = np.reshape([one.place for one in shown.points if shown.counts(one)], (-1, 2))
    if (np.linalg.norm(taken - line.to_strip(position), axis=1) < _SAME_HEAD_UM).any():
        position[1:] = line.to_stack(np.array(place))[0, 1:]
    return position


def add_spine(
    study: Study, shown: StraightDendrite, stack: np.ndarray, place: tuple[float, float]
) -> Point:
    if not 0 <= place[0] <= shown.straightening.length_um:
        raise InputError("That is beyond the end of this dendrite. Extend it to count more spines.")
    layout, position = shown.layout, head_at(shown, stack, place)
    (point,) = review.revise(study, layout.image, add=[as_position(position.tolist())])
    if layout.assign_points([point]).dendrite[0] == NO_DENDRITE:  # a long one
        editing.move_spines(study, [point], shown.dendrite)
    return point


def move_spine(
    study: Study, shown: StraightDendrite, point: Point, place: tuple[float, float]
) -> None:
    """To exactly that place, on its own plane."""
    _, y, x = shown.straightening.to_stack(np.array(place))[0].tolist()
    review.revise(study, shown.layout.image, move={point: (point.z, y, x)})


def accept_dendrite(study: Study, shown: StraightDendrite) -> None:
    """Accept it with its undecided spines, provided that those are still the ones shown."""
    image = study.image(shown.layout.image.id)
    stored = Layout.of(study, image).spines_on(shown.dendrite, review.undecided(study, image))
    if {point.id for point in stored} != {one.point.id for one in shown.undecided}:
        raise InputError("Its proposed spines have just changed. Look again, then accept it.")
    editing.mark_dendrite_complete(study, shown.dendrite, Status.ACCEPTED)


def dendrites_to_review(study: Study, images: Sequence[Image]) -> dict[int, int]:
    """How many there are, by the id of each image that has any."""
    proposed, accepted = (
        study.count_by_image(Dendrite, status=status, complete=False)
        for status in (Status.PROPOSED, Status.ACCEPTED)
    )
    counts = proposed + accepted
    return {one.id: counts[one.id] for one in images if counts[one.id] and not one.complete}


def closing_remark(study: Study) -> str:
    """For when no dendrite awaits review. Images without any have been passed over."""
    reviewed = study.count_by_image(Dendrite, complete=True)
    if bare := sum(not (image.complete or reviewed[image.id]) for image in study.images()):
        return (
            f"Every dendrite is complete. There is none in {counted(bare, 'image')}: "
            "detect spines there, or trace one."
        )
    return "Every dendrite is complete."


def next_dendrite(
    study: Study,
    images: Sequence[Image],
    after: StraightDendrite,
    *,
    step: int = 1,
    skip_complete: bool = True,
) -> tuple[Layout, Dendrite] | None:
    """Looks once round the images, in the order given. A `step` of -1 goes backwards."""

    waiting = dendrites_to_review(study, images)

    def of(layout: Layout) -> list[tuple[Layout, Dendrite]]:
        return [(layout, one) for one in sorted(layout.dendrites, key=lambda d: step * d.number)]

    def others() -> Iterator[tuple[Layout, Dendrite]]:
        here, order = of(after.layout), images[::step]
        place = [dendrite.id for _, dendrite in here].index(after.dendrite.id)
        start = [image.id for image in order].index(after.layout.image.id)
        yield from here[place + 1 :]
        for image in (*order[start + 1 :], *order[:start]):
            if image.id in waiting or not skip_complete:
                yield from of(Layout.of(study, image))
        yield from here[:place]

    wanted = (pair for pair in others() if not (skip_complete and pair[0].is_complete(pair[1])))
    return next(wanted, None)
