"""What people draw on the Measure page: regions, the pial surface, and a net's own shapes."""

from dataclasses import replace
from typing import Any

from napari import layers
from qtpy.QtCore import QObject, QTimer
from skimage.measure import points_in_poly

from napari_pnn.study.records import Image, Shape
from napari_pnn.study.store import Study
from napari_pnn.ui.nets.net_overlays import OUTLINE_COLOUR, REGION_COLOUR, NetOverlays
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.shape_layer import ShapeLayer
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.workflows.nets.intensity import BACKGROUND, OUTLINE, drawn_shapes, outline_net
from napari_pnn.workflows.nets.regions import REGION, SURFACE, set_pial_surface


class SurfaceTool(QObject):
    """A layer that lasts for one stroke. The stored line is among the regions' borders."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._main_window = main_window
        self._own: OwnLayer[layers.Shapes] = OwnLayer(main_window.viewer)
        main_window.image.replaced.connect(self.stop)

    def start(self) -> None:
        if (image := self._main_window.workspace.image) is None:
            return
        self.stop()
        where, width = placement(replace(image, planes=1)), max(image.height, image.width) / 300
        layer = self._own.ensure(
            lambda: layers.Shapes(ndim=2, name=SURFACE, edge_width=width, **where), activate=True
        )
        layer.current_edge_color, layer.mode = "#E69F00", "add_path"
        layer.events.data.connect(self._on_data)

    def stop(self) -> None:
        if self._own.layer is not None:
            self._own.remove()
            if (points := self._main_window.part(PointLayer).layer) is not None:
                self._main_window.viewer.layers.selection.active = points

    def _on_data(self, event: Any) -> None:
        workspace, layer = self._main_window.workspace, self._own.layer
        if str(event.action) == "added" and workspace.image and layer is not None and layer.data:
            # napari's tool goes on using the layer after it announces the line.
            QTimer.singleShot(0, self.stop)
            with workspace.editing() as study:
                set_pial_surface(study, workspace.image, layer.data[-1])


class RegionLayer(ShapeLayer):
    role, name, colour = REGION, "regions", REGION_COLOUR

    def caption(self, shape: Shape) -> str:
        # A name from Fiji may well hold that of the file.
        return "" if self._workspace.is_counting_blind else shape.name


class NetShapeLayer(ShapeLayer):
    """A new shape replaces the outline if it holds the net's centre, and else the background."""

    role, name, colour = OUTLINE, "outline and background", OUTLINE_COLOUR

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        main_window.part(NetOverlays).drawn.connect(self._soon.start)

    def shapes_on(self, image: Image) -> list[Shape]:
        study, current = self._workspace.study, self._main_window.part(NetOverlays).current
        if study is None or current is None:
            return []
        point_id = current.point.id
        drawn = {s.role: s.outline for s in drawn_shapes(study, image) if s.point_id == point_id}
        return [
            Shape(image_id=image.id, role=role, point_id=point_id, outline=outline)
            for role, outline in ({OUTLINE: current.intensity.outline.tolist()} | drawn).items()
        ]

    def new_shape(self, image: Image, outline: list[list[float]]) -> Shape:
        current = self._main_window.part(NetOverlays).current
        holds_net = current and points_in_poly([current.point.position[1:]], outline)[0]
        return Shape(image_id=image.id, role=OUTLINE if holds_net else BACKGROUND, outline=outline)

    def store(self, study: Study, after: list[Shape]) -> None:
        outlines = {shape.role: shape.outline for shape in after}
        before = {shape.role: shape.outline for shape in self.rows}
        changed = {
            r: outlines.get(r) for r in before | outlines if outlines.get(r) != before.get(r)
        }
        for net in study.points_with_ids({shape.point_id for shape in self.rows if shape.point_id}):
            outline_net(study, net, changed)

    def reset(self) -> None:
        with self._workspace.editing() as study:
            self.store(study, [])

    def caption(self, shape: Shape) -> str:
        return "background" * (shape.role == BACKGROUND)
