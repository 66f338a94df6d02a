"""A small plot of one line, light enough to redraw many times a second."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_pnn.ui.review.point_style import ACCEPTED, UNDECIDED

_ALIGN = Qt.AlignmentFlag


class LinePlot(QWidget):
    """Both axes start at 0. x ends at 1, and y at `top`."""

    def __init__(self, x_title: str, y_title: str, x_end: str = "1") -> None:
        super().__init__()
        self.line = np.empty((0, 2))
        self._dot: tuple[float, float] | None = None
        self._top = 1.0
        self._titles = x_title, y_title, x_end

    def plot(
        self,
        x: Sequence[float] | np.ndarray,
        y: Sequence[float] | np.ndarray,
        top: float = 1.0,
        dot: tuple[float, float] | None = None,
    ) -> None:
        self.line, self._top, self._dot = np.column_stack([x, y]), top, dot
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        row = self.fontMetrics().height()
        margin = self.fontMetrics().horizontalAdvance("precision ")
        box = QRectF(self.rect()).adjusted(margin, 5, -5, -row - 1)
        left = QRectF(0, box.top(), margin - 4, box.height())
        below = QRectF(box.left(), box.bottom(), box.width(), row)
        x_title, y_title, x_end = self._titles

        def place(x: float, y: float) -> QPointF:
            return box.bottomLeft() + QPointF(x * box.width(), -y / self._top * box.height())

        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self.palette().windowText().color())
        painter.drawPolyline(QPolygonF([box.topLeft(), box.bottomLeft(), box.bottomRight()]))
        for area, alignment, text in (
            (left, _ALIGN.AlignRight | _ALIGN.AlignTop, f"{self._top:.2g}"),
            (left, _ALIGN.AlignRight | _ALIGN.AlignVCenter, y_title),
            (below.translated(-row, 0), _ALIGN.AlignLeft, "0"),
            (below, _ALIGN.AlignHCenter, x_title),
            (below, _ALIGN.AlignRight, x_end),
        ):
            painter.drawText(area, alignment, text)
        painter.setPen(QPen(QColor(ACCEPTED.colour), 2))
        painter.drawPolyline(QPolygonF([place(x, y) for x, y in self.line.tolist()]))
        if self._dot:
            painter.setPen(QPen(QColor(UNDECIDED.colour), 2))
            painter.drawEllipse(place(*self._dot), 4, 4)
        painter.end()
