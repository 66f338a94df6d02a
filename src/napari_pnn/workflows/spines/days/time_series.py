"""The fate of each spine of a site. Links follow from the points, so they are never outdated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_pnn.spines.centrelines import Assignment
from napari_pnn.spines.tracking import Pair, link, number_tracks
from napari_pnn.spines.turnover import Interval, Visibility
from napari_pnn.study.days import LinkCorrection
from napari_pnn.study.records import Image, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.spines.days.sites import Registered
from napari_pnn.workflows.spines.layout import Layout


@dataclass(frozen=True)
class Day:
    layout: Layout
    points: list[Point]
    """The accepted ones. An excluded spine is linked too, or its partners would count as lost."""

    @classmethod
    def of(cls, study: Study, image: Image) -> Self:
        accepted = [point for point in study.points(image) if point.status == Status.ACCEPTED]
        return cls(Layout.of(study, image), accepted)

    @property
    def image(self) -> Image:
        return self.layout.image

    @cached_property
    def places_um(self) -> np.ndarray:
        return np.reshape([point.position for point in self.points], (-1, 3)) * self.image.voxel_um

    @cached_property
    def assignment(self) -> Assignment:
        return self.layout.assign_points(self.points)

    def visibility(self, moved_um: np.ndarray, other: Self) -> Visibility:
        """`moved_um` is where this day's points lie in the other day's image."""
        there = moved_um / other.image.voxel_um
        return Visibility(
            is_counted=np.array([point.is_counted for point in self.points], bool),
            in_view=np.array([other.image.contains(tuple(place)) for place in there], bool),
            is_reviewed=self._is_complete(self.assignment)
            & other._is_complete(other.layout.assign(there)),
        )

    def _is_complete(self, assignment: Assignment) -> np.ndarray:
        complete = [n for n, dendrite in enumerate(self.layout.dendrites) if dendrite.complete]
        return np.isin(assignment.dendrite, complete) | bool(self.image.complete)


@dataclass(frozen=True)
class TimeSeries:
    registered: Registered
    days: list[Day]
    intervals: list[Interval]
    corrections: list[int]
    """How many of each interval's links a person made or broke."""

    @classmethod
    def of(cls, study: Study, registered: Registered) -> Self:
        days = [Day.of(study, study.image(image.id)) for image in registered.site.images]
        intervals, corrections = [], []
        for earlier, later, warp in zip(days, days[1:], registered.warps, strict=False):
            joined, parted = _corrections(study, earlier, later)
            forward, back = warp(earlier.places_um), warp.inverse()(later.places_um)
            links = link(forward, later.places_um, joined=joined, parted=parted)
            sides = earlier.visibility(forward, later), later.visibility(back, earlier)
            intervals.append(Interval.of(links, *sides))
            corrections.append(len(joined) + len(parted))
        return cls(registered, days, intervals, corrections)

    @cached_property
    def tracks(self) -> list[list[int]]:
        """For each day's points, a number that a spine keeps for as long as it is linked."""
        counts = [len(day.points) for day in self.days]
        return number_tracks(counts, [interval.links for interval in self.intervals])


def correct_link(study: Study, earlier: Point, later: Point, *, is_same: bool) -> None:
    """Link two days' points, or unlink them. It overrules what was said of either before."""
    with study.history.edit("Link two spines" if is_same else "Unlink two spines") as edit:
        for old in study.records(LinkCorrection, study.image(later.image_id)):
            shared = (old.point_id == later.id) + (old.earlier_point_id == earlier.id)
            if shared == 2 or (shared and is_same and old.is_same):
                edit.delete(old)
        pair = {"point_id": later.id, "earlier_point_id": earlier.id}
        edit.insert(LinkCorrection(image_id=later.image_id, is_same=is_same, **pair))


def _corrections(study: Study, earlier: Day, later: Day) -> tuple[list[Pair], list[Pair]]:
    """The joined and the parted pairs, of the points that are still there."""
    before, after = ({p.id: row for row, p in enumerate(day.points)} for day in (earlier, later))
    pairs: dict[bool, list[Pair]] = {True: [], False: []}
    for each in study.records(LinkCorrection, later.image):
        if each.earlier_point_id in before and each.point_id in after:
            pairs[bool(each.is_same)].append((before[each.earlier_point_id], after[each.point_id]))
    return pairs[True], pairs[False]
