"""Reviewing one dendrite on all its days, and checking each gain and loss.

A spine that was missed on one day passes for a loss and a gain. So each spine without a partner is
looked for again where it should be, and a person says whether it is there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.spines.centrelines import NO_DENDRITE, Centreline
from napari_pnn.spines.straightening import DEPTH_UM, Strip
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
from napari_pnn.workflows.spines.days.time_series import TimeSeries, Unlinked, record_link
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.strips import StraightDendrite

Place = tuple[float, float]
_SEARCH_UM = 1.0
_SAME_HEAD_UM = 0.5
_CLOSE_UP_DEPTH_UM = 1.5
_LEAST_SCORE = 0.05
_LEAST_PROMINENCE = 0.04  # of the shaft
_LEAST_SHARE_LEFT = 0.5  # of the spine's own prominence on the day that has it


@dataclass(frozen=True)
class Search:
    """The outcome of looking for a spine on a day on which it seems absent."""

    spine: Unlinked
    position: Position
    """What was found or else where the spine should be, on that other day."""
    place: Place
    """The same, in that day's strip."""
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
        series = TimeSeries.of(study, registered, stacks, with_undecided=True)
        own = registered.site.day_of(dendrite.image_id)
        source, threshold = series.days[own].layout, study.settings.threshold
        days, untraced = {}, []
        for n, day in enumerate(series.days):
            line = carried_line(registered, source, dendrite, n)
            if n == own:
                stored = source.dendrites[source.index(dendrite)]
                days[n] = StraightDendrite.of(source, stored, day.stored, threshold)
            elif same := same_dendrite(day.layout, line):
                days[n] = StraightDendrite.of(
                    _along(day.layout, same, line), same, day.stored, threshold
                )
            elif len(line):
                untraced.append(n)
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
        expected: dict[tuple[int, int], np.ndarray] = {}
        searches = []
        for spine in self.series.unlinked():
            days, place = (spine.day, spine.other_day), self.place_of(spine.day, spine.point)
            is_open = spine.fate not in (Fate.OUT_OF_VIEW, Fate.EXCLUDED)
            if place and is_open and spine.other_day in self.days:
                if days not in expected:
                    expected[days] = self.series.expected_um(*days)
                least = _LEAST_SHARE_LEFT * prominence(strips[spine.day], place)
                strip = strips[spine.other_day]
                searches.append(self._search(spine, expected[days][spine.row], strip, least))
        return sorted(searches, key=lambda one: one.place[0] + self.shifts_um[one.spine.other_day])

    def position_at(self, day: int, place: Place) -> Position:
        """Of the head that is nearest the place, unless that head has its point already."""
        shown = self.days[day]
        line, image = shown.straightening, shown.layout.image
        position = line.head_near(self.stacks.stack(image), place)
        if self._is_taken(day, position):
            position[1:] = line.to_stack(np.array(place))[0, 1:]
        return as_position(position.clip(0, (np.inf, image.height - 1, image.width - 1)).tolist())

    def _search(
        self, spine: Unlinked, expected_um: np.ndarray, strip: Strip, least: float
    ) -> Search:
        """The detector's near misses come first, and then the light itself."""
        day = self.series.days[spine.other_day]
        shown, voxel_um = self.days[spine.other_day], day.image.voxel_um

        def apart(point: Point) -> float:
            reach = (DEPTH_UM + voxel_um[0], _SEARCH_UM, _SEARCH_UM)
            return float(np.linalg.norm((point.position * voxel_um - expected_um) / reach))

        def place_of(position: Position | np.ndarray) -> Place:
            along, across = shown.straightening.to_strip(np.array(position))[0].tolist()
            return along, float(np.clip(across, -shown.half_width_um, shown.half_width_um))

        near_misses = [
            point
            for point in day.stored
            if point.is_near_miss(shown.threshold)
            and (point.score or 0) >= _LEAST_SCORE
            and apart(point) <= 1
            and not self._is_taken(spine.other_day, np.array(point.position))
        ]
        if point := min(near_misses, key=apart, default=None):
            return Search(spine, point.position, place_of(point.position), point, True)
        position = self.position_at(spine.other_day, place_of(expected_um / voxel_um))
        is_bright = prominence(strip, place_of(position)) >= max(least, _LEAST_PROMINENCE)
        is_found = is_bright and not self._is_taken(spine.other_day, np.array(position), _SEARCH_UM)
        return Search(spine, position, place_of(position), None, is_found)

    def _is_taken(self, day: int, position: np.ndarray, within_um: float = _SAME_HEAD_UM) -> bool:
        there = self.series.days[day]
        apart = np.abs(there.places_um - position * there.image.voxel_um)
        return bool(((np.hypot(*apart[:, 1:].T) < within_um) & (apart[:, 0] <= DEPTH_UM)).any())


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
        if is_beside and layout.assign_points([partner]).dendrite[0] == NO_DENDRITE:  # a long one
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
            is_there = np.hypot(*np.subtract(other.place, search.place)) <= _SAME_HEAD_UM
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
