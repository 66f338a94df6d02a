"""What takes the image's place on the Shapes page: a strip, a gallery by type, and plots."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QPainter, QPolygonF
from qtpy.QtWidgets import QGridLayout, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from napari_pnn.spines.morphology.measures import Shape
from napari_pnn.spines.morphology.types import TYPES, TypeMethod, TypeRules, type_sizes
from napari_pnn.spines.straightening import MARGIN_UM
from napari_pnn.study.history import Change
from napari_pnn.study.records import Point
from napari_pnn.ui.review import painting
from napari_pnn.ui.review.gallery_view import GalleryView, Tile
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import ReviewView
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.review.strip_view import Place, StripView
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import text
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.ui.spines.shapes.editor import (
    NO_TYPE_COLOUR,
    TYPE_COLOURS,
    TYPE_KEYS,
    Handle,
    ShapeEditor,
    handles_of,
    lines_of,
)
from napari_pnn.ui.spines.shapes.scatter_plot import Axis, ScatterPlot
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.spines.strips import StraightDendrite

_PART_UM = 60
_NO_TYPE, _PICKED_COLOUR = "no type", "#F0E442"


class ShapeView(ReviewView):
    left = Signal()
    """The user wants the image back."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window.workspace.window, visible=False)
        self.main_window = main_window
        self.editor = main_window.part(ShapeEditor)
        self.seeing = main_window.part(Seeing)
        self.build()
        self.editor.changed.connect(self.refresh)
        self.seeing.changed.connect(self.refresh)

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError

    def undecided(self) -> list[Point]:
        return []

    def accept_and_go_on(self) -> None:
        """Spines are accepted on the Review page."""

    def return_to(self, changes: Sequence[Change]) -> None:
        self.refresh()

    def leave(self) -> None:
        self.left.emit()

    def show_on_image(self, point_id: int) -> None:
        self.leave()
        self.editor.go_to(self.editor.points[point_id])

    def typed(self) -> list[Point]:
        """The spines that have both a type and the sizes for one."""
        shapes, points = self.editor.shapes, self.editor.points.values()
        return [
            p for p in points if shapes and not p.excluded and shapes.sites[p.id] in shapes.types
        ]


class ShapeStrip(ShapeView):
    """The current dendrite, straightened, a stretch at a time."""

    def build(self) -> None:
        self.strip, self._part = StripView(), 0
        self.shown: StraightDendrite | None = None
        self._held: tuple[Place | None, tuple[Point, Handle] | None] = None, None
        self._dendrites = self.main_window.part(DendriteEditor)
        self._points = self.main_window.part(PointLayer)
        self._key: object = None
        self._paths: list[tuple[Point, list[np.ndarray]]] = []
        self._title = text()
        bar = QHBoxLayout()
        bar.addWidget(self._title, stretch=1)
        for title, by in (("Previous stretch", -1), ("Next stretch", 1)):
            bar.addWidget(_button(title, partial(self._step, by)))
        column = QVBoxLayout(self)
        column.addLayout(bar)
        column.addWidget(self.strip, stretch=1)
        self.strip.overlays.append(self._paint)
        self.strip.clicked.connect(self._click)
        self.strip.dragged.connect(self._drag)
        self.editor.dragged.connect(self.refresh)
        self._dendrites.changed.connect(self.refresh)
        self.main_window.image.replaced.connect(self.refresh)
        self._points.selection_changed.connect(self.follow_selection)

    def follow_selection(self) -> None:
        layout, chosen = self._dendrites.layout, self.editor.chosen[:1]
        self.refresh()
        is_in_view = self.shown and any(one.point in chosen for one in self.shown.points)
        if layout and chosen and not is_in_view:
            if (number := layout.assign_points(chosen).dendrite[0]) >= 0:
                self._dendrites.choose(layout.dendrites[number])  # which drops the selection
                self._points.select(chosen)
        elif self.shown and chosen:
            along_um = next(one.place[0] for one in self.shown.points if one.point in chosen)
            self._part = int((along_um + MARGIN_UM) // self._parts()[1])
            self.refresh()

    def refresh(self) -> None:
        layout, dendrite, image = (
            self._dendrites.layout,
            self._dendrites.current,
            self.main_window.workspace.image,
        )
        load = self.main_window.image.read(image) if image else None
        is_ready = load and load.done() and not load.exception()
        if not (
            layout and dendrite and image and load and is_ready and layout.image.id == image.id
        ):
            self.shown, self._key, self._paths = None, None, []
            self._title.setText("There is no dendrite here. Trace one on the Dendrites page.")
            self.strip.show_strip(None)
            return
        self.shown = shown = StraightDendrite.of(layout, dendrite, self.editor.here, 0)
        if (key := (shown.key, self.seeing.gain)) != self._key:
            self._key, strip = key, shown.straightening.project(load.result().stack, shown.deep)
            low, high, gamma = painting.Contrast.for_spines(strip.pixels)
            contrast = painting.Contrast(low, low + (high - low) / self.seeing.gain, gamma)
            self.strip.show_strip(strip, contrast.levels(strip.pixels))
        count, each_um = self._parts()
        self._part = min(max(self._part, 0), count - 1)
        start_um = self._part * each_um - MARGIN_UM
        self.strip.stretch, self.strip.shows_marks = (
            (start_um, start_um + each_um),
            self.seeing.shows_marks,
        )
        self._title.setText(
            f"Dendrite {dendrite.number}, stretch {self._part + 1} of {count}. "
            "Click a spine, then drag its squares."
        )
        self._paths = []
        for point, (along_um, _), _ in shown.points:
            if 0 <= along_um - start_um <= each_um and (outline := self.editor.outline_of(point)):
                paths = [*lines_of(outline), np.array([at for _, at in handles_of(outline)])]
                flat = np.insert(np.vstack(paths) / image.voxel_um[1:], 0, point.z, axis=1)
                ends = np.cumsum(list(map(len, paths)))[:-1]
                self._paths.append((point, np.split(shown.straightening.to_strip(flat), ends)))
        self.strip.update()

    def on_screen(self, point: Point) -> list[list[QPointF]]:
        """Its lines and, last, its handles, all in the row of its head."""
        paths = next(paths for one, paths in self._paths if one.id == point.id)
        middle, scale = paths[2].mean(axis=0), self.strip.px_per_um
        at = self.strip.to_widget(middle)
        return [[at + QPointF(*offset) for offset in (path - middle) * scale] for path in paths]

    def _parts(self) -> tuple[int, float]:
        whole_um = (self.shown.straightening.length_um if self.shown else 0) + 2 * MARGIN_UM
        count = int(whole_um // _PART_UM) + 1
        return count, whole_um / count

    def _step(self, by: int) -> None:
        layout, current = self._dendrites.layout, self._dendrites.current
        self._part += by
        if layout and current and not 0 <= self._part < self._parts()[0]:
            order, self._part = sorted(layout.dendrites, key=lambda one: one.number), 0
            self._dendrites.choose(order[(order.index(current) + by) % len(order)])
        self.refresh()

    def _paint(self, painter: QPainter) -> None:
        chosen = self.editor.chosen[:1]
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for point, _ in self._paths:
            *lines, handles = self.on_screen(point)
            painter.setPen(
                painting.thin_pen("white" if point in chosen else self.editor.colour_of(point), 1)
            )
            for line in lines:
                painter.drawPolyline(QPolygonF(line))
            for at in handles if point in chosen else ():
                painter.drawRect(QRectF(at.x() - 3, at.y() - 3, 6, 6))

    def _in_image(self, place: Place) -> np.ndarray:
        assert self.shown is not None
        line = self.shown.straightening
        return (line.to_stack(np.array(place))[0] * line.voxel_um)[1:]

    def _click(self, along_um: float, across_um: float) -> None:
        if self.shown:
            points = [one.point for one in self.shown.points]
            self.editor.select_near(points, self._in_image((along_um, across_um)))

    def _drag(self, start: Place, now: Place, is_released: bool) -> None:
        if self.shown and self.strip.shows_marks:
            if start != self._held[0]:
                self._held = (
                    start,
                    self.editor.handle_at(self._in_image(start), self.strip.px_per_um),
                )
            if held := self._held[1]:
                self.editor.drag(*held, self._in_image(now), is_released)
        if is_released:
            self._held = None, None


class TypeGallery(ShapeView):
    """A row for each type, over the whole study. The least typical spines come first."""

    def build(self) -> None:
        self.rows = {name: GalleryView(tile_px=104) for name in (*TYPES, _NO_TYPE)}
        self._titles = {name: text() for name in self.rows}
        self._pages = dict.fromkeys(self.rows, 0)
        column = QVBoxLayout(self)
        column.setSpacing(2)
        how_to = (
            "The least typical come first. Click the wrong ones, then press the key of their true "
            "type. Right-click shows a spine in its image."
        )
        column.addWidget(text(how_to))
        for name, row in self.rows.items():
            self._titles[name].setStyleSheet(f"color: {TYPE_COLOURS.get(name, NO_TYPE_COLOUR)}")
            grid = QGridLayout(side := QWidget(minimumWidth=110, maximumWidth=110))
            grid.addWidget(self._titles[name], 0, 0, 1, 2)
            for place, (title, by) in enumerate((("←", -1), ("→", 1))):
                grid.addWidget(_button(title, partial(self._turn, name, by)), 1, place)
            column.addLayout(line := QHBoxLayout(), stretch=1)
            line.addWidget(side)
            line.addWidget(row)
            row.when_empty = "None"
            row.overlays.append(self._paint)
            row.tile_clicked.connect(self._pick)
            row.tile_right_clicked.connect(self.show_on_image)
            row.capacity_changed.connect(self.refresh)

    def refresh(self) -> None:
        shapes, study = self.editor.shapes, self.main_window.workspace.study
        if not (shapes and study):
            return
        points = [p for p in self.editor.points.values() if shapes.shape_of(p) and not p.excluded]
        measured = [shapes.shapes[shapes.sites[point.id]] for point in points]
        sizes = type_sizes([shape.outline for shape in measured])
        likelihoods = dict(
            zip(TYPES, study.settings_for(TypeRules).probabilities(sizes).T, strict=True)
        )
        names = np.array([shapes.type_of(point) or _NO_TYPE for point in points], str)
        is_set = np.array([bool(point.tag) for point in points])
        for name, row in self.rows.items():
            order = np.argsort(likelihoods.get(name, -sizes[:, 1]) + is_set, kind="stable")
            own = order[names[order] == name]
            pages = max(-(-len(own) // row.capacity), 1)
            page = self._pages[name] = min(max(self._pages[name], 0), pages - 1)
            row.shows_marks = self.seeing.shows_marks
            row.show_tiles(
                [
                    self._tile(points[n], measured[n])
                    for n in own[page * row.capacity :][: row.capacity]
                ]
            )
            key = [TYPE_KEYS[name].label] if name in TYPE_KEYS else []
            lines = (
                name.capitalize(),
                *key,
                counted(len(own), "spine"),
                f"Page {page + 1} of {pages}",
            )
            self._titles[name].setText("\n".join(lines))

    def _tile(self, point: Point, shape: Shape) -> Tile:
        picture = painting.picture(shape.picture / 255 * self.seeing.gain)
        frame = _PICKED_COLOUR if point.id in (self.editor.picked or ()) else ""
        return Tile(point.id, picture, "set by hand" * bool(point.tag), frame)

    def _turn(self, name: str, by: int) -> None:
        self._pages[name] += by
        self.editor.picked = set()  # or a key would move what is out of sight
        self.editor.changed.emit()

    def _pick(self, point_id: int) -> None:
        self.editor.picked = (self.editor.picked or set()) ^ {point_id}
        self.editor.changed.emit()

    def _paint(self, painter: QPainter, tile: Tile, box: QRectF) -> None:
        point, shapes = self.editor.points.get(tile.id), self.editor.shapes
        if point and shapes and (shape := shapes.shape_of(point)) and shape.is_outlined:
            *middle_um, width_um = shape.picture_frame
            offsets = (shape.outline.polygon - middle_um) * box.width() / width_um
            painter.setPen(painting.thin_pen(tile.colour or self.editor.colour_of(point), 1))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPolygon(QPolygonF([box.center() + QPointF(x, y) for y, x in offsets]))


class TypePlots(ShapeView):
    """Every spine of the study by its sizes and type, with the limits that are in use."""

    def build(self) -> None:
        self.plots = sizes, ratios, channel = [ScatterPlot() for _ in range(3)]
        self.channel = ""
        self._legend = {name: text() for name in TYPES}
        grid = QGridLayout(self)
        for column, (name, label) in enumerate(self._legend.items()):
            label.setStyleSheet(f"color: {TYPE_COLOURS[name]}")
            grid.addWidget(label, 0, column)
        grid.addWidget(
            text("Click a dot to see its spine. Ringed types were set by hand."), 1, 0, 1, 4
        )
        grid.addWidget(sizes, 2, 0, 1, 2)
        grid.addWidget(ratios, 2, 2, 1, 2)
        grid.addWidget(channel, 3, 0, 1, 4)
        grid.setRowStretch(2, 1)
        for plot in self.plots:
            plot.dot_clicked.connect(self.show_on_image)

    def refresh(self) -> None:
        shapes, study, points = self.editor.shapes, self.main_window.workspace.study, self.typed()
        if not (shapes and study):
            return
        measured = [shapes.shapes[shapes.sites[point.id]] for point in points]
        length, head, neck = type_sizes([shape.outline for shape in measured]).T
        colours = np.array([self.editor.colour_of(point) for point in points], str)
        counts = Counter(map(shapes.type_of, points))
        for name, label in self._legend.items():
            label.setText(f"● {name}: {counts[name]:,} ({counts[name] / max(len(points), 1):.0%})")
        lengths, heads, ratios, necks = _limits(study.settings_for(TypeRules))
        of_head = Axis("Head diameter (µm)", head, heads)
        self.plots[0].plot(Axis("Length (µm)", length, lengths), of_head, points, colours)
        slender = Axis("Length / head diameter", length / head, ratios)
        self.plots[1].plot(
            slender, Axis("Head diameter / neck width", head / neck, necks), points, colours
        )
        self.plots[2].setVisible(self.channel in shapes.thresholds)
        if self.channel in shapes.thresholds:
            lit = [n for n, shape in enumerate(measured) if self.channel in shape.lights]
            means = np.array([measured[n].lights[self.channel].mean for n in lit])
            title = "Mean brightness in the second channel, above the background"
            brightness = Axis(title, means, [shapes.thresholds[self.channel]])
            of_head = Axis(of_head.title, head[lit])
            self.plots[2].plot(brightness, of_head, [points[n] for n in lit], colours[lit])


def _limits(rules: TypeRules) -> tuple[list[float], ...]:
    """Of length, head diameter, length over head, and head over neck."""
    if rules.type_method == TypeMethod.RODRIGUEZ:
        return [], [rules.mushroom_head_um], [rules.thin_ratio], [rules.neck_ratio]
    if rules.type_method == TypeMethod.RISHER:
        lengths = [rules.long_thin_length_um, rules.filopodium_length_um]
        return lengths, [rules.golgi_mushroom_head_um], [rules.golgi_thin_ratio], []
    return [], [], [], []


def _button(title: str, action: partial[None]) -> QPushButton:
    button = QPushButton(title, focusPolicy=Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: action())
    return button
