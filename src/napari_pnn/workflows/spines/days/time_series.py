"""The fate of each spine of a site. Links follow from the points, so they are never outdated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_pnn.spines.centrelines import Assignment
from napari_pnn.spines.tracking import Pair, expected_places, link, number_tracks
from napari_pnn.spines.turnover import Fate, Interval, Visibility
from napari_pnn.study.days import Absence, LinkCorrection
from napari_pnn.study.history import Edit
from napari_pnn.study.records import Image, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines.days.sites import Registered, SiteStacks
from napari_pnn.workflows.spines.layout import Layout


@dataclass(frozen=True)
class Day:
    layout: Layout
    stored: list[Point]
    points: list[Point]
    """Those that are linked. An excluded spine is too, or its partners would count as lost."""
    absent: set[int]
    """The ids of other days' spines that a person looked for here, and did not find."""

    @classmethod
    def of(cls, study: Study, image: Image) -> Self:
        image = study.image(image.id)
        stored = study.points(image)
        points = [point for point in stored if point.status == Status.ACCEPTED]
        absent = {absence.point_id for absence in study.records(Absence, image)}
        return cls(Layout.of(study, image), stored, points, absent)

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
        is_open = np.array([point.status == Status.PROPOSED for point in self.points], bool)
        return Visibility(
            is_counted=is_open | np.array([point.is_counted for point in self.points], bool),
            in_view=np.array([other.image.contains(tuple(place)) for place in there], bool),
            is_reviewed=~is_open
            & self._is_complete(self.assignment)
            & other._is_complete(other.layout.assign(there)),
        )

    def _is_complete(self, assignment: Assignment) -> np.ndarray:
        complete = [n for n, dendrite in enumerate(self.layout.dendrites) if dendrite.complete]
        return np.isin(assignment.dendrite, complete) | bool(self.image.complete)


@dataclass(frozen=True)
class Unlinked:
    """A spine of one day that has no partner on the day before or after."""

    point: Point
    row: int
    day: int
    other_day: int
    fate: Fate
    is_confirmed: bool

    @property
    def awaits_check(self) -> bool:
        return self.fate in (Fate.GAINED, Fate.LOST) and not self.is_confirmed


@dataclass(frozen=True)
class TimeSeries:
    registered: Registered
    days: list[Day]
    intervals: list[Interval]
    corrections: list[int]
    """How many of each interval's links a person made or broke."""

    @classmethod
    def of(cls, study: Study, registered: Registered, stacks: SiteStacks) -> Self:
        days = [Day.of(study, image) for image in registered.site.images]
        return cls.linking(days, study, registered, stacks)

    @classmethod
    def linking(
        cls, days: list[Day], study: Study, registered: Registered, stacks: SiteStacks
    ) -> Self:
        """The days may hold undecided proposals, to show their links. Those enter no rate."""
        spines = [stacks.spines(day.image, [p.position for p in day.points]) for day in days]
        intervals, corrections = [], []
        for n, warp in enumerate(registered.warps):
            earlier, later = days[n : n + 2]
            joined, parted = _corrections(study, earlier, later)
            moved = spines[n].moved(warp)
            links = link(moved, spines[n + 1], joined=joined, parted=parted)
            before = earlier.visibility(moved.places, later)
            after = later.visibility(warp.inverse()(later.places_um), earlier)
            intervals.append(Interval.of(links, before, after))
            corrections.append(len(joined) + len(parted))
        return cls(registered, days, intervals, corrections)

    def are_linked(self, earlier: Point, later: Point) -> bool:
        n = self.registered.site.day_of(earlier.image_id)
        before, after = self.days[n].points, self.days[n + 1].points
        pairs = ((before[row].id, after[partner].id) for row, partner in self.intervals[n].links)
        return (earlier.id, later.id) in pairs

    def unlinked(self) -> Iterator[Unlinked]:
        for n, interval in enumerate(self.intervals):
            for day, other, rows, fates in (
                (n, n + 1, interval.unlinked_earlier, interval.earlier),
                (n + 1, n, interval.unlinked_later, interval.later),
            ):
                for row in rows:
                    point = self.days[day].points[row]
                    is_confirmed = point.id in self.days[other].absent
                    yield Unlinked(point, row, day, other, fates[row], is_confirmed)

    def expected_um(self, day: int, other: int) -> np.ndarray:
        """Where each spine of a day should be on the day before or after."""
        links = self.intervals[min(day, other)].links
        moved = self.registered.carry(self.days[day].places_um, day, other)
        pairs = links if day < other else [(row, partner) for partner, row in links]
        return expected_places(moved, self.days[other].places_um, pairs)

    @cached_property
    def tracks(self) -> list[list[int]]:
        """For each day's points, a number that a spine keeps for as long as it is linked."""
        counts = [len(day.points) for day in self.days]
        return number_tracks(counts, [interval.links for interval in self.intervals])


def correct_link(study: Study, earlier: Point, later: Point, *, is_same: bool) -> None:
    """Link two days' points, or unlink them. Linking accepts both."""
    with study.history.edit("Link two spines" if is_same else "Unlink two spines") as edit:
        record_link(study, edit, earlier, later, is_same=is_same)


def record_link(study: Study, edit: Edit, earlier: Point, later: Point, *, is_same: bool) -> None:
    """It overrules what was said of either point before."""
    for old in study.records(LinkCorrection, study.image(later.image_id)):
        shared = (old.point_id == later.id) + (old.earlier_point_id == earlier.id)
        if shared == 2 or (shared and is_same and old.is_same):
            edit.delete(old)
    for point in (earlier, later):
        if is_same and point.status != Status.ACCEPTED:
            edit.update(point, **review.acceptance(point))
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
