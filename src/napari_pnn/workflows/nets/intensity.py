"""How bright each net and cell is, within outlines that people may correct, and each region."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from napari_pnn.errors import InputError
from napari_pnn.pnn import intensity, tissue
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Point, Position, Role, Shape
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_channels, read_pixels
from napari_pnn.workflows.common.batches import Method, Task
from napari_pnn.workflows.nets.bit_depth import full_scales
from napari_pnn.workflows.nets.describing import Net, marked_nets
from napari_pnn.workflows.nets.planes import measure_all, planes_of
from napari_pnn.workflows.nets.regions import Region, glass_of

OUTLINE, BACKGROUND = "net outline", "net background"
"""The roles of a net's two shapes. Only those that someone edited are stored."""
MEAN = "mean_"
"""With a channel's name, the column of its mean."""
COLUMNS = {
    Role.PRIMARY: ("wfa_intensity", "wfa_mean", "wfa_background", "noise", "saturated_percent"),
    Role.CELL: ("cell_intensity", "cell_mean", "cell_background", "noise", "saturated_percent"),
}
REACH_UM = intensity.RING_UM[1] + intensity.NEIGHBOUR_UM
"""Nothing further from a net changes its intensity."""
QUANTILES = np.linspace(0, 1, 2001)
_MOST_SAMPLED_SIDE = 1500
_ONE_AT_A_TIME = threading.Lock()
"""A net takes many small steps, over which threads would only fight for the interpreter."""

Polygon = list[list[float]]


class Mark(NamedTuple):
    """A net or a cell: a person's point, or one of the automatic count, which has none."""

    image: Image
    position: Position
    point: Point | None = None


class Intensity(NamedTuple):
    values: dict[str, float]  # by column
    outline: np.ndarray


class Diffuse(NamedTuple):
    """A region's pixels, on the study's 0–255 scale."""

    mean: float
    quantiles: np.ndarray


class _Place(NamedTuple):
    """All that one measurement depends on besides the pixels."""

    plane: int
    y: float
    x: float
    projection: str | None
    full_scale: float
    neighbours: Polygon
    glass: str | None  # what is near, as WKT
    drawn: dict[str, Polygon]  # by role
    all_channels: bool


def net_intensities(
    study: Study, nets: Sequence[Net], *, progress: Progress = silent
) -> pd.DataFrame:
    """A row for each net, in order.

    `wfa_mean` is the mean of its stained pixels, and `wfa_intensity` that less `wfa_background`.
    These and the background's `noise` are on the study's 0–255 scale. `mean_<channel>` is the mean
    inside the outline in the file's own grey values, with nothing subtracted.
    """
    marks = [Mark(net.image, net.point.position, net.point) for net in nets]
    rows = measure_marks(study, Role.PRIMARY, marks, marked_nets(study), progress)
    columns = None if rows else COLUMNS[Role.PRIMARY]
    return pd.DataFrame([row.values for row in rows], columns=columns)


def measure_marks(
    study: Study,
    role: Role,
    marks: Sequence[Mark],
    around: Sequence[Point] | None,
    progress: Progress,
) -> list[Intensity]:
    """No background is taken near the points `around` or, if that is None, near other marks."""
    places_in, others = defaultdict(list), defaultdict(list)
    for place, mark in enumerate(marks):
        places_in[mark.image.id].append(place)
    for each in marks if around is None else around:
        others[each.image.id if isinstance(each, Mark) else each.image_id].append(each.position[1:])
    images = [marks[places[0]].image for places in places_in.values()]
    scales = full_scales(study, images, part(progress, 0, 0.05))
    glass, projection = (
        glass_of(study, images, part(progress, 0.05, 0.1)),
        study.settings.projection,
    )
    drawn: dict[int | None, dict[str, Polygon]] = defaultdict(dict)
    for shape in drawn_shapes(study, images[0] if len(images) == 1 else None):
        drawn[shape.point_id][shape.role] = shape.outline

    tasks = {}
    for image, scale in zip(images, scales, strict=True):
        places, stained = places_in[image.id], image.stained(role)
        centres = np.array([marks[place].position[1:] for place in places])
        reach = REACH_UM / image.pixel_um
        neighbours = _neighbours(centres, others[image.id], reach)
        nearby = zip(neighbours, _glass_near(centres, glass.get(image.id), reach), strict=True)
        for place, near in zip(places, nearby, strict=True):
            _, (z, y, x), point = marks[place]
            edited = drawn.get(point.id, {}) if point else {}
            where = image.plane_at(z), y, x, projection, scale
            tasks[place] = Task(stained, _Place(*where, *near, edited, role is Role.PRIMARY))
    in_order = [tasks[place] for place in range(len(marks))]
    results = measure_all(study, _INTENSITY, in_order, part(progress, 0.1, 1))
    return [_intensity(results[n], task.inputs.full_scale, role) for n, task in enumerate(in_order)]


def measure_regions(
    study: Study, regions: Sequence[tuple[Image, Region]], progress: Progress
) -> list[Diffuse]:
    """A stack is taken as the study's projection, or else as its mean."""
    projection = study.settings.projection or "mean"
    tasks = [Task(image, (projection, region.tissue.wkb_hex)) for image, region in regions]
    results = measure_all(study, _DIFFUSE, tasks, progress)
    gains = 255 / np.array(full_scales(study, [image for image, _ in regions]))
    return [
        Diffuse(results[place]["mean"].item() * gain, results[place]["quantiles"] * gain)
        for place, gain in enumerate(gains)
    ]


def drawn_shapes(study: Study, image: Image | None = None) -> list[Shape]:
    """The outlines and backgrounds that people edited."""
    return [shape for shape in study.records(Shape, image) if shape.role in (OUTLINE, BACKGROUND)]


def outline_net(study: Study, net: Point, polygons: Mapping[str, Polygon | None]) -> None:
    """Set a net's `OUTLINE` or `BACKGROUND`, as y, x in pixels. None makes it automatic again."""
    image = study.image(net.image_id)
    with study.history.edit(f"Change the {' and '.join(polygons)}") as edit:
        for shape in drawn_shapes(study, image):
            if shape.point_id == net.id and shape.role in polygons:
                edit.delete(shape)
        for role, polygon in polygons.items():
            if polygon is None:
                continue
            if not intensity.holds_pixels(np.array(polygon), (image.height, image.width)):
                raise InputError(f"The {role} must hold at least one pixel of the image.")
            edit.insert(Shape(image_id=image.id, role=role, point_id=net.id, outline=polygon))


def _neighbours(
    centres: np.ndarray, others: Sequence[Sequence[float]], reach: float
) -> list[Polygon]:
    places = sorted(map(list, others))
    near = KDTree(np.reshape(places, (-1, 2))).query_ball_point(centres, reach, return_sorted=True)
    return [[places[row] for row in rows] for rows in near]


def _glass_near(
    centres: np.ndarray, glass: shapely.Geometry | None, reach: float
) -> list[str | None]:
    near = np.full(len(centres), None)
    if glass is not None:
        shapely.prepare(glass)
        boxes = shapely.box(*(centres - reach).T, *(centres + reach).T)
        touches = shapely.intersects(glass, boxes)
        near[touches] = shapely.to_wkt(shapely.intersection(glass, boxes[touches]), 2)
    return near.tolist()


def _intensity(arrays: Arrays, full_scale: float, role: Role) -> Intensity:
    *grey, saturated = arrays["brightness"].tolist()
    stained, background, noise = (value * 255 / full_scale for value in grey)
    values = stained - background, stained, background, noise, 100 * saturated
    means = {name: arrays[name].item() for name in sorted(arrays) if name.startswith(MEAN)}
    return Intensity(dict(zip(COLUMNS[role], values, strict=True)) | means, arrays["outline"])


def _measure(file: Path, image: Image, places: Sequence[_Place]) -> Iterator[Arrays]:
    stacks = read_channels(file, image) if places[0].all_channels else {}
    channels = [planes_of(stack, places[0].projection) for stack in stacks.values()]
    stain = (
        channels[image.channel]
        if channels
        else planes_of(read_pixels(file, image), places[0].projection)
    )
    with _ONE_AT_A_TIME:
        for place in places:
            drawn = {role: np.array(polygon) for role, polygon in place.drawn.items()}
            found = intensity.measure_brightness(
                stain(place.plane),
                (place.y, place.x),
                image.pixel_um,
                place.full_scale,
                neighbours=np.array(place.neighbours),
                glass=place.glass and shapely.from_wkt(place.glass),
                outline=drawn.get(OUTLINE),
                background=drawn.get(BACKGROUND),
                channels=[plane_at(place.plane) for plane_at in channels],
            )
            values = found.stained, found.background, found.noise, found.saturated_share
            means = zip(stacks, np.reshape(found.channel_means, (-1, 1)), strict=True)
            yield {"outline": found.outline, "brightness": np.array(values)} | {
                MEAN + name: mean for name, mean in means
            }


def _measure_diffuse(
    file: Path, image: Image, areas: Sequence[tuple[str, str]]
) -> Iterator[Arrays]:
    stride = -(-max(image.height, image.width) // _MOST_SAMPLED_SIDE)
    sample = planes_of(read_pixels(file, image), areas[0][0])(0)[::stride, ::stride]
    y, x = (
        stride * um * np.arange(n) for um, n in zip(image.voxel_um[1:], sample.shape, strict=True)
    )
    is_number = np.isfinite(sample)
    for _, area in areas:
        pixels = sample[
            tissue.mask_within(tissue.rings_of(shapely.from_wkb(area)), y, x) & is_number
        ]
        pixels = np.sort(pixels) if len(pixels) else np.array([np.nan])
        quantiles = pixels[np.rint(QUANTILES * (len(pixels) - 1)).astype(int)].astype(float)
        yield {"mean": np.array([pixels.mean(dtype=float)]), "quantiles": quantiles}


_INTENSITY = Method("Measuring intensity", 2, _measure, tasks_per_job=1000)
_DIFFUSE = Method("Measuring diffuse staining", 1, _measure_diffuse)
