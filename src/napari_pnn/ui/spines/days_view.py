"""The strips of several days, one above another and joined by their links. It knows no study."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QWidget

from napari_pnn.ui.review import painting
from napari_pnn.ui.review.strip_view import MARK_UM, Place, StripView

_GAP_PX = 12
_MOST_PX_PER_UM = 30
_SCALE_BAR_UM = 5
_TARGET = "#F0E442"
_FAINT = 0.22
_CAPTION_PX = 17


class Spot(NamedTuple):
    """A place in one of the strips."""

    row: int
    place: Place


class Link(NamedTuple):
    start: Spot
    end: Spot
    is_bold: bool = False


class StackedStrips(QWidget):
    """All rows have one scale, and show the same stretch once each is shifted."""

    clicked = Signal(object)
    """A `Spot` without a mark."""
    mark_clicked = Signal(int, int)
    """The row, and the mark's id."""
    pointed = Signal(object, object)
    """The `Spot` under the pointer or None, and the id of the mark there or None."""
    dragged = Signal(int, int, object)
    """The row and the id of the mark where it began, and the `Spot` where it ended."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[StripView] = []
        self.links: list[Link] = []
        self.targets: list[Spot] = []
        """Ticks point at these."""
        self.shows_marks = True
        self.message = ""
        """Shown while there are no rows."""
        self._span_um = 1.0
        self._drag: Link | None = None

    def set_rows(self, count: int) -> list[StripView]:
        while len(self.rows) > count:
            gone = self.rows.pop()
            gone.hide()
            gone.deleteLater()
        for row in range(len(self.rows), count):
            view = StripView(wraps=False)
            view.setParent(self)
            view.setMinimumSize(1, 1)
            view.overlays.append(partial(self._paint_over, view))
            view.clicked.connect(partial(self._on_click, row))
            view.mark_clicked.connect(partial(self.mark_clicked.emit, row))
            view.pointed.connect(partial(self._on_pointer, row))
            view.dragged.connect(partial(self._on_drag, row))
            view.show()
            self.rows.append(view)
        self.update()
        return self.rows

    def show_stretch(self, start_um: float, end_um: float, shifts_um: Sequence[float]) -> None:
        self._span_um = end_um - start_um
        for view, shift in zip(self.rows, shifts_um, strict=True):
            view.stretch = start_um - shift, end_um - shift
        self._arrange()

    def to_widget(self, spot: Spot) -> QPointF:
        view = self.rows[spot.row]
        return view.to_widget(spot.place) + QPointF(view.pos())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(painting.INK)
            if not self.rows:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self.message)
                return
            last = self.rows[-1]
            end = QPointF(last.geometry().bottomRight()) + QPointF(-4, _GAP_PX * 0.6)
            start = end - QPointF(_SCALE_BAR_UM * last.px_per_um, 0)
            painter.drawText(start + QPointF(-40, 4), f"{_SCALE_BAR_UM} µm")
            painter.setPen(painting.thin_pen(painting.INK, 2))
            painter.drawLine(start, end)
            if self.shows_marks:
                self._paint_links(painter, 0.9)

    def _arrange(self) -> None:
        widths_um = [2 * view.strip.half_width_um for view in self.rows if view.strip]
        if not widths_um:
            return
        room = self.height() - (_GAP_PX + 1) * len(widths_um) - 2
        scale = min(self.width() / self._span_um, room / sum(widths_um), _MOST_PX_PER_UM)
        width, top = int(scale * self._span_um), round((room - scale * sum(widths_um)) / 2)
        for view, across_um in zip(self.rows, widths_um, strict=True):
            height = int(np.ceil(scale * across_um))
            view.setGeometry((self.width() - width) // 2, top, width, height)
            top += height + _GAP_PX
        self.update()

    def _paint_over(self, view: StripView, painter: QPainter) -> None:
        """Over the pixels a link is faint, so that it hides nothing."""
        painter.save()
        painter.translate(-QPointF(view.pos()))
        self._paint_links(painter, _FAINT, self.rows.index(view))
        painter.setPen(painting.thin_pen(_TARGET, 2))
        for spot in self.targets:
            painting.paint_ticks(painter, self.to_widget(spot), 1.5 * MARK_UM * view.px_per_um)
        painter.restore()

    def _paint_links(self, painter: QPainter, opacity: float, row: int | None = None) -> None:
        clear = MARK_UM * self.rows[0].px_per_um
        links = [link for link in self.links if row in (None, link.start.row, link.end.row)]
        for start, end, is_bold in [*links, *filter(None, [self._drag])]:
            line = QLineF(self.to_widget(start), self.to_widget(end))
            if line.length() > 2 * clear:
                colour = QColor("white" if is_bold else painting.ACCEPTED.colour)
                colour.setAlphaF(0.9 if is_bold else opacity)
                painter.setPen(painting.thin_pen(colour, 1.2))
                share = clear / line.length()
                painter.drawLine(line.pointAt(share), line.pointAt(1 - share))

    def _on_click(self, row: int, along_um: float, across_um: float) -> None:
        self.clicked.emit(Spot(row, (along_um, across_um)))

    def _on_pointer(self, row: int, mark_id: int | None, place: Place | None) -> None:
        self.pointed.emit(place and Spot(row, place), mark_id)

    def _on_drag(self, row: int, start: Place, now: Place, is_released: bool) -> None:
        mark, at = self.rows[row].mark_at(start), self.to_widget(Spot(row, now))
        under = [n for n, view in enumerate(self.rows) if view.geometry().contains(at.toPoint())]
        self._drag = Link(Spot(row, mark.place), Spot(row, now), True) if mark else None
        if is_released:
            self._drag = None
            if mark and under:
                view = self.rows[under[0]]
                self.dragged.emit(
                    row, mark.id, Spot(under[0], view.to_place(at - QPointF(view.pos())))
                )
        self.update()


class SideBySide(QWidget):
    """One place on two days, enlarged."""

    def __init__(self) -> None:
        super().__init__()
        self.pictures: list[tuple[str, QImage]] = []
        self.setFixedHeight(140 + _CAPTION_PX)

    def show_pictures(self, pictures: Sequence[tuple[str, QImage]]) -> None:
        self.pictures = list(pictures)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        side = min(self.height() - _CAPTION_PX, self.width() / 2 - 2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for n, (caption, picture) in enumerate(self.pictures):
                box = QRectF(self.width() / 2 - side - 2 + n * (side + 4), 0, side, side)
                painter.drawImage(box, picture)
                painter.setPen(painting.thin_pen(_TARGET))
                painting.paint_ticks(painter, box.center(), side / 6)
                painter.setPen(self.palette().windowText().color())
                below = QRectF(box.left(), box.bottom(), side, _CAPTION_PX)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, caption)
