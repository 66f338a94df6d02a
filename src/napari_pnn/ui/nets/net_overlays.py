"""Nets' outlines, mesh, keypoints and links, and regions' borders, drawn where they can be seen.

All is worked out in a job, for the part of the image that is in view, so an edit costs nothing.
Lines are drawn as vectors: a shapes layer takes seconds for as many, and compiles on first use.
"""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, QTimer, Signal

from napari_pnn.pnn.hnd import neighbour_links
from napari_pnn.pnn.intensity import RING_UM
from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.study.records import Image, Kind, Role
from napari_pnn.study.store import Study
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell import internals, recent
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.nets.patterns import Clustering, stored_clustering
from napari_pnn.workflows.nets.viewing import Square, ViewedNet, region_borders, view_nets

KEYPOINTS, LINKS, OUTLINES, BORDERS = "keypoints", "neighbour links", "outlines", "region borders"
MESH = "wall, gaps and holes"
_MESH_COLOURS = "#56B4E9", "#FF4040", "#F0A0D0"  # in that order
OUTLINE_COLOUR, REGION_COLOUR = "#00C08B", "#CC79A7"
_BORDER_COLOURS = {
    "glass": "#888888",
    "layers": "#56B4E9",
    "regions": REGION_COLOUR,
    "surface": "#E69F00",
}
# In screen pixels per µm: a net is then 6 across, and the knots of its mesh 3 apart.
_OUTLINES_FROM_ZOOM, _KEYPOINTS_FROM_ZOOM = 0.4, 3.0
_MESH_FROM_ZOOM = 7.0  # Lines along both sides of a wall then leave it in sight.
_LINE_PX = 1.3
_AFTER_MOVING_MS = 120
_BEYOND_THE_VIEW = 1.5


class NetOverlays(QObject):
    drawn = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        workspace, viewer = main_window.workspace, main_window.viewer
        super().__init__(workspace)
        self.drawn.connect(main_window.marks_changed)
        self.nets: list[ViewedNet] = []
        self.clustering: Clustering | None = None
        self.pattern_of: dict[int, int] = {}
        defaults = {KEYPOINTS: True, LINKS: False, OUTLINES: True, MESH: True}
        self.visible = defaults | recent.chosen("overlays", defaults)
        self._workspace, self._image_layer = workspace, main_window.image
        self._points = main_window.part(PointLayer)
        self._layers: dict[str, OwnLayer] = {
            name: OwnLayer(viewer) for name in (BORDERS, LINKS, MESH, KEYPOINTS, OUTLINES)
        }
        self._shows_ring = False
        self._chosen: int | None = None
        self._asked: tuple[object, ...] = ()
        self._square: Square | None = None
        self._borders_asked: tuple[object, ...] = ()
        self._ranged: set[Path] = set()
        self._soon = QTimer(self, singleShot=True, timeout=self._follow)
        main_window.image.replaced.connect(self._start_afresh)
        workspace.changed.connect(self._on_change)
        for signal in (workspace.points_changed, self._points.selection_changed):
            signal.connect(lambda: self._soon.start(0))
        for event in (viewer.scene.camera.events.zoom, viewer.scene.camera.events.center):
            event.connect(self._on_camera)

    @property
    def current(self) -> ViewedNet | None:
        """The net that was selected last. A cropped net is always the current one."""
        if self._workspace.holds(Kind.NETS):
            return next(iter(self.nets), None)
        return next((net for net in reversed(self.nets) if net.point.id == self._chosen), None)

    def set_visible(self, name: str, visible: bool) -> None:
        self.visible[name] = visible
        recent.choose("overlays", self.visible)
        self._draw()
        self._soon.start(0)

    def show_ring(self, is_shown: bool) -> None:
        """The ring in which the current net's background is taken."""
        self._shows_ring = is_shown
        self._draw()

    def _on_camera(self) -> None:
        self._soon.start(_AFTER_MOVING_MS)

    def _start_afresh(self) -> None:
        self.nets, self._chosen, self._asked, self._borders_asked = [], None, (), ()
        for own in self._layers.values():
            own.remove()
        self._on_change()
        self.drawn.emit()

    def _on_change(self) -> None:
        """More than points may be different."""
        study, image = self._workspace.study, self._workspace.image
        if not (study and image) or self._image_layer.layer is None or study.kind is Kind.SPINES:
            return
        if (asked := (study.folder, study.history.revision)) != self._borders_asked[:2]:
            self.clustering = stored_clustering(study)
            self.pattern_of = self.clustering.pattern_of if self.clustering else {}
            self._borders_asked = asked
            if study.kind is Kind.FIELDS:

                def arrived(borders: dict[str, list[np.ndarray]]) -> None:
                    if self._borders_asked is asked:
                        self._draw_borders(image, borders)

                self._workspace.run_latest(
                    "Finding regions", region_borders, study, image, then=arrived
                )
        self._soon.start(0)

    def _follow(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        if not (study and image) or self._image_layer.layer is None or study.kind is Kind.SPINES:
            return
        zoom = self._workspace.viewer.scene.camera.zoom
        for name in (BORDERS, OUTLINES, MESH):
            layer = self._layers[name].layer
            if layer is not None and not np.isclose(layer.edge_width, self._line_width(image)):
                layer.edge_width = self._line_width(image)
        for point in self._points.selected[-1:]:
            self._chosen = point.id if point.role == Role.PRIMARY else self._chosen
        is_cropped = study.kind is Kind.NETS
        has_detail = zoom >= _KEYPOINTS_FROM_ZOOM and (
            self.visible[KEYPOINTS] or self.visible[LINKS]
        )
        has_outlines = zoom >= _OUTLINES_FROM_ZOOM and self.visible[OUTLINES]
        has_mesh = zoom >= _MESH_FROM_ZOOM and self.visible[MESH]
        view = self._view(image) if has_detail or has_outlines or has_mesh else None
        wanted = {"with_keypoints": has_detail or is_cropped, "with_mesh": has_mesh or is_cropped}
        asked = study.history.revision, self._chosen, wanted, has_mesh, view is None
        if asked == self._asked and (view is None or (self._square and self._square.holds(view))):
            return
        self._asked, self._square = (
            asked,
            view and view._replace(reach=_BEYOND_THE_VIEW * view.reach),
        )
        if is_cropped:
            self._square = Square(0, 0, 1e9)

        def arrived(nets: list[ViewedNet]) -> None:
            if self._asked is asked:
                self.nets = nets
                self._draw()
                self.drawn.emit()

        if self._square is None and self._chosen is None:
            arrived([])
            return
        where = study, image, self._square, self._chosen
        self._workspace.run_latest("Measuring nets", view_nets, *where, **wanted, then=arrived)

    def _view(self, image: Image) -> Square:
        viewer = self._workspace.viewer
        canvas, camera = internals.canvas(viewer), viewer.scene.camera
        y, x = np.round(np.array(camera.center[-2:]) / image.voxel_um[1:]).tolist()
        return Square(y, x, max(canvas.width(), canvas.height()) / 2 / camera.zoom / image.pixel_um)

    def _line_width(self, image: Image) -> float:
        return _LINE_PX / self._workspace.viewer.scene.camera.zoom / image.pixel_um

    def _draw(self) -> None:
        study, image = self._workspace.study, self._workspace.image
        if study is None or image is None:
            return
        described = [net.description for net in self.nets if net.description]
        if described:
            self._use_study_range(study, described[0].full_scale)
        is_near = self._workspace.viewer.scene.camera.zoom >= _KEYPOINTS_FROM_ZOOM
        detailed = [net for net in described if len(net.keypoints) and is_near]
        knots = [_on_plane(image, net.point.z, net.keypoints) for net in detailed]
        s = study.settings
        links = [
            own[neighbour_links(net.working_keypoints, s.neighbours, s.reach_px)]
            for own, net in zip(knots, detailed, strict=True)
            if self.visible[LINKS]
        ]
        self._fill_lines(LINKS, image, links, ["#56B4E9"], 0.08 / image.pixel_um)
        self._fill_keypoints(image, knots if self.visible[KEYPOINTS] else [])
        self._fill_mesh(image)

        lines, colours = [], []
        for point, (_, outline), *_ in self.nets if self.visible[OUTLINES] else ():
            pattern = self.pattern_of.get(point.id) if point.is_counted else None
            lines.append(_segments(_on_plane(image, point.z, np.vstack([outline, outline[0]]))))
            colours.append(pattern_colour(pattern) if pattern else OUTLINE_COLOUR)
        if self._shows_ring and (net := self.current):
            turn = np.linspace(0, 2 * np.pi, 73)
            circle = np.column_stack([np.sin(turn), np.cos(turn)]) / image.pixel_um
            for radius_um in RING_UM:
                ring = net.intensity.outline.mean(axis=0) + radius_um * circle
                lines.append(_segments(_on_plane(image, net.point.z, ring))[::2])
                colours.append(OUTLINE_COLOUR)
        self._fill_lines(OUTLINES, image, lines, colours, self._line_width(image))

    def _draw_borders(self, image: Image, borders: dict[str, list[np.ndarray]]) -> None:
        lines = [_segments(line) for own in borders.values() for line in own]
        colours = [_BORDER_COLOURS[name] for name, own in borders.items() for _ in own]
        self._fill_lines(BORDERS, image, lines, colours, self._line_width(image))

    def _fill_lines(
        self,
        name: str,
        image: Image,
        lines: Sequence[np.ndarray],
        colours: Sequence[str],
        width: float,
    ) -> None:
        """Each line is (n, 2, axes): pairs of ends. A layer is kept, as adding one is slow."""
        own = self._layers[name]
        if not sum(map(len, lines)):
            if own.layer is not None and len(own.layer.data):
                own.layer.data = own.layer.data[:0]
            return
        start, end = np.concatenate(lines).swapaxes(0, 1)
        where = _placed(image, start.shape[1])
        layer = own.ensure(
            lambda: layers.Vectors(name=name, vector_style="line", opacity=1, **where)
        )
        shades = {colour: transform_color(colour)[0] for colour in set(colours)}
        by_line = [shades[colour] for colour, _ in zip(cycle(colours), lines, strict=False)]
        with internals.redrawing_once(layer):
            layer.data = np.stack([start, end - start], axis=1)
            layer.edge_width = width
        layer.edge_color = np.repeat(by_line, list(map(len, lines)), axis=0)
        layer.editable = False

    def _fill_mesh(self, image: Image) -> None:
        is_shown = (
            self.visible[MESH] and self._workspace.viewer.scene.camera.zoom >= _MESH_FROM_ZOOM
        )
        lines = [
            _on_plane(image, net.point.z, segments)
            for net in self.nets
            if is_shown and net.mesh
            for segments in (net.mesh.wall_edges, net.mesh.gap_lines, net.mesh.hole_edges)
        ]
        self._fill_lines(MESH, image, lines, _MESH_COLOURS, self._line_width(image))

    def _fill_keypoints(self, image: Image, knots: Sequence[np.ndarray]) -> None:
        own = self._layers[KEYPOINTS]
        if knots:
            where, size = _placed(image, knots[0].shape[1]), 0.25 / image.pixel_um
            own.ensure(
                lambda: layers.Points(
                    name=KEYPOINTS, size=size, face_color="#F0E442", border_width=0, **where
                )
            )
        if own.layer is not None:
            own.layer.data = np.concatenate(knots) if knots else own.layer.data[:0]
            own.layer.selected_data = set()
            own.layer.editable = False

    def _use_study_range(self, study: Study, full_scale: float) -> None:
        """Once for a study, so that the user's own choice of contrast stays."""
        layer = self._image_layer.layer
        if self.clustering and layer is not None and study.folder not in self._ranged:
            self._ranged.add(study.folder)
            layer.contrast_limits = np.array(self.clustering.display_range) * full_scale / 255


def _placed(image: Image, axes: int) -> dict[str, object]:
    """With two axes, a layer shows on every plane of a stack."""
    where = placement(image)
    where |= {"scale": where["scale"][-axes:], "units": where["units"][-axes:]}
    return where | {"ndim": axes, "projection_mode": "none"}


def _segments(line: np.ndarray) -> np.ndarray:
    return np.stack([line[:-1], line[1:]], axis=1)


def _on_plane(image: Image, z: float, points_yx: np.ndarray) -> np.ndarray:
    return points_yx if image.planes == 1 else np.insert(points_yx, 0, image.plane_at(z), axis=-1)
