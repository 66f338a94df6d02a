"""A scatter plot of spines, light enough to redraw while a limit is changed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_pnn.study.records import Point
from napari_pnn.ui.review import painting

_ALIGN = Qt.AlignmentFlag


class Axis(NamedTuple):
    title: str
    values: np.ndarray
    limits: Sequence[float] = ()


class ScatterPlot(QWidget):
    """Dots beyond an axis lie on its end. A ring marks a type that a person set."""

    dot_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__(minimumWidth=150, minimumHeight=220)
        self.axes: tuple[Axis, Axis] | None = None
        self._points: list[Point] = []
        self._colours = np.array([], str)

    def plot(self, x: Axis, y: Axis, points: list[Point], colours: np.ndarray) -> None:
        self.axes, self._points, self._colours = (x, y), points, colours
        self.update()

    def places(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """In the widget's pixels."""
        box, (right, top) = self._box(), self._ends()
        across, up = np.clip(x / right, 0, 1), np.clip(y / top, 0, 1)
        return np.column_stack(
            [box.left() + across * box.width(), box.bottom() - up * box.height()]
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.axes is None:
            return
        (x, y), box = self.axes, self._box()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_axes(painter)
            places = self.places(x.values, y.values)
            for colour in np.unique(self._colours).tolist():
                pen = painting.thin_pen(colour, 4 if len(places) < 2000 else 2)
                pen.setCapStyle(Qt.PenCapStyle.RoundCap)
                painter.setPen(pen)
                dots = places[self._colours == colour].tolist()
                painter.drawPoints(QPolygonF([QPointF(*at) for at in dots]))
            painter.setPen(painting.thin_pen(QColor(255, 255, 255, 170), 1))
            for at in places[np.array([bool(point.tag) for point in self._points], bool)]:
                painter.drawEllipse(QPointF(*at), 4, 4)
            pen = painting.thin_pen("white", 1)
            pen.setStyle(Qt.PenStyle.DashLine)
            painter.setPen(pen)
            for at, _ in self.places(np.array(x.limits), np.zeros(len(x.limits))):
                painter.drawLine(QPointF(at, box.top()), QPointF(at, box.bottom()))
            for _, at in self.places(np.zeros(len(y.limits)), np.array(y.limits)):
                painter.drawLine(QPointF(box.left(), at), QPointF(box.right(), at))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.axes and self._points:
            places = self.places(self.axes[0].values, self.axes[1].values)
            apart = np.hypot(*(places - (event.position().x(), event.position().y())).T)
            if apart.min() <= 6:
                self.dot_clicked.emit(self._points[apart.argmin()].id)

    def _box(self) -> QRectF:
        return QRectF(self.rect()).adjusted(56, 12, -16, -42)

    def _ends(self) -> list[float]:
        return [
            1.1
            * max(np.quantile(axis.values, 0.995) if len(axis.values) else 1, *axis.limits, 1e-6)
            for axis in self.axes or ()
        ]

    def _paint_axes(self, painter: QPainter) -> None:
        from matplotlib.ticker import MaxNLocator

        assert self.axes is not None
        box = self._box()
        painter.setPen(painting.INK)
        painter.drawPolyline(QPolygonF([box.topLeft(), box.bottomLeft(), box.bottomRight()]))
        for number, (axis, end) in enumerate(zip(self.axes, self._ends(), strict=True)):
            # The y axis is painted as an x axis, turned upright.
            painter.save()
            painter.translate(box.bottomLeft())
            painter.rotate(-90 * number)
            length, side = (box.height(), -1) if number else (box.width(), 1)
            for tick in (one for one in MaxNLocator(5).tick_values(0, end) if one <= end):
                at = tick / end * length
                painter.drawLine(QPointF(at, 0), QPointF(at, 4 * side))
                painter.drawText(
                    QRectF(at - 30, 13 * side - 8, 60, 16), _ALIGN.AlignCenter, f"{tick:g}"
                )
            painter.drawText(QRectF(0, 31 * side - 8, length, 16), _ALIGN.AlignCenter, axis.title)
            painter.restore()
