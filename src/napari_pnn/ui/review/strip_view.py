"""A straightened dendrite with its marks. It knows no study: it shows, and says what was done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QApplication, QSizePolicy, QWidget

from napari_pnn.spines.straightening import Strip
from napari_pnn.ui.review import painting
from napari_pnn.ui.review.painting import Contrast, Outline

Place = tuple[float, float]
"""Along and across the dendrite, in µm."""

MARK_UM = 0.75
_HIT_UM, _LEAST_HIT_PX = 0.55, 6
_GAP_PX = 6
_OVERLAP_UM = 1.0  # shown again, dimmed, at the ends of rows, so that no spine is cut in two
_MOST_PX_PER_UM = 45
_SCALE_BAR_UM = 5
_DIMMED = QColor(20, 22, 26, 140)


@dataclass(frozen=True)
class Mark:
    id: int
    place: Place
    outline: Outline
    is_selected: bool = False
    label: str = ""


@dataclass(frozen=True)
class _Rows:
    """How the stretch lies in the widget."""

    count: int
    start_um: float
    each_um: float
    px_per_um: float
    left: float
    top: float
    height: float

    def origin(self, row: int) -> QPointF:
        """Where the place 0, 0 would be if this row ran on."""
        start = self.start_um + row * self.each_um
        middle = self.top + row * (self.height + _GAP_PX) + self.height / 2
        return QPointF(self.left - start * self.px_per_um, middle)


class StripView(QWidget):
    """With `wraps`, a long dendrite is cut into as many rows as make it largest.

    Without, it is one row: views of one size whose `stretch` is equally long share their scale.
    """

    clicked = Signal(float, float)
    """The left button, at a place without a mark."""
    mark_clicked = Signal(int)
    mark_right_clicked = Signal(int)
    pointed = Signal(object, object)
    """The id of the mark under the pointer or None, and the place or None."""
    dragged = Signal(object, object, bool)
    """The place where a drag began, where it is now, and whether the button was let go."""

    def __init__(self, *, wraps: bool = True) -> None:
        super().__init__()
        self.strip: Strip | None = None
        self.marks: list[Mark] = []
        self.shows_marks = True
        self.caption = ""
        self.stretch: tuple[float, float] | None = None
        """From where to where along the dendrite to show. None is all of it."""
        self.counted: tuple[float, float] | None = None
        """What lies outside this is dimmed. None is from the dendrite's start to its end."""
        self.overlays: list[Callable[[QPainter], None]] = []
        """Each paints over the marks, in the widget's pixels: see `to_widget`."""
        self._wraps = wraps
        self._picture = QImage()
        self._pointed_id: int | None = None
        self._press: QPointF | None = None
        self._is_dragging = False
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMinimumSize(120, 40)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_strip(self, strip: Strip | None, levels: np.ndarray | None = None) -> None:
        """`levels` are its pixels as `painting.picture` takes them, if not the usual ones."""
        self.strip = strip
        if strip is not None:
            if levels is None:
                levels = Contrast.for_spines(strip.pixels).levels(strip.pixels)
            self._picture = painting.picture(levels)
        self.update()

    def show_marks(self, marks: Sequence[Mark]) -> None:
        self.marks = list(marks)
        self.update()

    @property
    def px_per_um(self) -> float:
        return self._rows().px_per_um

    def to_widget(self, place: Sequence[float]) -> QPointF:
        rows = self._rows()
        row = int(np.clip((place[0] - rows.start_um) // rows.each_um, 0, rows.count - 1))
        return rows.origin(row) + QPointF(*place) * rows.px_per_um

    def to_place(self, at: QPointF) -> Place:
        rows = self._rows()
        row = (at.y() - rows.top + _GAP_PX / 2) // (rows.height + _GAP_PX)
        offset = (at - rows.origin(int(np.clip(row, 0, rows.count - 1)))) / rows.px_per_um
        return offset.x(), offset.y()

    def mark_at(self, place: Place) -> Mark | None:
        """The nearest, if it is near. Hidden marks cannot be hit."""
        reach = max(_HIT_UM, _LEAST_HIT_PX / self.px_per_um)
        apart = [np.hypot(*np.subtract(mark.place, place)) for mark in self.marks]
        is_hit = self.shows_marks and min(apart, default=np.inf) <= reach
        return self.marks[int(np.argmin(apart))] if is_hit else None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            if self.strip is not None:
                rows = self._rows()
                for row in range(rows.count):
                    self._paint_row(painter, self.strip, rows, row)
                painter.setClipping(False)
                for overlay in self.overlays if self.shows_marks else ():
                    overlay(painter)
                if self._wraps:
                    self._paint_scale_bar(painter, rows)
            painter.setPen(painting.INK)
            corner = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop
            painter.drawText(self.rect().adjusted(4, 2, 0, 0), corner, self.caption)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press, self._is_dragging = event.position(), False

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click would take back the first."""
        self._press = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.strip is None:
            return
        at = event.position()
        if self._press is not None and event.buttons() & Qt.MouseButton.LeftButton:
            moved = (at - self._press).manhattanLength()
            self._is_dragging |= moved >= QApplication.startDragDistance()
            if self._is_dragging:
                self.dragged.emit(self.to_place(self._press), self.to_place(at), False)
        else:
            self._point_at(self._place_on_strip(at))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        if press is None or self.strip is None:
            return
        if self._is_dragging:
            self.dragged.emit(self.to_place(press), self.to_place(event.position()), True)
        elif place := self._place_on_strip(press):
            # With Shift, a spine can be added right beside another.
            is_forced = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            mark = None if is_forced else self.mark_at(place)
            if event.button() == Qt.MouseButton.RightButton and mark:
                self.mark_right_clicked.emit(mark.id)
            elif event.button() == Qt.MouseButton.LeftButton and mark:
                self.mark_clicked.emit(mark.id)
            elif event.button() == Qt.MouseButton.LeftButton and self.shows_marks:
                self.clicked.emit(*place)

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def _point_at(self, place: Place | None) -> None:
        mark = self.mark_at(place) if place else None
        before, self._pointed_id = self._pointed_id, mark.id if mark else None
        if before != self._pointed_id:
            self.update()
        self.pointed.emit(self._pointed_id, place)

    def _place_on_strip(self, at: QPointF) -> Place | None:
        rows = self._rows()
        is_on = any(self._box(rows, row).contains(at) for row in range(rows.count))
        return self.to_place(at) if is_on else None

    def _rows(self) -> _Rows:
        assert self.strip is not None
        start, end = self.stretch or (self.strip.start_um, self.strip.end_um)
        across = 2 * self.strip.half_width_um
        counts = np.arange(1, 13 if self._wraps else 2)
        widths = (end - start) / counts + 2 * _OVERLAP_UM * (counts > 1)
        heights = (self.height() - _GAP_PX * (counts - 1)) / counts
        scales = np.minimum(self.width() / widths, heights / across).clip(1, _MOST_PX_PER_UM)
        best = (scales >= 0.85 * scales.max()).argmax()  # one more row must be worth its cuts
        count, scale = int(counts[best]), float(scales[best])
        each, height = (end - start) / count, across * scale
        top = (self.height() - count * height - _GAP_PX * (count - 1)) / 2
        return _Rows(count, start, each, scale, (self.width() - each * scale) / 2, top, height)

    def _box(self, rows: _Rows, row: int) -> QRectF:
        """The part of the widget in which this row has pixels."""
        assert self.strip is not None
        overlap = _OVERLAP_UM * (rows.count > 1)
        start = max(rows.start_um + row * rows.each_um - overlap, self.strip.start_um)
        end = min(rows.start_um + (row + 1) * rows.each_um + overlap, self.strip.end_um)
        return self._span(rows, row, start, max(start, end))

    def _span(self, rows: _Rows, row: int, start_um: float, end_um: float) -> QRectF:
        corner = rows.origin(row) + QPointF(start_um * rows.px_per_um, -rows.height / 2)
        return QRectF(corner.x(), corner.y(), (end_um - start_um) * rows.px_per_um, rows.height)

    def _paint_row(self, painter: QPainter, strip: Strip, rows: _Rows, row: int) -> None:
        painter.setClipRect(self._box(rows, row))
        # A pixel's place is its middle, so the picture reaches half a step further.
        half = strip.step_um * rows.px_per_um / 2
        whole = self._span(rows, row, strip.start_um, strip.end_um)
        painter.drawImage(whole.adjusted(-half, -half, half, half), self._picture)
        radius = max(MARK_UM * rows.px_per_um, _LEAST_HIT_PX)
        for mark in self.marks if self.shows_marks else ():
            centre = rows.origin(row) + QPointF(*mark.place) * rows.px_per_um
            is_bold, side = mark.is_selected or mark.id == self._pointed_id, mark.place[1] or -1
            painting.paint_mark(painter, centre, radius, mark.outline, side=side, is_bold=is_bold)
            if mark.label:
                y = centre.y() + np.sign(side) * (radius + 9)
                y = np.clip(y, whole.top() + 8, whole.bottom() - 8)
                box = QRectF(centre.x() - 60, y - 8, 120, 16)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, mark.label)
        first, last = self.counted or (0, strip.length_um)
        start = rows.start_um + row * rows.each_um
        for dim in (
            (strip.start_um, max(first, start)),
            (min(last, start + rows.each_um), strip.end_um),
        ):
            painter.fillRect(self._span(rows, row, *dim), _DIMMED)

    def _paint_scale_bar(self, painter: QPainter, rows: _Rows) -> None:
        end = self._box(rows, rows.count - 1).bottomRight() - QPointF(8, 6)
        start = end - QPointF(_SCALE_BAR_UM * rows.px_per_um, 0)
        painter.setPen(painting.thin_pen(painting.INK, 2))
        painter.drawLine(start, end)
        painter.drawText(start - QPointF(0, 4), f"{_SCALE_BAR_UM} µm")
