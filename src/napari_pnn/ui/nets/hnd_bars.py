"""A net's HND as bars: a cluster for each neighbour, and in it a bar for each distance."""

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget


class HndBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values = np.zeros((0, 0))
        self._colour = QColor()
        self.setFixedHeight(64)

    def set_values(self, values: np.ndarray, colour: str) -> None:
        self.values, self._colour = values, QColor(colour)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.values.size:
            return
        painter = QPainter(self)
        painter.setPen(self.palette().windowText().color())
        neighbours, bins = self.values.shape
        line = self.fontMetrics().height()
        floor, cluster = self.height() - line, self.width() / neighbours
        width = cluster / (bins + 1)
        heights = self.values / (self.values.max() or 1) * (floor - 2)
        for (neighbour, step), height in np.ndenumerate(heights):
            left = neighbour * cluster + (step + 0.5) * width
            shade = self._colour.darker(100 + round(90 * step / bins))
            painter.fillRect(QRectF(left, floor - height - 1, width - 1, height + 1), shade)
        for neighbour in range(neighbours):
            title = _ordinal(neighbour + 1) if neighbour else "nearest"
            place = QRectF(neighbour * cluster, floor, cluster, line)
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, title)
        painter.end()


def _ordinal(number: int) -> str:
    return {2: "2nd", 3: "3rd"}.get(number, f"{number}th")
