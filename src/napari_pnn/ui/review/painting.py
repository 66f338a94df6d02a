"""Pixels and marks, as the strips and the galleries paint them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen

from napari_pnn.study.records import OVER_SHAFT as LIES_OVER_SHAFT
from napari_pnn.study.records import Point, Status
from napari_pnn.ui.review import point_style

BACKGROUND = QColor("#14161a")
INK = QColor("#c8ccd2")
_OPENING_DEGREES = 150
_DOUBTFUL_SHARE = 0.25  # of the way from the threshold to certainty
_NEAR_MISS_SHARE = 0.4  # of the threshold


class Contrast(NamedTuple):
    low: float
    high: float
    gamma: float = 1.0

    @classmethod
    def for_spines(cls, pixels: np.ndarray) -> "Contrast":
        """The shaft is let saturate, and faint necks are lifted."""
        low, high = np.percentile(pixels, [10, 98]).tolist()
        return cls(low, high, 0.7)

    def levels(self, pixels: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        shares = (np.asarray(pixels, np.float32) - self.low) / (self.high - self.low or 1)
        return np.nan_to_num(shares).clip(0, 1) ** self.gamma


def picture(levels: np.ndarray) -> QImage:
    """From levels between 0 and 1: grey, or with red, green and blue along a third axis."""
    rgb = np.broadcast_to(np.atleast_3d(levels), (*levels.shape[:2], 3))
    height, width, _ = rgb.shape
    data = (255 * rgb.clip(0, 1)).astype(np.uint8).tobytes()
    return QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


@dataclass(frozen=True)
class Outline:
    """How a mark is drawn. Each differs in its line as well as in its colour."""

    name: str
    colour: str
    line: Qt.PenStyle = Qt.PenStyle.SolidLine
    opacity: float = 1.0
    is_crossed: bool = False
    is_square: bool = False


_DASH, _DOT = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
ACCEPTED = Outline("accepted", point_style.ACCEPTED.colour)
PROPOSED = Outline("undecided", point_style.UNDECIDED.colour)
DOUBTFUL = Outline("doubtful", "#FF5F45", _DASH)
OVER_SHAFT = Outline("over the shaft", "#F0E442", is_square=True)
OVER_SHAFT_LEFT_OUT = Outline("over the shaft, not counted", "#F0E442", _DOT, 0.6, is_square=True)
NOT_COUNTED = Outline("not counted here", "#9AA0A8", opacity=0.6)
NEAR_MISS = Outline("low confidence", "#FFFFFF", _DOT, opacity=0.4)
REJECTED = Outline("rejected", point_style.REJECTED.colour, is_crossed=True)


def outline_of(point: Point, threshold: float) -> Outline | None:
    """None for a proposal so far below the threshold that it is not worth a look."""
    score = 1.0 if point.score is None else point.score
    if point.status == Status.REJECTED:
        return REJECTED
    if point.status == Status.PROPOSED and score < threshold:
        is_near = score >= _NEAR_MISS_SHARE * threshold and not point.excluded
        return NEAR_MISS if is_near else None
    if point.excluded:
        return OVER_SHAFT_LEFT_OUT if point.excluded == LIES_OVER_SHAFT else NOT_COUNTED
    if point.status == Status.ACCEPTED:
        return ACCEPTED
    if point.over_shaft:
        return OVER_SHAFT
    return DOUBTFUL if score < threshold + _DOUBTFUL_SHARE * (1 - threshold) else PROPOSED


def thin_pen(colour: str | QColor, width: float = 1.3) -> QPen:
    pen = QPen(QColor(colour), width)
    pen.setCosmetic(True)
    return pen


def paint_mark(
    painter: QPainter,
    centre: QPointF,
    radius: float,
    outline: Outline,
    *,
    side: float = 0,
    is_bold: bool = False,
) -> None:
    """A thin line around a spine, never on it. It is open towards the shaft, where the neck is.

    `side` is positive for a spine below the shaft, negative above it, and 0 for a closed line.
    """
    colour = QColor(outline.colour)
    colour.setAlphaF(1.0 if is_bold else outline.opacity)
    pen = thin_pen(colour, 2.6 if is_bold else 1.3)
    pen.setStyle(outline.line)
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    box = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
    if outline.is_crossed:
        at = centre + QPointF(0, radius + 2 if side > 0 else -radius - 2)
        for arm in (QPointF(3.5, 3.5), QPointF(3.5, -3.5)):
            painter.drawLine(at - arm, at + arm)
    elif outline.is_square:
        painter.drawRect(box)
    elif side:
        start = (90 if side > 0 else 270) + _OPENING_DEGREES // 2
        painter.drawArc(box, 16 * start, 16 * (360 - _OPENING_DEGREES))
    else:
        painter.drawEllipse(box)


def paint_ticks(painter: QPainter, centre: QPointF, radius: float) -> None:
    """Four short lines that point at something from outside it."""
    for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
        painter.drawLine(centre + way * radius, centre + way * (radius + 7))
