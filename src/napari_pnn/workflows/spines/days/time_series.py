"""The fate of each spine of a site. Links follow from the points, so they are never outdated."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from napari_pnn.spines.tracking import Pair, link, number_tracks
from napari_pnn.study.mends import Mend
from napari_pnn.study.records import Image, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.spines.days.sites import Registered
from napari_pnn.workflows.spines.layout import Layout


class Fate(StrEnum):
    STABLE = "stable"
    GAINED = "gained"
    LOST = "lost"
    OUT_OF_VIEW = "out of view"  # on the other day, so nobody can tell


@dataclass(frozen=True)
class Side:
    """One day's points, as seen from the day before or after."""

    fates: list[Fate]
    in_view: np.ndarray
    """Whether the other day's image holds the place."""
    counted: np.ndarray
    """Whether a person has marked the place complete on both days. Only then is a fate known."""


@dataclass(frozen=True)
class Interval:
    links: list[Pair]
    mended: int
    earlier: Side
    later: Side


@dataclass(frozen=True)
class Course:
    registered: Registered
    points: list[list[Point]]  # by day
    tracks: list[list[int]]
    intervals: list[Interval]

    @classmethod
    def of(cls, study: Study, registered: Registered) -> Self:
        days = [_Day.of(study, study.image(image.id)) for image in registered.site.images]
        intervals = []
        for earlier, later, warp in zip(days, days[1:], registered.warps, strict=False):
            joined, parted = _mends(study, earlier, later)
            forward, back = warp(earlier.places_um), warp.inverse()(later.places_um)
            links = link(forward, later.places_um, joined=joined, parted=parted)
            before = earlier.side(forward, later, {row for row, _ in links}, Fate.LOST)
            after = later.side(back, earlier, {row for _, row in links}, Fate.GAINED)
            for row, partner in links:
                after.counted[partner] = before.counted[row]
            intervals.append(Interval(links, len(joined) + len(parted), before, after))
        points = [day.points for day in days]
        tracks = number_tracks(list(map(len, points)), [each.links for each in intervals])
        return cls(registered, points, tracks, intervals)


def mend(study: Study, earlier: Point, later: Point, *, is_same: bool) -> None:
    """Link two days' points, or part them. It overrules what was said of either before."""
    with study.history.edit("Link two spines" if is_same else "Part two spines") as edit:
        for old in study.records(Mend, study.image(later.image_id)):
            shared = (old.point_id == later.id) + (old.earlier_point_id == earlier.id)
            if shared == 2 or (shared and is_same and old.is_same):
                edit.delete(old)
        pair = {"point_id": later.id, "earlier_point_id": earlier.id}
        edit.insert(Mend(image_id=later.image_id, is_same=is_same, **pair))


@dataclass(frozen=True)
class _Day:
    image: Image
    layout: Layout
    points: list[Point]
    places_um: np.ndarray

    @classmethod
    def of(cls, study: Study, image: Image) -> Self:
        points = [p for p in study.points(image) if p.status == Status.ACCEPTED and not p.excluded]
        places_um = np.reshape([point.position for point in points], (-1, 3)) * image.voxel_um
        return cls(image, Layout.of(study, image), points, places_um)

    def side(self, moved_um: np.ndarray, other: Self, linked: set[int], unlinked: Fate) -> Side:
        there = moved_um / other.image.voxel_um
        in_view = np.array([other.image.contains(tuple(place)) for place in there], bool)
        fates = [
            Fate.STABLE if row in linked else unlinked if seen else Fate.OUT_OF_VIEW
            for row, seen in enumerate(in_view)
        ]
        here = self.places_um / self.image.voxel_um
        is_complete = self.is_complete_at(here) & other.is_complete_at(there)
        return Side(fates, in_view, in_view & is_complete)

    def is_complete_at(self, positions: np.ndarray) -> np.ndarray:
        return self.layout.is_complete_at(positions) | bool(self.image.complete)


def _mends(study: Study, earlier: _Day, later: _Day) -> tuple[list[Pair], list[Pair]]:
    """The joined and the parted pairs, of the points that are still there."""
    before, after = ({p.id: row for row, p in enumerate(day.points)} for day in (earlier, later))
    pairs: dict[bool, list[Pair]] = {True: [], False: []}
    for each in study.records(Mend, later.image):
        if each.earlier_point_id in before and each.point_id in after:
            pairs[bool(each.is_same)].append((before[each.earlier_point_id], after[each.point_id]))
    return pairs[True], pairs[False]
