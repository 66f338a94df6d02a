"""What the window draws over an image. Only what is in view is measured, whatever its size."""

from typing import NamedTuple

import numpy as np
import shapely

from napari_pnn.pnn.mesh import Mesh
from napari_pnn.pnn.tissue import rings_of
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.records import Image, Point, Role, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.describing import Net, describe_points
from napari_pnn.workflows.nets.intensity import REACH_UM, Intensity, Mark, measure_marks
from napari_pnn.workflows.nets.mesh import measure_meshes
from napari_pnn.workflows.nets.regions import RegionSettings, layouts

MOST_OUTLINED = 3000


class Square(NamedTuple):
    """A part of an image, in pixels."""

    y: float
    x: float
    reach: float

    def holds(self, other: "Square") -> bool:
        return max(abs(other.y - self.y), abs(other.x - self.x)) + other.reach <= self.reach


class ViewedNet(NamedTuple):
    point: Point
    intensity: Intensity
    description: Net | None
    mesh: Mesh | None


def view_nets(
    study: Study,
    image: Image,
    square: Square | None,
    chosen: int | None = None,
    *,
    with_keypoints: bool = True,
    with_mesh: bool = True,
    progress: Progress = silent,
) -> list[ViewedNet]:
    """The accepted nets in a square, and last the one whose id is `chosen`, always described."""

    def accepted_in(y: float, x: float, reach: float) -> list[Point]:
        return [p for p in study.points_near(image, y, x, reach) if p.status == Status.ACCEPTED]

    margin, nets, around = REACH_UM / image.pixel_um, [], []
    if (
        square
        and len(near := accepted_in(square.y, square.x, square.reach + margin)) <= MOST_OUTLINED
    ):
        nets, around = [p for p in near if square.holds(Square(p.y, p.x, 0))], near
    described = list(nets) if with_keypoints else []
    for point in study.points_with_ids([chosen] if chosen else []):
        if point in (near := accepted_in(point.y, point.x, margin)):
            nets = [*(net for net in nets if net != point), point]
            # Its neighbours tell whether its crop overlaps another.
            around, described = around + near, described + near
    marks = [Mark(image, net.position, net) for net in nets]
    intensities = measure_marks(study, Role.PRIMARY, marks, list({*around}), part(progress, 0, 0.5))
    found = describe_points(study, list({*described}), part(progress, 0.5, 0.7))
    meshed = [place for place, net in enumerate(nets) if with_mesh or net.id == chosen]
    close = [marks[place] for place in meshed], [intensities[place].outline for place in meshed]
    meshes = dict(zip(meshed, measure_meshes(study, *close, part(progress, 0.7, 1)), strict=True))
    descriptions = {net.point.id: net for net in found}
    return [
        ViewedNet(net, intensity, descriptions.get(net.id), meshes.get(place))
        for place, (net, intensity) in enumerate(zip(nets, intensities, strict=True))
    ]


def region_borders(
    study: Study, image: Image, *, progress: Progress = silent
) -> dict[str, list[np.ndarray]]:
    """Lines of y, x in pixels: of the "glass", the "regions", the "layers" and the "surface"."""
    (layout,) = layouts(study, [image], progress)
    layers = layout.layers(study.settings_for(RegionSettings))
    drawn = [region for region in layout.regions if region is not layout.whole]
    borders = {
        "glass": rings_of(layout.glass),
        "layers": [ring for layer in layers for ring in rings_of(layer.tissue)],
        "regions": [ring for region in drawn for ring in rings_of(region.within)],
        "surface": [shapely.get_coordinates(layout.surface)] if layout.surface else [],
    }
    return {name: [line / image.voxel_um[1:] for line in lines] for name, lines in borders.items()}
