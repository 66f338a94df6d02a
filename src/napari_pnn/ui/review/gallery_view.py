"""A page of small pictures to click on. It knows no study: it shows, and says what was done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_pnn.ui.review import painting

_GAP_PX, _CAPTION_PX = 6, 16
_STRUCK = QColor(20, 22, 26, 130)


@dataclass(frozen=True)
class Tile:
    id: int
    picture: QImage
    """Square, with its subject in the middle: see `painting.picture`."""
    caption: str = ""
    colour: str = ""
    """Of its frame, if it has one."""
    is_struck: bool = False


class GalleryView(QWidget):
    """It never scrolls, so that nothing is accepted out of sight: give it `capacity` tiles."""

    tile_clicked = Signal(int)
    tile_right_clicked = Signal(int)
    capacity_changed = Signal()

    def __init__(self, tile_px: int = 110) -> None:
        super().__init__()
        self.tiles: list[Tile] = []
        self.shows_marks = True
        self.mark_share = 0.0
        """How far from the middle four ticks point at the subject, in tiles. 0 draws none."""
        self.when_empty = ""
        self.overlays: list[Callable[[QPainter, Tile, QRectF], None]] = []
        """Each paints on every tile, given where its picture is."""
        self._tile_px = tile_px
        self._pointed_id: int | None = None
        self._capacity = 0
        self.setMouseTracking(True)
        self.setMinimumSize(tile_px + _GAP_PX, tile_px + _GAP_PX + _CAPTION_PX)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def capacity(self) -> int:
        columns, rows, _ = self._grid()
        return columns * rows

    @property
    def shown(self) -> list[Tile]:
        return self.tiles[: self.capacity]

    def show_tiles(self, tiles: Sequence[Tile]) -> None:
        self.tiles = list(tiles)
        self.update()

    def box_of(self, place: int) -> QRectF:
        """Where the picture of the tile at this place on the page is."""
        columns, _, side = self._grid()
        row, column = divmod(place, columns)
        left = (self.width() - columns * (side + _GAP_PX) + _GAP_PX) / 2
        top = _GAP_PX + row * (side + _GAP_PX + _CAPTION_PX)
        return QRectF(left + column * (side + _GAP_PX), top, side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), painting.BACKGROUND)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for place, tile in enumerate(self.shown):
                self._paint_tile(painter, tile, self.box_of(place))
            if not self.tiles:
                painter.setPen(painting.INK)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.when_empty)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.capacity != self._capacity:
            self._capacity = self.capacity
            self.capacity_changed.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (tile_id := self._id_at(event.position())) is not None:
            if event.button() == Qt.MouseButton.LeftButton:
                self.tile_clicked.emit(tile_id)
            elif event.button() == Qt.MouseButton.RightButton:
                self.tile_right_clicked.emit(tile_id)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click would take back the first."""

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point_at(self._id_at(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def _point_at(self, tile_id: int | None) -> None:
        if tile_id != self._pointed_id:
            self._pointed_id = tile_id
            self.update()

    def _id_at(self, at: QPointF) -> int | None:
        hits = (tile.id for n, tile in enumerate(self.shown) if self.box_of(n).contains(at))
        return next(hits, None)

    def _grid(self) -> tuple[int, int, float]:
        """Columns, rows, and the side to which the pictures can then grow."""
        columns = max(self.width() // (self._tile_px + _GAP_PX), 1)
        rows = max(self.height() // (self._tile_px + _GAP_PX + _CAPTION_PX), 1)
        side = min(self.width() / columns, self.height() / rows - _CAPTION_PX) - _GAP_PX
        return columns, rows, side

    def _paint_tile(self, painter: QPainter, tile: Tile, box: QRectF) -> None:
        painter.drawImage(box, tile.picture)
        if self.shows_marks:
            painter.setClipRect(box)
            for overlay in self.overlays:
                overlay(painter, tile, box)
            painter.setClipping(False)
            painter.setPen(painting.thin_pen(tile.colour or painting.PROPOSED.colour))
            if self.mark_share:
                painting.paint_ticks(painter, box.center(), self.mark_share * box.width())
        colour = painting.REJECTED.colour if tile.is_struck else tile.colour
        if tile.is_struck:
            painter.fillRect(box, _STRUCK)
            painter.setPen(painting.thin_pen(colour, 2))
            painter.drawLine(box.topLeft(), box.bottomRight())
            painter.drawLine(box.topRight(), box.bottomLeft())
        if colour or tile.id == self._pointed_id:
            painter.setPen(painting.thin_pen(colour or "white", 1 + (tile.id == self._pointed_id)))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(box)
        painter.setPen(painting.INK)
        below = QRectF(box.left(), box.bottom(), box.width(), _CAPTION_PX + 2)
        painter.drawText(below, Qt.AlignmentFlag.AlignCenter, tile.caption)
