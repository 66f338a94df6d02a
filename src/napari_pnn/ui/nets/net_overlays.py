"""Keypoints, their links, and each net's crop in its pattern's colour, drawn over the image."""

from pathlib import Path

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Signal

from napari_pnn.pnn.hnd import neighbour_links
from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell import recent
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.nets.describing import Net, marked_nets
from napari_pnn.workflows.nets.intensity import MeasuredNet, drawn_shapes, measure_image
from napari_pnn.workflows.nets.patterns import Clustering, stored_clustering

KEYPOINTS, LINKS, OUTLINES = "keypoints", "neighbour links", "patterns"
_MOST_DRAWN = 100  # With more nets in an image, only the one in hand is overlaid.


class NetOverlays(QObject):
    drawn = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        workspace, image_layer = main_window.workspace, main_window.image
        points = main_window.part(PointLayer)
        super().__init__(workspace)
        self.drawn.connect(main_window.marks_changed)
        self.measured: list[MeasuredNet] = []
        self.clustering: Clustering | None = None
        self.pattern_of: dict[int, int] = {}
        self.is_clustering_current = False
        self._seen: tuple[Path, int] | None = None
        self.visible = recent.chosen("overlays", {KEYPOINTS: True, LINKS: False, OUTLINES: True})
        self._workspace = workspace
        self._image_layer = image_layer
        self._points = points
        self._layers: dict[str, layers.Layer] = {}
        self._wanted = ""
        self._ranged: set[Path] = set()
        for signal in (image_layer.replaced, workspace.changed, workspace.points_changed):
            signal.connect(self._follow)
        points.selection_changed.connect(self._on_selection)

    @property
    def current(self) -> MeasuredNet | None:
        """The selected net, or else the one that was marked last."""
        selected = {point.id for point in self._points.selected}
        chosen = [each for each in self.measured if each.net.point.id in selected] or self.measured
        return chosen[-1] if chosen else None

    def set_visible(self, name: str, visible: bool) -> None:
        self.visible[name] = visible
        recent.choose("overlays", self.visible)
        self._draw()

    def _follow(self) -> None:
        study, image, under = self._workspace.study, self._workspace.image, self._image_layer.layer
        self._read_clustering(study)
        if not (study and image) or under is None or study.kind is Kind.SPINES:
            self._wanted = ""
            self._take([])
            return
        marks = [(point.id, point.position, point.excluded) for point in marked_nets(study, image)]
        shapes = [shape.id for shape in drawn_shapes(study, image)]
        inputs = self.clustering and self.clustering.inputs
        wanted = digest(id(under), marks, shapes, vars(study.settings), inputs)
        if wanted == self._wanted:
            return
        self._wanted = wanted

        def arrived(measured: list[MeasuredNet]) -> None:
            if wanted == self._wanted:
                self._take(measured)

        if not marks:
            self._take([])
            return
        self._workspace.run_latest("Measuring nets", measure_image, study, image, then=arrived)

    def _read_clustering(self, study: Study | None) -> None:
        """It covers the whole study, so stepping from image to image must not read it again."""
        seen = (study.folder, study.history.revision) if study else None
        if seen != self._seen:
            self._seen, self.clustering = seen, stored_clustering(study) if study else None
            self.pattern_of = self.clustering.pattern_of if self.clustering else {}
            self.is_clustering_current = bool(
                study and self.clustering and self.clustering.is_current(study)
            )

    def _take(self, measured: list[MeasuredNet]) -> None:
        if measured or self.measured:
            self.measured = measured
            self._draw()
            self.drawn.emit()

    def _on_selection(self) -> None:
        if len(self.measured) > _MOST_DRAWN:
            self._draw()

    def _draw(self) -> None:
        """Layers are refilled: adding one is slow, and would cut short what the mouse is doing."""
        viewer, study, current = self._workspace.viewer, self._workspace.study, self.current
        active = viewer.layers.selection.active
        for name, layer in list(self._layers.items()):
            if not (current and self.visible[name] and layer in viewer.layers):
                del self._layers[name]
                if layer in viewer.layers:
                    viewer.layers.remove(layer)
        if current and study:
            shown = self.measured if len(self.measured) <= _MOST_DRAWN else [current]
            self._use_study_range(study, current.net)
            fillers = {LINKS: _fill_links, KEYPOINTS: _fill_keypoints, OUTLINES: self._fill_crops}
            for name in filter(self.visible.get, fillers):
                if name not in self._layers:
                    self._layers[name] = viewer.add_layer(_empty_layer(name, current.net.image))
                fillers[name](self._layers[name], study, [each.net for each in shown])
                self._layers[name].editable = False
        if active in viewer.layers:
            viewer.layers.selection.active = active

    def _use_study_range(self, study: Study, net: Net) -> None:
        """Once for a study, so that the user's own choice of contrast stays."""
        layer = self._image_layer.layer
        if self.clustering and layer is not None and study.folder not in self._ranged:
            self._ranged.add(study.folder)
            layer.contrast_limits = np.array(self.clustering.display_range) * net.full_scale / 255

    def _fill_crops(self, layer: layers.Shapes, study: Study, nets: list[Net]) -> None:
        image = nets[0].image
        patterns = [None if n.point.excluded else self.pattern_of.get(n.point.id) for n in nets]
        colours = [pattern_colour(pattern) for pattern in patterns]
        half = np.inf if study.kind is Kind.NETS else study.settings.crop_um / 2 / image.pixel_um
        corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * half
        inside = (0, 0), (image.height - 1, image.width - 1)
        layer.data = []
        layer.add_rectangles(
            [_on_plane(n, np.clip(corners + n.point.position[1:], *inside)) for n in nets],
            edge_color=colours,
        )
        layer.features = {"label": ["" if p is None else f"Pattern {p}" for p in patterns]}
        layer.text = {"string": "{label}", "color": colours, "anchor": "upper_left", "size": 11}


def _empty_layer(name: str, image: Image) -> layers.Layer:
    where = placement(image)
    where |= {"name": name, "ndim": len(where["scale"])}
    if name == OUTLINES:
        width = min(max(image.height, image.width) / 250, 1 / image.pixel_um)
        return layers.Shapes(face_color="transparent", edge_width=width, opacity=1, **where)
    where["projection_mode"] = "none"
    if name == KEYPOINTS:
        size = 0.5 / image.pixel_um
        return layers.Points(size=size, face_color="#F0E442", border_width=0, **where)
    width = 0.08 / image.pixel_um
    return layers.Vectors(vector_style="line", edge_width=width, **where)


def _fill_keypoints(layer: layers.Points, study: Study, nets: list[Net]) -> None:
    layer.data = np.concatenate([_on_plane(net, net.keypoints) for net in nets])
    layer.selected_data = set()


def _fill_links(layer: layers.Vectors, study: Study, nets: list[Net]) -> None:
    settings = study.settings
    pairs = [
        _on_plane(net, net.keypoints)[
            neighbour_links(net.working_keypoints, settings.neighbours, settings.reach_px)
        ]
        for net in nets
    ]
    start, end = np.concatenate(pairs).swapaxes(0, 1)
    layer.data = np.stack([start, end - start], axis=1)
    layer.edge_color = "#56B4E9"


def _on_plane(net: Net, points_yx: np.ndarray) -> np.ndarray:
    if net.image.planes == 1:
        return points_yx
    return np.insert(points_yx, 0, net.image.plane_at(net.point.z), axis=1)
