"""How bright each net is in every channel, within outlines that people may correct."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.pnn import intensity
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Arrays, Cache, digest
from napari_pnn.study.records import Image, Point, Shape
from napari_pnn.study.store import Study
from napari_pnn.workflows.images import read_channels
from napari_pnn.workflows.nets import Net, net_planes
from napari_pnn.workflows.parallel import on_all_cores

OUTLINE, BACKGROUND = "net outline", "net background"
"""The roles of a net's two shapes. Only those that someone edited are stored."""

_FINDERS = {OUTLINE: intensity.find_outline, BACKGROUND: intensity.find_background}
_MEASURING_VERSION = 1  # raise it when `_measure` changes, to leave the old cache behind
_MEAN = "mean_"


class _Request(NamedTuple):
    key: str
    point: Point
    drawn: dict[str, list[list[float]]]  # by role


class _Source(NamedTuple):
    file: Path
    image: Image
    projection: str | None
    requests: list[_Request]


def net_intensities(
    study: Study, nets: Sequence[Net], *, progress: Progress = silent
) -> pd.DataFrame:
    """A row for each net, in order.

    `wfa_intensity` is the mean inside the outline less the background's, and `noise` is the
    background's, both on the study's 0–255 scale. `mean_<channel>` is the mean inside the outline
    in the file's own grey values, with nothing subtracted.
    """
    rows = []
    for net, measured in zip(nets, _measurements(study, nets, progress), strict=True):
        signal, noise = measured["stain"] * 255 / net.full_scale
        means = {name: measured[name].item() for name in sorted(measured) if name.startswith(_MEAN)}
        rows.append({"wfa_intensity": signal, "noise": noise, **means})
    return pd.DataFrame(rows, columns=None if rows else ["wfa_intensity", "noise"])


def net_shapes(study: Study, nets: Sequence[Net]) -> list[Shape]:
    """The outline and the background in which each net is measured, drawn or automatic."""
    return [
        Shape(image_id=net.image.id, role=role, point_id=net.point.id, outline=each[role].tolist())
        for net, each in zip(nets, _measurements(study, nets, silent), strict=True)
        for role in _FINDERS
    ]


def drawn_shapes(study: Study, image: Image | None = None) -> list[Shape]:
    """The outlines and backgrounds that people edited. They belong in a result's digest."""
    return [shape for shape in study.records(Shape, image) if shape.role in _FINDERS]


def _measurements(study: Study, nets: Sequence[Net], progress: Progress) -> list[Arrays]:
    images = {net.image.id: net.image for net in nets}
    drawn: dict[int | None, dict[str, list[list[float]]]] = defaultdict(dict)
    for shape in drawn_shapes(study, nets[0].image if len(images) == 1 else None):
        drawn[shape.point_id][shape.role] = shape.outline
    projection, requests = study.settings.projection, []
    for net in nets:
        own, pixels = drawn[net.point.id], (net.image.pixel_identity, net.image.pixel_um)
        key = digest("intensity", _MEASURING_VERSION, pixels, net.point.position, projection, own)
        requests.append(_Request(key, net.point, own))

    cache = Cache(study.cache_folder)
    measured = cache.get([request.key for request in requests])
    due = defaultdict(list)
    for request in requests:
        if request.key not in measured:
            due[request.point.image_id].append(request)
    sources = [_Source(study.file_of(images[n]), images[n], projection, due[n]) for n in due]
    with cache.writer() as keep:
        for fresh in on_all_cores(_measure, sources, progress, "Measuring intensity"):
            measured |= fresh
            keep(fresh)
    return [measured[request.key] for request in requests]


def _measure(source: _Source) -> dict[str, Arrays]:
    image, points = source.image, [request.point for request in source.requests]
    channels = read_channels(source.file, image)
    planes = [net_planes(stack, image, points, source.projection) for stack in channels.values()]
    measured = {}
    for (key, point, drawn), *seen in zip(source.requests, *planes, strict=True):
        stain = seen[image.channel]
        shapes = {
            role: np.array(drawn.get(role) or find(stain, (point.y, point.x), image.pixel_um))
            for role, find in _FINDERS.items()
        }
        try:
            means = [intensity.mean_inside(plane, shapes[OUTLINE]) for plane in seen]
            signal = means[image.channel] - intensity.mean_inside(stain, shapes[BACKGROUND])
        except InputError as error:
            raise InputError(f"{source.file}: {error}") from error
        measured[key] = {
            **shapes,
            **{_MEAN + name: np.array([mean]) for name, mean in zip(channels, means, strict=True)},
            "stain": np.array([signal, intensity.noise_inside(stain, shapes[BACKGROUND])]),
        }
    return measured
