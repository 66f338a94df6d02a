"""The current dendrite on all its days: correct it, accept it, and check each gain and loss."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QVBoxLayout

from napari_pnn.errors import InputError
from napari_pnn.spines.straightening import Strip
from napari_pnn.spines.turnover import Fate
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import Change
from napari_pnn.study.records import Image, Point, Position, Status
from napari_pnn.ui.review import painting
from napari_pnn.ui.review.close_up import Legend
from napari_pnn.ui.review.painting import Contrast, Outline
from napari_pnn.ui.review.reviewer import Reviewer, ReviewView
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.review.strip_view import Mark
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.spines.days_view import Link, Spot, StackedStrips
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.workflows.points.review import decide
from napari_pnn.workflows.spines import strips
from napari_pnn.workflows.spines.days import review
from napari_pnn.workflows.spines.days.carrying import carry_dendrite
from napari_pnn.workflows.spines.days.review import DendriteOverDays, Search
from napari_pnn.workflows.spines.days.sites import (
    Registered,
    Site,
    SiteStacks,
    register_site,
    site_with,
)
from napari_pnn.workflows.spines.days.time_series import correct_link
from napari_pnn.workflows.spines.layout import without_z_step
from napari_pnn.workflows.spines.strips import Placed

# More would make the spines too small to judge on a laptop, so it is shown in parts.
_MOST_DAYS, _LONGEST_PART_UM = 7, 100.0
_CLOSE_UP_UM = 3.0
_ANSWER_UM = 2.5  # a click this near to where a spine is sought says that it is there
_POINTER_RESTS_MS = 60
_NOTHING = "There is no dendrite with several days here."
_GAINED, _LOST = Outline("+ gained", "#00E0A0"), Outline("− lost", "#FF7AB8")
_FOUND = Outline("found again?", "#FFFFFF", Qt.PenStyle.DashLine)
_LEGEND = (painting.PROPOSED, painting.DOUBTFUL, painting.ACCEPTED, _GAINED, _LOST, _FOUND)


class _Part(NamedTuple):
    days: list[int]
    start_um: float
    end_um: float


class DaysReview(ReviewView):
    """Get it from `MainWindow.part`. It follows the `DendriteEditor`'s current dendrite."""

    changed = Signal()
    _arrived = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window.workspace.window, visible=False)
        self.site: Site | None = None
        self.shown: DendriteOverDays | None = None
        self.parts: list[_Part] = []
        self.part = 0
        self.searches: list[Search] = []
        self.question: Search | None = None
        """The gain or loss that the user is asked about."""
        self.close_ups: list[tuple[str, QImage]] = []
        self.strips, self._legend = StackedStrips(), Legend()
        self._workspace = main_window.workspace
        self._image_layer = main_window.image
        self._editor = main_window.part(DendriteEditor)
        self._reviewer = main_window.part(Reviewer)
        self._seeing = main_window.part(Seeing)
        self._stage = main_window.part(Stage)
        self._is_active = self._is_wanted = False
        self._site_key: object = None
        self._registered: Registered | None = None
        self._stacks: Future[SiteStacks] | None = None
        self._loads: dict[object, Future[Strip]] = {}
        self._pixels: dict[int, Strip] = {}
        self._dendrite_id = 0
        self._image_id: int | None = None
        self._seen_parts: set[int] = set()
        self._skipped: list[tuple[int, int]] = []
        self._pointed: tuple[Spot | None, int | None] = None, None
        self._look_at: Position | None = None
        self._worker = ThreadPoolExecutor(1)
        self._rest = QTimer(self, singleShot=True, timeout=self._show_close_ups)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._legend)
        column.addWidget(self.strips, stretch=1)
        self.strips.clicked.connect(self._add)
        self.strips.mark_clicked.connect(self._toggle)
        self.strips.pointed.connect(self._on_pointer)
        self.strips.dragged.connect(self._drop)
        self._arrived.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        for signal in (self._workspace.changed, self._workspace.points_changed):
            signal.connect(self._follow)  # after the editor, which was connected first
        self._seeing.changed.connect(self._draw)
        self._image_layer.replaced.connect(self._on_image_layer)

    @property
    def is_shown(self) -> bool:
        return self._stage.content is self

    @property
    def open_questions(self) -> list[Search]:
        return [search for search in self.searches if search.spine.awaits_check]

    def day_name(self, day: int) -> str:
        """While blind, only its place in the series: a schedule could give a group away."""
        assert self.site is not None
        return (
            f"Visit {day + 1}"
            if self._workspace.is_counting_blind
            else f"Day {self.site.days[day]:g}"
        )

    def set_active(self, is_active: bool) -> None:
        self._is_active = self._is_wanted = is_active
        if self._registered is None:
            self._site_key = None  # so that what failed or was cancelled is tried again
        self._follow()

    def leave(self) -> None:
        """The stack opens on the day and at the place that is pointed at, or asked about."""
        spot, question, shown = self._pointed[0], self.question, self.shown
        target = (question.spine.other_day, shown.offer(question)) if shown and question else None
        if shown and spot:
            target = self._day_of(spot), shown.position_at(self._day_of(spot), spot.place)
        self._is_wanted = False
        self._follow()
        if shown and target:
            there = shown.days[target[0]]
            self._go_to(there.layout.image, there.dendrite)
            self._look_at = target[1]
            self._on_image_layer()

    def undecided(self) -> list[Point]:
        if self.shown is None:
            return []
        days, start, end = self.parts[self.part]
        return [
            one.point
            for day in days
            for one in self.shown.days[day].undecided
            if start <= one.place[0] + self.shown.shifts_um[day] <= end
        ]

    def accept_and_go_on(self) -> None:
        """Whatever is next: carry the dendrite, accept what is shown, or go to the next one."""
        if (shown := self.shown) is None or self._workspace.jobs.is_busy:
            return
        if not self._seeing.shows_marks:  # "as shown" must include them
            self._seeing.show_marks(True)
        elif shown.untraced:
            study, dendrite = self._workspace.study, self._editor.current
            self._workspace.run("Copying the dendrite", carry_dendrite, study, dendrite)
        elif not shown.is_accepted:
            self._seen_parts.add(self.part)
            unseen = [n for n in range(len(self.parts)) if n not in self._seen_parts]
            with self._workspace.editing() as study:
                review.accept_days(study, shown, self.undecided(), completes=not unseen)
                self.part = unseen[0] if unseen else (self.part + 1) % len(self.parts)
        elif self.question:
            self._workspace.tell("Answer the question first, or skip to the next dendrite.")
        else:
            self.step(1)

    def answer_present(self) -> None:
        if self.question:
            self._add_partner(self.question)

    def answer_false(self) -> None:
        """The mark that raised the question is no spine."""
        if question := self.question:
            with self._workspace.editing(only_points=True) as study:
                decide(study, [question.spine.point], Status.REJECTED)

    def answer_absent(self) -> None:
        if (question := self.question) and (shown := self.shown):
            with self._workspace.editing() as study:
                review.confirm_absence(study, shown, question, self.searches)

    def skip_question(self) -> None:
        if question := self.question:
            self._skipped = [key for key in self._skipped if key != _key(question)]
            self._skipped.append(_key(question))
            self._ask()
            self._draw()

    def step(self, by: int) -> None:
        """To the next part, dendrite or site, or to the previous one, deciding nothing."""
        workspace, layout, current = self._workspace, self._editor.layout, self._editor.current
        if not (workspace.study and workspace.image and layout):
            return
        workspace.tell("")
        ahead = [d for d in layout.dendrites if current and by * (d.number - current.number) > 0]
        if self.shown and not self.question and 0 <= self.part + by < len(self.parts):
            self.part += by
            self._draw()
        elif ahead:
            self._go_to(layout.image, min(ahead, key=lambda one: by * one.number))
        elif image := review.next_site(workspace.study, workspace.images, workspace.image, by):
            workspace.show(image.id)
        else:
            workspace.tell("There is no further dendrite.")

    def return_to(self, changes: Sequence[Change]) -> None:
        self._seen_parts, self._skipped = set(), []
        self._follow()

    def _go_to(self, image: Image, dendrite: Dendrite) -> None:
        if self._workspace.image is None or self._workspace.image.id != image.id:
            self._workspace.show(image.id)
        self._editor.choose(dendrite)
        self._follow()

    def _on_image_layer(self) -> None:
        if self._look_at and self._image_layer.layer is not None:
            position, self._look_at = self._look_at, None
            self._reviewer.zoom_in()
            self._reviewer.look_at(position)

    def _follow(self) -> None:
        if self._is_active:
            try:
                self.strips.message = self._gather()
            except InputError as error:
                self.strips.message = "The days cannot be shown."
                self._workspace.complain(error)
        else:
            self.site, self.strips.message = None, _NOTHING
            self._loads, self._pixels = {}, {}
            self._site_key = self._registered = self._stacks = None
        if self.strips.message:
            self.shown, self.question, self.searches, self._pointed = None, None, [], (None, None)
        if self._is_wanted and self.site and self._editor.current:
            self._stage.show(self)
        else:
            self._stage.remove(self)
        self._draw()

    def _gather(self) -> str:
        """Bring all that is shown up to date, or say what it is waiting for."""
        study, image = self._workspace.study, self._workspace.image
        if self.shown and image and image.id != self._image_id:  # Another day keeps the dendrite.
            for day in self.shown.days.values():
                if day.layout.image.id == image.id:
                    self._editor.choose(day.dendrite)
        dendrite, self._image_id, self.site = (
            self._editor.current,
            image.id if image else None,
            None,
        )
        self.site = site = site_with(study, image.id) if study and image else None
        if not (study and site and dendrite):
            return _NOTHING
        if without_z_step(site.images):
            return "The z step of these stacks is unknown."
        if (key := (study.folder, [(i.id, i.key) for i in site.images])) != self._site_key:
            self._site_key, self._registered, self._loads = key, None, {}
            threshold = study.settings.threshold
            points = [
                [p.position for p in study.points(one) if not p.is_near_miss(threshold)]
                for one in site.images
            ]
            self._stacks = self._start(_read, SiteStacks.of(study, site), site, points)
            then = partial(self._on_registered, key)
            self._workspace.run_latest("Registering days", register_site, study, site, then=then)
        if self._registered is None or self._stacks is None or not self._stacks.done():
            return "The days appear here once they are registered to each other."
        shown = DendriteOverDays.of(study, self._registered, self._stacks.result(), dendrite)
        keys = {day: (dendrite.id, day, one.key) for day, one in shown.days.items()}
        self._loads = {
            key: self._loads.get(key) or self._start(shown.project, day)
            for day, key in keys.items()
        }
        if not all(load.done() for load in self._loads.values()):
            return "Straightening the dendrite…"
        self._pixels = {day: self._loads[key].result() for day, key in keys.items()}
        self.shown, self.searches = shown, shown.searches(self._pixels)
        parts = _parts(shown, self._pixels)
        if dendrite.id != self._dendrite_id or len(parts) != len(self.parts):
            self._dendrite_id, self.part, self._seen_parts = dendrite.id, 0, set()
            self._editor.choose(dendrite)  # or it would move on once this one is complete
        self.parts = parts
        self._ask()
        return ""

    def _start(self, work: Callable[..., Any], *arguments: object) -> Future[Any]:
        future = self._worker.submit(work, *arguments)
        future.add_done_callback(lambda _: self._arrived.emit())
        return future

    def _on_registered(self, key: object, registered: Registered) -> None:
        if key == self._site_key:
            self._registered = registered
            self._follow()

    def _ask(self) -> None:
        """In order along the dendrite. Those that were skipped come round last."""
        assert self.shown is not None
        turns = {key: turn for turn, key in enumerate(self._skipped, start=1)}
        is_due = self.shown.is_accepted and not self.shown.untraced
        questions = self.open_questions if is_due else []
        self.question = min(questions, key=lambda one: turns.get(_key(one), 0), default=None)
        if question := self.question:
            days = {question.spine.day, question.spine.other_day}
            along = question.place[0] + self.shown.shifts_um[question.spine.other_day]
            holding = [n for n, part in enumerate(self.parts) if days <= set(part.days)]
            self.part = min(holding, key=lambda n: abs(sum(self.parts[n][1:]) / 2 - along))

    def _draw(self) -> None:
        shown = self.shown
        days, start, end = self.parts[self.part] if shown else _Part([], 0, 1)
        self.strips.shows_marks = self._seeing.shows_marks
        used = set()
        for day, view in zip(days, self.strips.set_rows(len(days)), strict=True):
            strip = self._pixels[day]
            view.caption, view.shows_marks = self.day_name(day), self._seeing.shows_marks
            view.show_strip(strip, self._contrast(day).levels(strip.pixels))
            view.show_marks(list(self._marks(day)))
            used |= {mark.outline for mark in view.marks}
        self._legend.show_outlines([outline for outline in _LEGEND if outline in used])
        self.strips.show_stretch(
            start, end, [shown.shifts_um[day] for day in days] if shown else []
        )
        self._draw_links()
        self._show_close_ups()

    def _marks(self, day: int) -> Iterator[Mark]:
        assert self.shown is not None
        there = self.shown.days[day]
        fates: dict[int, list[Outline]] = {}
        for spine in (one.spine for one in self.searches if one.spine.day == day):
            if spine.fate in (Fate.GAINED, Fate.LOST):
                fates.setdefault(spine.point.id, []).append(
                    _LOST if spine.fate is Fate.LOST else _GAINED
                )
        offers = self._offers(day)
        offered = {one.near_miss.id for one in offers.values() if one.near_miss}
        for placed in there.points:
            outline = painting.outline_of(placed.point, there.threshold) if placed.is_own else None
            if not placed.is_own and placed.point.is_counted:  # or it would be added again
                outline = painting.NOT_COUNTED
            changes = fates.get(placed.point.id, [])
            if outline and placed.point.id not in offered:
                label = "".join(sorted(change.name[0] for change in changes))
                yield Mark(placed.point.id, placed.place, [*changes, outline][0], label=label)
        for mark_id, search in offers.items():
            yield Mark(mark_id, search.place, _FOUND)

    def _offers(self, day: int) -> dict[int, Search]:
        """What was found again on that day, by an id that no point has."""
        return {
            -number: search
            for number, search in enumerate(self.searches, start=1)
            if search.spine.other_day == day and search.is_found and not search.spine.is_confirmed
        }

    def _draw_links(self) -> None:
        self.strips.links, self.strips.targets = [], []
        if (shown := self.shown) is not None:
            days, series = self.parts[self.part].days, shown.series
            spots = {
                one.point.id: Spot(row, one.place)
                for row, day in enumerate(days)
                for one in shown.days[day].points
                if one.is_own
            }
            tracks = {
                point.id: track
                for day, numbers in zip(series.days, series.tracks, strict=True)
                for point, track in zip(day.points, numbers, strict=True)
            }
            pointed = tracks.get(self._pointed[1] or 0)
            for n, interval in enumerate(series.intervals):
                for row, partner in interval.links:
                    one, other = (
                        series.days[n].points[row].id,
                        series.days[n + 1].points[partner].id,
                    )
                    if one in spots and other in spots:
                        self.strips.links.append(
                            Link(spots[one], spots[other], tracks[one] == pointed)
                        )
            if (question := self.question) and question.spine.other_day in days:
                sought = Spot(days.index(question.spine.other_day), question.place)
                self.strips.targets = [spots[question.spine.point.id], sought]
        self.strips.update()

    def _contrast(self, day: int) -> Contrast:
        low, high, gamma = Contrast.for_spines(self._pixels[day].pixels)
        return Contrast(low, low + (high - low) / self._seeing.gain, gamma)

    def _show_close_ups(self) -> None:
        """Of the question or, without one, of the place that is pointed at."""
        shown, (spot, mark_id) = self.shown, self._pointed
        places: dict[int, Position] = {}
        if shown and (question := self.question):
            spine = question.spine
            places = {spine.day: spine.point.position, spine.other_day: shown.offer(question)}
        elif shown and spot and spot.row < len(self.strips.rows):
            day = self._day_of(spot)
            placed = self._placed(day, mark_id)
            places[day] = placed.point.position if placed else shown.position_at(day, spot.place)
        self.close_ups = []
        for day in sorted(places) if shown else ():
            assert shown is not None
            levels = self._contrast(day).levels(shown.close_up(day, places[day], _CLOSE_UP_UM))
            self.close_ups.append((self.day_name(day), painting.picture(levels)))
        self.changed.emit()

    def _day_of(self, spot: Spot) -> int:
        return self.parts[self.part].days[spot.row]

    def _placed(self, day: int, point_id: int | None) -> Placed | None:
        points = self.shown.days[day].points if self.shown else []
        return next((one for one in points if one.point.id == point_id), None)

    def _on_pointer(self, spot: Spot | None, mark_id: int | None) -> None:
        before, self._pointed = self._pointed[1], (spot, mark_id)
        if mark_id != before:
            self._draw_links()
        if self.question is None:
            self._rest.start(_POINTER_RESTS_MS)

    def _add(self, spot: Spot) -> None:
        if (shown := self.shown) is None:
            return
        day, question = self._day_of(spot), self.question
        if question and self._answers(question, day, spot.place):
            self._add_partner(question, shown.position_at(day, spot.place))
            return
        there = shown.days[day]
        with self._workspace.editing(only_points=True) as study:
            strips.add_spine(study, there, shown.stacks.stack(there.layout.image), spot.place)

    def _toggle(self, row: int, mark_id: int) -> None:
        day = self.parts[self.part].days[row]
        if search := self._offers(day).get(mark_id):
            self._add_partner(search)
        elif (shown := self.shown) and (placed := self._placed(day, mark_id)):
            with self._workspace.editing(only_points=True) as study:
                strips.toggle_spine(study, shown.days[day], placed)

    def _drop(self, row: int, mark_id: int, spot: Spot) -> None:
        """Within a day it moves the spine. On the day before or after, it links or unlinks it."""
        day, other_day = self.parts[self.part].days[row], self._day_of(spot)
        if not ((shown := self.shown) and (placed := self._placed(day, mark_id))):
            return
        mark = self.strips.rows[spot.row].mark_at(spot.place)
        target = self._placed(other_day, mark.id if mark else None)
        with self._workspace.editing() as study:
            if day == other_day:
                strips.move_spine(study, shown.days[day], placed.point, spot.place)
            elif abs(day - other_day) > 1:
                raise InputError("A spine can be linked only to the day before or after.")
            elif target:
                earlier, later = (placed.point, target.point)[:: other_day - day]
                correct_link(
                    study, earlier, later, is_same=not shown.series.are_linked(earlier, later)
                )
            else:
                position = shown.position_at(other_day, spot.place)
                review.add_partner(study, shown, placed.point, other_day, position)

    def _answers(self, question: Search, day: int, place: tuple[float, float]) -> bool:
        is_near = np.hypot(*np.subtract(place, question.place)) <= _ANSWER_UM
        return bool(
            day == question.spine.other_day and is_near and place[1] * question.place[1] > 0
        )

    def _add_partner(self, search: Search, clicked: Position | None = None) -> None:
        if shown := self.shown:
            at = clicked or search.near_miss or shown.offer(search)
            with self._workspace.editing() as study:
                review.add_partner(study, shown, search.spine.point, search.spine.other_day, at)


def _key(search: Search) -> tuple[int, int]:
    return search.spine.point.id, search.spine.other_day


def _read(stacks: SiteStacks, site: Site, positions: Sequence[Sequence[Position]]) -> SiteStacks:
    for image, own in zip(site.images, positions, strict=True):
        stacks.stack(image)
        stacks.spines(image, own)
    return stacks


def _parts(shown: DendriteOverDays, pixels: dict[int, Strip]) -> list[_Part]:
    """Runs of days share their first and last, so that every interval is seen."""
    start = min(strip.start_um + shown.shifts_um[day] for day, strip in pixels.items())
    end = max(strip.end_um + shown.shifts_um[day] for day, strip in pixels.items())
    cuts = np.linspace(start, end, int((end - start) // _LONGEST_PART_UM) + 2).tolist()
    days = sorted(shown.days)
    runs = [days[n : n + _MOST_DAYS] for n in range(0, max(len(days) - 1, 1), _MOST_DAYS - 1)]
    return [_Part(run, *ends) for run, ends in product(runs, pairwise(cuts))]
