"""The shapes of the Nets page: regions, and the outline and background of the net in hand."""

from skimage.measure import points_in_poly

from napari_pnn.study.records import Image, Shape
from napari_pnn.study.store import Study
from napari_pnn.ui.nets.net_overlays import NetOverlays
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.shape_layer import ShapeLayer
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.nets.intensity import BACKGROUND, OUTLINE, drawn_shapes, outline_net
from napari_pnn.workflows.nets.regions import REGION


class RegionLayer(ShapeLayer):
    role, name, colour = REGION, "regions", "#CC79A7"

    def caption(self, shape: Shape) -> str:
        # A name from Fiji may well hold that of the file.
        return "" if self._workspace.is_masked else shape.name


class NetShapeLayer(ShapeLayer):
    """A new shape replaces the outline if it holds the net's centre, and else the background."""

    role, name, colour = OUTLINE, "outline and background", "#00C08B"

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        for signal in (
            main_window.part(NetOverlays).drawn,
            main_window.part(PointLayer).selection_changed,
        ):
            signal.connect(self._soon.start)

    def shapes_on(self, image: Image) -> list[Shape]:
        study, current = self._workspace.study, self._main_window.part(NetOverlays).current
        if study is None or current is None:
            return []
        point_id = current.net.point.id
        drawn = {s.role: s.outline for s in drawn_shapes(study, image) if s.point_id == point_id}
        return [
            Shape(image_id=image.id, role=role, point_id=point_id, outline=outline)
            for role, outline in (current.polygons | drawn).items()
        ]

    def new_shape(self, image: Image, outline: list[list[float]]) -> Shape:
        current = self._main_window.part(NetOverlays).current
        holds_net = current and points_in_poly([current.net.point.position[1:]], outline)[0]
        return Shape(image_id=image.id, role=OUTLINE if holds_net else BACKGROUND, outline=outline)

    def store(self, study: Study, after: list[Shape]) -> None:
        outlines = {shape.role: shape.outline for shape in after}
        changed = {
            s.role: outlines.get(s.role) for s in self.rows if outlines.get(s.role) != s.outline
        }
        for net in study.points_with_ids({shape.point_id for shape in self.rows if shape.point_id}):
            outline_net(study, net, changed)

    def reset(self) -> None:
        with self._workspace.editing() as study:
            self.store(study, [])

    def caption(self, shape: Shape) -> str:
        return "background" * (shape.role == BACKGROUND)

    def edge_width(self, image: Image) -> float:
        return max(0.25 / image.pixel_um, 0.4)
