"""The current dendrite as a strip: a click for each mistake, and one key for all the rest."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QVBoxLayout

from napari_pnn.spines.straightening import MARGIN_UM, Strip
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import Change
from napari_pnn.study.records import Origin, Point, Status, as_position
from napari_pnn.ui.review import painting
from napari_pnn.ui.review.close_up import CloseUp, Legend
from napari_pnn.ui.review.painting import Contrast
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer, ReviewView
from napari_pnn.ui.review.seeing import Seeing, colour_of
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.review.strip_view import Mark, Place, StripView
from napari_pnn.ui.shell.image_layer import Loaded
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.workflows.cohort.images import read_channels
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing, strips
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.strips import Placed, StraightDendrite

_LONGEST_PART_UM = 150.0
"""More would make the spines too small to judge on a laptop, so it is shown in parts."""
_CROWDED_UM, _STACKED_UM = 0.7, 0.35
_POINTER_RESTS_MS = 50
_HOW_TO = (
    "Click a mark to reject it. Click a spine without one to add it.\n"
    f"Then press {Key.ACCEPT_AND_GO_ON.label} to accept the dendrite and see the next.\n\n"
    f"Point at a spine to see it from the side. {Key.STRIP.label} shows it in the stack."
)
_LEGEND = (
    *(painting.PROPOSED, painting.DOUBTFUL, painting.ACCEPTED, painting.REJECTED),
    *(painting.NEAR_MISS, painting.OVER_SHAFT, painting.OVER_SHAFT_LEFT_OUT, painting.NOT_COUNTED),
)


class _Pixels(NamedTuple):
    stack: np.ndarray
    strip: Strip
    other_channels: dict[int, Strip]


class StripReview(ReviewView):
    """Get it from `MainWindow.part`. It follows the `DendriteEditor`'s current dendrite."""

    changed = Signal()
    _arrived = Signal()

    def __init__(self, main_window: MainWindow, how_to: str = _HOW_TO) -> None:
        super().__init__(main_window.workspace.window, visible=False)
        self.shown: StraightDendrite | None = None
        self.part = 0
        self.is_wanted = True
        """False while the user has asked for the stack."""
        self.strip, self.close_up, self._legend = StripView(), CloseUp(how_to), Legend()
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._editor = main_window.part(DendriteEditor)
        self._points = main_window.part(PointLayer)
        self._reviewer = main_window.part(Reviewer)
        self._seeing = main_window.part(Seeing)
        self._stage = main_window.part(Stage)
        self._is_active = self._is_moving_on = False
        self._seen_parts: set[int] = set()
        self._next: tuple[Layout, Dendrite] | None = None
        self._prepared_after: tuple[Layout | None, object] = None, None
        self._pixels: _Pixels | None = None
        self._loads: dict[object, Future[_Pixels]] = {}
        self._projector = projector = ThreadPoolExecutor(1)
        self._workspace.window.destroyed.connect(lambda: projector.shutdown(cancel_futures=True))
        self._pointed: tuple[int | None, Place | None] = None, None
        self._rest = QTimer(self, singleShot=True, timeout=self._show_close_up)
        self._idle = QTimer(self, singleShot=True, interval=0, timeout=self._prepare_next)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in (self._legend, self.strip, self.close_up):
            column.addWidget(widget, stretch=widget is self.strip)
        self.strip.clicked.connect(self._add)
        self.strip.mark_clicked.connect(self._toggle)
        self.strip.mark_right_clicked.connect(self._select)
        self.strip.dragged.connect(self._drag)
        self.strip.pointed.connect(self._on_pointer)
        self._arrived.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        for signal in (self._editor.changed, self._points.drawn, self._seeing.changed):
            signal.connect(self._follow)
        self._points.selection_changed.connect(self._draw_marks)
        self._stage.changed.connect(self._on_stage)

    @property
    def is_shown(self) -> bool:
        return self._stage.content is self

    @property
    def is_ready(self) -> bool:
        """Whether the strip on the screen is that of `shown`."""
        return self.shown is not None and self._pixels is not None

    @property
    def parts(self) -> int:
        return int(self.shown.straightening.length_um // _LONGEST_PART_UM) + 1 if self.shown else 1

    def set_active(self, is_active: bool) -> None:
        self._is_active = is_active
        self._follow()

    def enter(self) -> None:
        """With the dendrite of the point that was selected in the stack, if there is one."""
        if self.is_shown:
            return
        chosen = self._points.chosen
        self._choose_dendrite_of(chosen)
        self.is_wanted = True
        if view := self._reviewer.view:
            self._stage.remove(view)
        self._points.select([])
        self._follow()
        if self.shown is None:
            self._workspace.tell("This image has no dendrite yet. Detect spines, or trace one.")
        for point in chosen[:1]:
            self._select(point.id)

    def leave(self) -> None:
        """The stack opens at the spine that is pointed at or selected, or else at the dendrite."""
        shown, (point_id, place) = self.shown, self._pointed
        self.is_wanted = False
        if shown and point_id is not None:
            self._select(point_id)
        self._follow()
        if shown and (place or self._points.chosen):
            self._reviewer.zoom_in()
        if shown and point_id is None and (place or not self._points.chosen):
            middle = place or (shown.straightening.length_um / 2, 0)
            position = shown.straightening.to_stack(np.array(middle))[0]
            self._reviewer.look_at(as_position(position.tolist()))

    def undecided(self) -> list[Point]:
        if not (self.shown and self.is_ready):
            return []
        start, end = self._stretch(self.part)
        return [one.point for one in self.shown.undecided if start <= one.place[0] <= end]

    def accept_and_go_on(self) -> None:
        if not (self.shown and self.is_ready):
            return
        if not self._seeing.shows_marks:  # "as shown" must include them
            self._seeing.show_marks(True)
            return
        shown, unseen = self.shown, self.undecided()
        settled = self._seen_parts - {self._part_at(one.place[0]) for one in shown.undecided}
        later = [(self.part + ahead) % self.parts for ahead in range(1, self.parts)]
        if due := [part for part in later if part not in settled]:
            with self._workspace.editing(only_points=True) as study:
                review.decide(study, unseen, Status.ACCEPTED)
                self._seen_parts.add(self.part)
                self.part = due[0]
            return
        with self._workspace.editing() as study:
            strips.accept_dendrite(study, shown)
            self._start_towards_next(shown)
        self._finish_moving_on()

    def reject_dendrite(self) -> None:
        """It is an axon, say, or cannot be counted."""
        if shown := self.shown:
            with self._workspace.editing() as study:
                editing.delete_dendrite(study, shown.dendrite)
                self._start_towards_next(shown)
            self._finish_moving_on()

    def step(self, by: int) -> None:
        """To the next dendrite or the previous one, complete or not, deciding nothing."""
        study, images = self._workspace.study, self._workspace.images
        if study and self.shown:
            self._workspace.tell("")
            if 0 <= self.part + by < self.parts:
                self.part += by
                self._follow()
            elif other := strips.next_dendrite(
                study, images, self.shown, step=by, skip_complete=False
            ):
                self._go_to(*other)

    def return_to(self, changes: Sequence[Change]) -> None:
        if layout := self._editor.layout:
            touched = {(change.table, change.key) for change in changes}
            points = [p for p in self._stored(layout) if (Point.table, p.id) in touched]
            if own := [one for one in layout.dendrites if (Dendrite.table, one.id) in touched]:
                self._editor.choose(own[0])
            else:
                self._choose_dendrite_of(points)
            self._seen_parts = set()
            for placed in filter(None, [self._placed(point.id) for point in points[:1]]):
                self.part = self._part_at(placed.place[0])
            self._follow()

    def _start_towards_next(self, shown: StraightDendrite) -> None:
        """Paint the next strip at once. The layers and the docks take longer, and follow."""
        study = self._workspace.study
        assert study is not None
        self._next = strips.next_dendrite(study, self._workspace.images, shown)
        self._is_moving_on = True
        if self._next:
            self._present(*self._next)
            self.repaint()

    def _finish_moving_on(self) -> None:
        if self._is_moving_on:
            if self._next:
                self._go_to(*self._next)
            elif study := self._workspace.study:
                self._workspace.tell(strips.closing_remark(study))
            self._is_moving_on = False
            self._follow()

    def _go_to(self, layout: Layout, dendrite: Dendrite) -> None:
        if self._workspace.image is None or self._workspace.image.id != layout.image.id:
            self._main_window.image.postpone()
            self._workspace.show(layout.image.id)
        self._editor.choose(dendrite)

    def _choose_dendrite_of(self, points: Sequence[Point]) -> None:
        if (layout := self._editor.layout) and points:
            for number in layout.assign_points(points[:1]).dendrite.tolist():
                if number >= 0:
                    self._editor.choose(layout.dendrites[number])

    def _on_stage(self) -> None:
        if self.shown and not self.is_shown:
            self._follow()
        if self._stage.content is None:
            self._main_window.image.resume()

    def _follow(self) -> None:
        if self._is_moving_on:
            return
        layout, dendrite, image = self._editor.layout, self._editor.current, self._workspace.image
        if layout and image and layout.image.id != image.id:
            return  # The editor has yet to hear of the new image.
        is_free = self._stage.content in (None, self)
        if layout and dendrite and image and self._is_active and self.is_wanted and is_free:
            self._present(layout, dendrite)
            self._stage.show(self)
            self._idle.start()
        else:
            self.shown, self._pixels, self._loads, self._pointed = None, None, {}, (None, None)
            self._prepared_after = None, None
            self.strip.show_strip(None)
            self.close_up.clear()
            self._stage.remove(self)
        self.changed.emit()

    def _stored(self, layout: Layout) -> list[Point]:
        study, image = self._workspace.study, self._workspace.image
        assert study is not None
        is_loaded = self._points.layer is not None and image and image.id == layout.image.id
        return self._points.stored if is_loaded else study.points(layout.image)

    def _straighten(self, layout: Layout, dendrite: Dendrite) -> StraightDendrite:
        return StraightDendrite.of(layout, dendrite, self._stored(layout), self._points.threshold)

    def _present(self, layout: Layout, dendrite: Dendrite) -> None:
        before, self.shown = self.shown, self._straighten(layout, dendrite)
        if (
            before is None
            or before.dendrite.legs != dendrite.legs
            or before.dendrite.id != dendrite.id
        ):
            self.part, self._seen_parts, self._pointed = 0, set(), (None, None)
            self._pixels = None
            self.strip.show_strip(None)
        elif not _still_serves(before, self.shown):
            self._pixels = None
        load = self._load(self.shown)
        self.strip.caption = ""
        if load.done():
            self.strip.caption = "The image cannot be read."
            with self._workspace.reporting():
                self._pixels = load.result()
                self.strip.caption = ""
                self.strip.show_strip(self._pixels.strip, self._levels(self._pixels, layout))
        self.strip.stretch = self._stretch(self.part) if self.parts > 1 else None
        self._draw_marks()

    def _key(self, shown: StraightDendrite) -> object:
        return shown.key, shown.layout.image.path, self._seeing.shows_channels

    def _load(self, shown: StraightDendrite) -> Future[_Pixels]:
        study, image, key = self._workspace.study, shown.layout.image, self._key(shown)
        assert study is not None
        if key not in self._loads:
            file = study.file_of(image) if self._seeing.shows_channels else None
            load = self._projector.submit(
                _project, shown, self._main_window.image.read(image), file
            )
            self._loads[key] = load
            load.add_done_callback(lambda _: self._arrived.emit())
        return self._loads[key]

    def _prepare_next(self) -> None:
        study, shown = self._workspace.study, self.shown
        if not (study and shown and self.is_ready):
            return
        (layout, key), keep = self._prepared_after, [self._key(shown)]
        if layout is not shown.layout or key != keep[0]:
            self._prepared_after = shown.layout, keep[0]
            if other := strips.next_dendrite(study, self._workspace.images, shown):
                self._load(ahead := self._straighten(*other))
                keep.append(self._key(ahead))
            self._loads = {key: self._loads[key] for key in keep}

    def _stretch(self, part: int) -> tuple[float, float]:
        assert self.shown is not None
        whole = self.shown.straightening.length_um + 2 * MARGIN_UM
        return whole * part / self.parts - MARGIN_UM, whole * (part + 1) / self.parts - MARGIN_UM

    def _part_at(self, along_um: float) -> int:
        return sum(self._stretch(part)[0] <= along_um for part in range(1, self.parts))

    def _contrast(self, strip: Strip) -> Contrast:
        low, high, gamma = Contrast.for_spines(strip.pixels)
        return Contrast(low, low + (high - low) / self._seeing.gain, gamma)

    def _levels(self, pixels: _Pixels, layout: Layout) -> np.ndarray:
        levels = self._contrast(pixels.strip).levels(pixels.strip.pixels)[..., None]
        for channel, strip in pixels.other_channels.items():
            colour = transform_color(colour_of(channel, layout.image))[0, :3]
            levels = levels + self._contrast(strip).levels(strip.pixels)[..., None] * colour
        return levels

    def _draw_marks(self) -> None:
        if (shown := self.shown) is None:
            return
        selected, marks = {point.id for point in self._points.chosen}, []
        counted = np.reshape([one.place for one in shown.points if shown.counts(one)], (-1, 2))
        for placed in shown.points:
            point, place, is_own = placed
            apart_um = np.linalg.norm(counted - place, axis=1)
            outline = painting.outline_of(point, shown.threshold)
            if not is_own:  # Marked all the same, or it would be added again.
                is_spine = point.is_counted or point.is_undecided(shown.threshold)
                outline = painting.NOT_COUNTED if is_spine else None
            is_spare = point.status == Status.REJECTED or point.is_near_miss(shown.threshold)
            if outline is None or (is_spare and (apart_um < _CROWDED_UM).any()):
                continue  # It would only take the clicks meant for the spine beside it.
            label = point.tag * is_own
            if is_own and outline is painting.NOT_COUNTED:
                label = "excluded"
            elif shown.counts(placed) and (stacked := (apart_um < _STACKED_UM).sum()) > 1:
                label = f"× {stacked}"  # at different depths, where they would pass for one
            marks.append(Mark(point.id, place, outline, point.id in selected, label))
        self.strip.shows_marks = self.close_up.shows_marks = self._seeing.shows_marks
        self.strip.show_marks(marks)
        used = {mark.outline for mark in marks}
        self._legend.show_outlines([outline for outline in _LEGEND if outline in used])
        self._rest.start(0)

    def _placed(self, point_id: int | None) -> Placed | None:
        points = self.shown.points if self.shown else []
        return next((one for one in points if one.point.id == point_id), None)

    def _on_pointer(self, point_id: int | None, place: Place | None) -> None:
        before, self._pointed = self._pointed[0], (point_id, place)
        if point_id is None or point_id != before:
            self._rest.start(_POINTER_RESTS_MS * (point_id is None))

    def _show_close_up(self) -> None:
        """Of the mark under the pointer, or else of the head that a click would add."""
        shown, pixels, (point_id, place) = self.shown, self._pixels, self._pointed
        if place is None:
            point_id = next((point.id for point in self._points.chosen), None)
        if not (shown and pixels and ((placed := self._placed(point_id)) or place)):
            self.close_up.clear()
            return
        line, contrast = shown.straightening, self._contrast(pixels.strip)
        if placed:
            position, title = placed.point.position, _describe(shown, placed)
        elif place:
            position = as_position(line.head_near(pixels.stack, place).tolist())
            title = "No mark here. Click to add a spine."
        self.close_up.show_spine(line, pixels.stack, position, contrast, title)

    def _add(self, along_um: float, across_um: float) -> None:
        if (shown := self.shown) and (pixels := self._pixels):
            with self._workspace.editing(only_points=True) as study:
                point = strips.add_spine(study, shown, pixels.stack, (along_um, across_um))
                self._pointed = point.id, (along_um, across_um)

    def _toggle(self, point_id: int) -> None:
        if (shown := self.shown) and (placed := self._placed(point_id)):
            with self._workspace.editing(only_points=True) as study:
                strips.toggle_spine(study, shown, placed)

    def _select(self, point_id: int) -> None:
        if placed := self._placed(point_id):
            self._main_window.image.resume()
            self._reviewer.go_to(placed.point)

    def _drag(self, start: Place, now: Place, is_released: bool) -> None:
        self._draw_marks()
        mark = self.strip.mark_at(start)
        if not (mark and (shown := self.shown) and (placed := self._placed(mark.id))):
            return
        if is_released:
            with self._workspace.editing(only_points=True) as study:
                strips.move_spine(study, shown, placed.point, now)
        else:
            moved = replace(mark, place=now)
            self.strip.show_marks([moved if one is mark else one for one in self.strip.marks])


def _project(shown: StraightDendrite, load: Future[Loaded], file: Path | None) -> _Pixels:
    """With a file, its other channels too."""
    line, image, stack = shown.straightening, shown.layout.image, load.result().stack
    channels = read_channels(file, image).values() if file else ()
    others = {
        number: line.project(pixels, shown.deep)
        for number, pixels in enumerate(channels)
        if number != image.channel
    }
    return _Pixels(stack, line.project(stack, shown.deep), others)


def _still_serves(before: StraightDendrite, now: StraightDendrite) -> bool:
    """While a click makes a strip deeper or wider, the old one must take the next click."""
    seen, to_see = ({one.point.id for one in shown.undecided} for shown in (before, now))
    return before.layout.image.key == now.layout.image.key and to_see <= seen


def _describe(shown: StraightDendrite, placed: Placed) -> str:
    point = placed.point
    outline = painting.outline_of(point, shown.threshold)
    state = outline.name if outline and placed.is_own else "not on this dendrite"
    origin = "imported" if point.origin == Origin.IMPORTED else "added by hand"
    origin = origin if point.score is None else f"confidence {point.score:.2f}"
    click = "reject it" if shown.counts(placed) else "count it"
    return f"{state.capitalize()}, {origin}. Click to {click}."
