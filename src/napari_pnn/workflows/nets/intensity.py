"""How bright each net is in every channel, within outlines that people may correct."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.pnn import intensity
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Point, Shape
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_channels
from napari_pnn.workflows.nets.describing import Net, describe_nets
from napari_pnn.workflows.nets.measuring import Request, measure_nets, net_planes

OUTLINE, BACKGROUND = "net outline", "net background"
"""The roles of a net's two shapes. Only those that someone edited are stored."""
MEAN = "mean_"
"""With a channel's name, the column of its mean."""

_FINDERS = {OUTLINE: intensity.find_outline, BACKGROUND: intensity.find_background}
_Polygon = list[list[float]]


class MeasuredNet(NamedTuple):
    net: Net
    intensities: dict[str, float]  # its row of `net_intensities`
    polygons: dict[str, _Polygon]  # where they were measured, by role


class _Options(NamedTuple):
    projection: str | None
    drawn: dict[str, _Polygon]  # by role
    version: int = 1  # raise it when `_measure` changes, to leave the old cache behind


def net_intensities(
    study: Study, nets: Sequence[Net], *, progress: Progress = silent
) -> pd.DataFrame:
    """A row for each net, in order.

    `wfa_intensity` is the mean inside the outline less the background's, and `noise` is the
    background's, both on the study's 0–255 scale. `mean_<channel>` is the mean inside the outline
    in the file's own grey values, with nothing subtracted.
    """
    rows = [each.intensities for each in _measured(study, nets, drawn_shapes(study), progress)]
    return pd.DataFrame(rows, columns=None if rows else ["wfa_intensity", "noise"])


def measure_image(study: Study, image: Image, *, progress: Progress = silent) -> list[MeasuredNet]:
    """All that there is to show about the nets of one image."""
    nets = describe_nets(study, image, progress=part(progress, 0, 0.7))
    return _measured(study, nets, drawn_shapes(study, image), part(progress, 0.7, 1))


def drawn_shapes(study: Study, image: Image | None = None) -> list[Shape]:
    """The outlines and backgrounds that people edited. They belong in a result's digest."""
    return [shape for shape in study.records(Shape, image) if shape.role in _FINDERS]


def outline_net(study: Study, net: Point, polygons: Mapping[str, _Polygon | None]) -> None:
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


def _measured(
    study: Study, nets: Sequence[Net], shapes: Sequence[Shape], progress: Progress
) -> list[MeasuredNet]:
    drawn: dict[int | None, dict[str, _Polygon]] = defaultdict(dict)
    for shape in shapes:
        drawn[shape.point_id][shape.role] = shape.outline
    projection = study.settings.projection
    requests = [Request(n.image, n.point, _Options(projection, drawn[n.point.id])) for n in nets]
    results = measure_nets(study, _measure, requests, progress, "Measuring intensity")
    measured = []
    for net in nets:
        arrays = results[net.point.id]
        signal, noise = (arrays["stain"] * 255 / net.full_scale).tolist()
        means = {name: arrays[name].item() for name in sorted(arrays) if name.startswith(MEAN)}
        polygons = {role: arrays[role].tolist() for role in _FINDERS}
        measured.append(
            MeasuredNet(net, {"wfa_intensity": signal, "noise": noise} | means, polygons)
        )
    return measured


def _measure(file: Path, requests: Sequence[Request]) -> Iterator[Arrays]:
    image, _, (projection, *_) = requests[0]
    channels, points = read_channels(file, image), [request.point for request in requests]
    planes = [net_planes(stack, image, points, projection) for stack in channels.values()]
    for (_, point, options), *seen in zip(requests, *planes, strict=True):
        stain, centre = seen[image.channel], (point.y, point.x)
        polygons = {
            role: np.array(options.drawn.get(role) or find(stain, centre, image.pixel_um))
            for role, find in _FINDERS.items()
        }
        means = [intensity.mean_inside(plane, polygons[OUTLINE]) for plane in seen]
        signal = means[image.channel] - intensity.mean_inside(stain, polygons[BACKGROUND])
        yield {
            **polygons,
            **{MEAN + name: np.array([mean]) for name, mean in zip(channels, means, strict=True)},
            "stain": np.array([signal, intensity.noise_inside(stain, polygons[BACKGROUND])]),
        }
