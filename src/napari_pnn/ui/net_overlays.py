"""Keypoints, their links, and each net's crop in its pattern's colour, drawn over the image."""

from pathlib import Path

import numpy as np
from napari import layers
from qtpy.QtCore import QObject, Signal

from napari_pnn.pnn.hnd import neighbour_links
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.ui.image_layer import ImageLayer, placement
from napari_pnn.ui.jobs import Job
from napari_pnn.ui.point_layer import PointLayer
from napari_pnn.ui.workspace import Workspace
from napari_pnn.workflows.net_intensity import MeasuredNet, drawn_shapes, measure_image
from napari_pnn.workflows.nets import Net, marked_nets
from napari_pnn.workflows.patterns import Clustering, stored_clustering

KEYPOINTS, LINKS, OUTLINES = "keypoints", "neighbour links", "patterns"
_PATTERN_COLOURS = ("#56B4E9", "#00C08B", "#E69F00", "#CC79A7", "#F0E442", "#0072B2", "#D55E00")


def pattern_colour(pattern: int | None) -> str:
    return "#BBBBBB" if pattern is None else _PATTERN_COLOURS[(pattern - 1) % len(_PATTERN_COLOURS)]


class NetOverlays(QObject):
    drawn = Signal()

    def __init__(self, workspace: Workspace, image_layer: ImageLayer, points: PointLayer) -> None:
        super().__init__(workspace)
        self.measured: list[MeasuredNet] = []
        self.clustering: Clustering | None = None
        self.pattern_of: dict[int, int] = {}
        self.is_clustering_current = False
        self._seen: tuple[Path, int] | None = None
        self.visible = {KEYPOINTS: True, LINKS: False, OUTLINES: True}
        self._workspace = workspace
        self._image_layer = image_layer
        self._points = points
        self._layers: dict[str, layers.Layer] = {}
        self._wanted = ""
        self._ranged: set[Path] = set()
        for signal in (image_layer.replaced, workspace.changed, workspace.points_changed):
            signal.connect(self._follow)

    @property
    def current(self) -> MeasuredNet | None:
        """The selected net, or else the one that was marked last."""
        selected = {point.id for point in self._points.selected}
        chosen = [each for each in self.measured if each.net.point.id in selected] or self.measured
        return chosen[-1] if chosen else None

    def set_visible(self, name: str, visible: bool) -> None:
        self.visible[name] = visible
        self._draw(self.measured)

    def _follow(self) -> None:
        study, image, under = self._workspace.study, self._workspace.image, self._image_layer.layer
        self._read_clustering(study)
        if not (study and image) or under is None or study.kind is Kind.SPINES:
            self._wanted = ""
            self._draw([])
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
                self._draw(measured)

        if not marks:
            self._draw([])
            return
        on_error = self._workspace.report_failure
        job = Job("Measuring nets", measure_image, (study, image), {}, arrived, on_error, True)
        self._workspace.jobs.submit(job)

    def _read_clustering(self, study: Study | None) -> None:
        """It covers the whole study, so stepping from image to image must not read it again."""
        seen = (study.folder, study.history.revision) if study else None
        if seen != self._seen:
            self._seen, self.clustering = seen, stored_clustering(study) if study else None
            self.pattern_of = self.clustering.pattern_of if self.clustering else {}
            self.is_clustering_current = bool(
                study and self.clustering and self.clustering.is_current(study)
            )

    def _draw(self, measured: list[MeasuredNet]) -> None:
        if not measured and not self.measured:
            return
        nets = [each.net for each in measured]
        viewer, study = self._workspace.viewer, self._workspace.study
        active = viewer.layers.selection.active
        for layer in self._layers.values():
            if layer in viewer.layers:
                viewer.layers.remove(layer)
        self.measured, self._layers = measured, {}
        if nets and study:
            self._use_study_range(study, nets[0])
            makers = {LINKS: _links, KEYPOINTS: _keypoints, OUTLINES: self._outlines}
            for name in filter(self.visible.get, makers):
                layer = self._layers[name] = makers[name](study, nets)
                layer.name, layer.editable = name, False
                viewer.add_layer(layer)
            if active in viewer.layers:
                viewer.layers.selection.active = active
        self.drawn.emit()

    def _use_study_range(self, study: Study, net: Net) -> None:
        """Once for a study, so that the user's own choice of contrast stays."""
        layer = self._image_layer.layer
        if self.clustering and layer is not None and study.folder not in self._ranged:
            self._ranged.add(study.folder)
            layer.contrast_limits = np.array(self.clustering.display_range) * net.full_scale / 255

    def _outlines(self, study: Study, nets: list[Net]) -> layers.Shapes:
        image = nets[0].image
        patterns = [None if n.point.excluded else self.pattern_of.get(n.point.id) for n in nets]
        colours = [pattern_colour(pattern) for pattern in patterns]
        half = np.inf if study.kind is Kind.NETS else study.settings.crop_um / 2 / image.pixel_um
        corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * half
        inside = (0, 0), (image.height - 1, image.width - 1)
        return layers.Shapes(
            [_on_plane(n, np.clip(corners + n.point.position[1:], *inside)) for n in nets],
            shape_type="rectangle",
            face_color="transparent",
            edge_color=colours,
            edge_width=max(image.height, image.width) / 250,
            opacity=1,
            features={"label": ["" if p is None else f"Pattern {p}" for p in patterns]},
            text={"string": "{label}", "color": colours, "anchor": "upper_left", "size": 11},
            **placement(image),
        )


def _keypoints(study: Study, nets: list[Net]) -> layers.Points:
    image: Image = nets[0].image
    return layers.Points(
        np.concatenate([_on_plane(net, net.keypoints) for net in nets]),
        size=0.5 / image.pixel_um,
        face_color="#F0E442",
        border_width=0,
        projection_mode="none",
        **placement(image),
    )


def _links(study: Study, nets: list[Net]) -> layers.Vectors:
    image, settings = nets[0].image, study.settings
    pairs = [
        _on_plane(net, net.keypoints)[
            neighbour_links(net.working_keypoints, settings.neighbours, settings.reach_px)
        ]
        for net in nets
    ]
    start, end = np.concatenate(pairs).swapaxes(0, 1)
    return layers.Vectors(
        np.stack([start, end - start], axis=1),
        vector_style="line",
        edge_color="#56B4E9",
        edge_width=0.08 / image.pixel_um,
        projection_mode="none",
        **placement(image),
    )


def _on_plane(net: Net, points_yx: np.ndarray) -> np.ndarray:
    if net.image.planes == 1:
        return points_yx
    return np.insert(points_yx, 0, net.image.plane_at(net.point.z), axis=1)
