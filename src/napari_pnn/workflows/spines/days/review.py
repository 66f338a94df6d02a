"""Reviewing one dendrite on all its days, and checking each gain and loss.

A spine that was missed on one day passes for a loss and a gain. So each spine without a partner is
looked for again where it should be, and a person says whether it is there.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.spines.centrelines import Centreline
from napari_pnn.spines.straightening import Strip
from napari_pnn.spines.tracking import prominence
from napari_pnn.spines.turnover import Fate
from napari_pnn.study.days import Absence
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Origin, Point, Position, Status, as_position
from napari_pnn.study.store import Study
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.days.carrying import carried_line, same_dendrite
from napari_pnn.workflows.spines.days.sites import Registered, SiteStacks
from napari_pnn.workflows.spines.days.time_series import Day, TimeSeries, Unlinked, record_link
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.strips import StraightDendrite, head_at

Place = tuple[float, float]
_SEARCH_UM = 1.0
_SAME_HEAD_UM = 0.5
_CLOSE_UP_DEPTH_UM = 1.5
_LEAST_SHARE_OF_THRESHOLD = 0.2
_LEAST_PROMINENCE = 0.12  # of the shaft
_LEAST_SHARE_LEFT = 0.5  # of the spine's own prominence on the day that has it


@dataclass(frozen=True)
class Search:
    """The outcome of looking for a spine on a day on which it seems absent."""

    spine: Unlinked
    place: Place
    """In that day's strip: of the detector's near miss, or else where the spine should be."""
    near_miss: Point | None = None
    is_found: bool = False


@dataclass(frozen=True)
class DendriteOverDays:
    series: TimeSeries
    stacks: SiteStacks
    days: dict[int, StraightDendrite]
    """By day, for those on which it is traced. All run the same way."""
    shifts_um: dict[int, float]
    """What to add to a place along each day's strip to align it with the others."""
    untraced: list[int]
    """The days that show it, but on which it is not traced."""

    @classmethod
    def of(
        cls, study: Study, registered: Registered, stacks: SiteStacks, dendrite: Dendrite
    ) -> Self:
        every = [Day.of(study, image) for image in registered.site.images]
        own = registered.site.day_of(dendrite.image_id)
        source, threshold = every[own].layout, study.settings.threshold
        days, untraced, dendrite = {}, [], source.stored(dendrite)
        for n, day in enumerate(every):
            line = carried_line(registered, source, dendrite, n)
            if n == own:
                days[n] = StraightDendrite.of(source, dendrite, day.stored, threshold)
            elif same := same_dendrite(day.layout, line):
                days[n] = StraightDendrite.of(
                    _along(day.layout, same, line), same, day.stored, threshold
                )
            elif len(line):
                untraced.append(n)
        for n, shown in days.items():
            undecided = [one.point for one in shown.undecided]
            every[n] = replace(every[n], points=[*every[n].points, *undecided])
        series = TimeSeries.linking(every, study, registered, stacks)
        shifts = {n: _shift(registered, days, own, n) for n in days}
        return cls(series, stacks, days, shifts, untraced)

    @property
    def is_accepted(self) -> bool:
        return all(d.layout.is_complete(d.dendrite) and not d.undecided for d in self.days.values())

    def project(self, day: int) -> Strip:
        shown = self.days[day]
        return shown.straightening.project(self.stacks.stack(shown.layout.image), shown.deep)

    def close_up(self, day: int, position: Position, half_um: float) -> np.ndarray:
        """A projection of the planes next to a position, turned as the strip is."""
        line, image = self.days[day].straightening, self.days[day].layout.image
        planes, block = line.block_around(self.stacks.stack(image), np.array(position), half_um)
        apart_um = np.abs(planes - position[0]) * image.voxel_um[0]
        return block[apart_um <= apart_um.min() + _CLOSE_UP_DEPTH_UM].max(axis=0)

    def place_of(self, day: int, point: Point) -> Place | None:
        """In that day's strip, if the point is one of this dendrite's."""
        points = self.days[day].points if day in self.days else []
        return next((one.place for one in points if one.is_own and one.point.id == point.id), None)

    def searches(self, strips: Mapping[int, Strip]) -> list[Search]:
        """For each of its spines that lacks a partner, in order along the dendrite."""
        spines = [
            spine
            for spine in self.series.unlinked()
            if spine.fate not in (Fate.OUT_OF_VIEW, Fate.EXCLUDED)
            and spine.other_day in self.days
            and self.place_of(spine.day, spine.point)
        ]
        together = groupby(spines, lambda spine: (spine.day, spine.other_day))
        found = [one for days, some in together for one in self._search(list(some), *days, strips)]
        return sorted(found, key=lambda one: one.place[0] + self.shifts_um[one.spine.other_day])

    def offer(self, search: Search) -> Position:
        """Where the spine would be added."""
        if search.near_miss:
            return search.near_miss.position
        return self.position_at(search.spine.other_day, search.place)

    def position_at(self, day: int, place: Place) -> Position:
        """Of the head that is nearest the place, unless that head has its point already."""
        there = self.days[day]
        position = head_at(there, self.stacks.stack(there.layout.image), place)
        last = np.array([np.inf, there.layout.image.height, there.layout.image.width]) - 1
        return as_position(np.clip(position, 0, last).tolist())

    def _search(
        self, spines: Sequence[Unlinked], day: int, other_day: int, strips: Mapping[int, Strip]
    ) -> Iterator[Search]:
        """The detector's near misses come first, and then the light itself."""
        there = self.days[other_day]
        expected_um = self.series.expected_um(day, other_day)[[spine.row for spine in spines]]
        places = there.straightening.to_strip(expected_um / there.layout.image.voxel_um)
        places[:, 1] = places[:, 1].clip(-there.half_width_um, there.half_width_um)
        taken = [one.place for one in there.points if there.counts(one)]
        near_misses = [
            one
            for one in there.points
            if one.point.status == Status.PROPOSED
            and (one.point.score or 0) >= _LEAST_SHARE_OF_THRESHOLD * there.threshold
            and not _is_near(one.place, taken, _SAME_HEAD_UM)
        ]
        for spine, (along, across) in zip(spines, places.tolist(), strict=True):
            place = along, across
            best = min(near_misses, key=lambda one: math.dist(one.place, place), default=None)
            if best and math.dist(best.place, place) <= _SEARCH_UM:
                yield Search(spine, best.place, best.point, True)
            else:
                own = prominence(strips[day], self.place_of(day, spine.point) or place)
                least = max(_LEAST_SHARE_LEFT * own, _LEAST_PROMINENCE)
                is_bright = prominence(strips[other_day], place) >= least
                yield Search(
                    spine, place, None, is_bright and not _is_near(place, taken, _SEARCH_UM)
                )


def accept_days(
    study: Study, shown: DendriteOverDays, points: Sequence[Point], *, completes: bool = True
) -> None:
    """Accept these proposals. If no others are undecided, each day's dendrite is complete."""
    with study.history.edit("Accept a dendrite on all its days") as edit:
        for point in study.points_with_ids(point.id for point in points):
            if point.status == Status.PROPOSED:
                edit.update(point, **review.acceptance(point))
        days = shown.days.values()
        left = (
            d.layout.spines_on(d.dendrite, review.undecided(study, d.layout.image)) for d in days
        )
        if completes and not any(left):
            for day in days:
                edit.update(day.dendrite, status=Status.ACCEPTED, complete=True)


def add_partner(
    study: Study, shown: DendriteOverDays, spine: Point, day: int, at: Point | Position
) -> Point:
    """The spine is there on a neighbouring day too: at a near miss, or at a new position."""
    there = shown.days[day]
    layout, image = there.layout, there.layout.image
    with study.history.edit("Add a spine that another day shows") as edit:
        if isinstance(at, Point):
            partner = at
        elif image.contains(at):
            partner = edit.insert(Point.at(image, at, origin=Origin.MANUAL, status=Status.ACCEPTED))
        else:
            raise InputError("A point must lie inside the image.")
        along = there.straightening.to_strip(np.array(partner.position))[0, 0]
        is_beside = 0 <= along <= there.straightening.length_um
        if is_beside and not layout.spines_on(there.dendrite, [partner]):  # a long one, say
            editing.attach(study, edit, image, partner, there.dendrite)
        is_later = day > shown.series.registered.site.day_of(spine.image_id)
        record_link(
            study, edit, *((spine, partner) if is_later else (partner, spine)), is_same=True
        )
    return partner


def confirm_absence(
    study: Study, shown: DendriteOverDays, search: Search, searches: Sequence[Search]
) -> None:
    """The same answer holds for a spine of the day on the other side that was sought there too."""
    day = search.spine.other_day
    with study.history.edit("Confirm a gain or loss") as edit:
        for other in searches:
            spine = other.spine
            is_there = math.dist(other.place, search.place) <= _SAME_HEAD_UM
            is_same = other is search or (is_there and spine.day == 2 * day - search.spine.day)
            if is_same and spine.other_day == day and not spine.is_confirmed:
                edit.insert(
                    Absence(image_id=shown.days[day].layout.image.id, point_id=spine.point.id)
                )


def next_site(study: Study, images: Sequence[Image], after: Image, step: int) -> Image | None:
    """An image with dendrites of the next site, going by the order of `images`. -1 goes back."""
    stored = {image.id: image for image in study.images()}  # `images` may be blind stand-ins
    sites = list(dict.fromkeys(stored[image.id].site for image in images))
    for site in filter(None, sites[sites.index(stored[after.id].site) :: step][1:]):
        own = [image for image in images if stored[image.id].site == site]
        traced = (image for image in own if Layout.of(study, image).dendrites)
        return next(traced, own[0])
    return None


def _is_near(place: Place, others: Sequence[Place], within_um: float) -> bool:
    return any(math.dist(place, other) < within_um for other in others)


def _along(layout: Layout, dendrite: Dendrite, line_um: np.ndarray) -> Layout:
    """The layout with that dendrite running the way of the line, whichever end was traced first."""
    number = layout.index(dendrite)
    points = layout.centrelines[number].points
    first, last = (np.linalg.norm(points - end, axis=1).argmin() for end in line_um[[0, -1]])
    if first <= last:
        return layout
    lines = list(layout.centrelines)
    lines[number] = Centreline(dendrite.path[::-1] * layout.image.voxel_um, lines[:number])
    return replace(layout, centrelines=lines)


def _shift(
    registered: Registered, days: Mapping[int, StraightDendrite], own: int, day: int
) -> float:
    here, there = days[own].straightening, days[day].straightening
    along = np.linspace(0, here.length_um, 21)
    places_um = here.to_stack(np.column_stack([along, 0 * along])) * here.voxel_um
    moved = registered.carry(places_um, own, day) / there.voxel_um
    return float(np.median(along - there.to_strip(moved)[:, 0]))
