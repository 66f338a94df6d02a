"""One spine from above, from the side, and plane by plane; and the key to the marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_pnn.spines.straightening import Straightening
from napari_pnn.ui.review import painting
from napari_pnn.ui.review.painting import Contrast, Outline

_HALF_UM = 2.8
_CLEAR_UM = 0.9  # ticks keep this far from the middle of the head
_PLANES_APART_UM = 0.8
_PLACES = 7
_LINE_PX, _GAP_PX = 17, 4


class _Picture(NamedTuple):
    slot: int
    caption: str
    pixels: QImage
    has_ticks: bool = True


class CloseUp(QWidget):
    """All pictures are turned as the strip is, and share their scale and contrast."""

    def __init__(self, when_empty: str) -> None:
        super().__init__()
        self.title = ""
        self.pictures: list[_Picture] = []
        self.shows_marks = True
        self._when_empty = when_empty
        self.setFixedHeight(100 + 2 * _LINE_PX + _GAP_PX)

    def clear(self) -> None:
        self.title, self.pictures = "", []
        self.update()

    def show_spine(
        self,
        line: Straightening,
        stack: np.ndarray,
        position: Sequence[float],
        contrast: Contrast,
        title: str,
    ) -> None:
        planes, block = line.block_around(stack, np.array(position), _HALF_UM)
        levels, z_um = contrast.levels(block), line.voxel_um[0]
        self.title = title
        self.pictures = [_Picture(0, "From above", painting.picture(levels.max(axis=0)))]
        if len(stack) > 1:
            side = _from_the_side(levels, (planes - position[0]) * z_um, line.step_um, z_um)
            self.pictures.append(_Picture(1, "From the side", painting.picture(side)))
            own = int(np.abs(planes - position[0]).argmin())
            every = max(round(_PLANES_APART_UM / z_um), 1)
            for slot, n in enumerate(own + every * np.arange(-2, 3), start=2):
                if 0 <= n < len(planes):
                    depth = f"{(n - own) * z_um:+.1f} µm".replace("-", "−")
                    caption = "Its plane" if n == own else depth
                    picture = painting.picture(levels[n])
                    self.pictures.append(_Picture(slot, caption, picture, n == own))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        centred = Qt.AlignmentFlag.AlignCenter
        room = self.height() - 2 * _LINE_PX - _GAP_PX
        side = min(room, self.width() / _PLACES - 2 * _GAP_PX)
        left = (self.width() - _PLACES * (side + _GAP_PX) - _GAP_PX) / 2
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setPen(painting.INK)
            painter.drawText(QRectF(0, 0, self.width(), _LINE_PX), centred, self.title)
            if not self.pictures:
                painter.drawText(self.rect(), centred | Qt.TextFlag.TextWordWrap, self._when_empty)
            for slot, caption, pixels, has_ticks in self.pictures:
                x = left + slot * (side + _GAP_PX) + 2 * _GAP_PX * (slot > 1)
                box = QRectF(x, _LINE_PX + _GAP_PX, side, side)
                painter.drawImage(box, pixels)
                painter.setPen(painting.INK)
                painter.drawText(QRectF(x, box.bottom(), side, _LINE_PX), centred, caption)
                if has_ticks and self.shows_marks:
                    painter.setPen(painting.thin_pen(painting.PROPOSED.colour))
                    painting.paint_ticks(painter, box.center(), side * _CLEAR_UM / (2 * _HALF_UM))


def _from_the_side(
    levels: np.ndarray, depths_um: np.ndarray, step_um: float, z_um: float
) -> np.ndarray:
    """A cut through the head and the shaft, seen along the dendrite. Depth runs to the right."""
    middle, reach = levels.shape[2] // 2, round(_CLEAR_UM / 2 / step_um)
    cut = levels[..., middle - reach : middle + reach + 1].max(axis=2)
    wanted_um = (np.arange(levels.shape[2]) - middle) * step_um
    is_imaged = (wanted_um >= depths_um[0] - z_um / 2) & (wanted_um <= depths_um[-1] + z_um / 2)
    return np.array([np.interp(wanted_um, depths_um, row) * is_imaged for row in cut.T])


class Legend(QWidget):
    """Names the kinds of mark that it is given."""

    def __init__(self) -> None:
        super().__init__()
        self._outlines: list[Outline] = []
        self.setFixedHeight(_LINE_PX + 2 * _GAP_PX)

    def show_outlines(self, outlines: Sequence[Outline]) -> None:
        self._outlines = list(outlines)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        widths = [self.fontMetrics().horizontalAdvance(one.name) + 32 for one in self._outlines]
        x, y = max((self.width() - sum(widths)) / 2, 0), self.height() / 2
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for outline, width in zip(self._outlines, widths, strict=True):
                centre = QPointF(x + 10, y + 8 * outline.is_crossed + 2 * (not outline.is_square))
                painting.paint_mark(painter, centre, 6, outline, side=-1)
                painter.setPen(painting.INK)
                box = QRectF(x + 21, 0, width, self.height())
                painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, outline.name)
                x += width
