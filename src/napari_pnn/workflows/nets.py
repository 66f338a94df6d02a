"""Cropping and describing the nets of a study."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.pnn import crops, hnd
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays, Cache, digest
from napari_pnn.study.records import Image, Kind, Point, Status
from napari_pnn.study.settings import Settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.images import read_pixels
from napari_pnn.workflows.intensity_scale import study_full_scales
from napari_pnn.workflows.parallel import on_all_cores

_MEASURING_VERSION = 1  # raise it when `_measure` changes, to leave the old cache behind
_HISTOGRAM_STEPS_PER_GREY = 4
_DISPLAY_PERCENTILES = (0.1, 99.9)


@dataclass(frozen=True)
class Net:
    """One net as the analysis sees it."""

    image: Image
    point: Point
    keypoints: np.ndarray  # (n, 2) y, x in the image's pixels
    working_keypoints: np.ndarray  # the same in the crop's, where distances are taken
    hnd: np.ndarray  # (neighbours, bins)
    flags: tuple[str, ...]
    full_scale: float
    histogram: np.ndarray


class _Source(NamedTuple):
    """All that cropping an image's nets takes, free of the study so that a thread may hold it."""

    file: Path
    image: Image
    points: Sequence[Point]
    full_scale: float
    settings: Settings
    is_cropped: bool

    def cache_key(self, point: Point) -> str:
        s = self.settings
        return digest(
            *(_MEASURING_VERSION, self.image.pixel_identity, self.image.pixel_um, point.position),
            s.projection,
            *(self.full_scale, self.is_cropped, s.working_pixel_um, s.crop_um, s.peak, s.edge),
        )

    def cut_out(self) -> list[crops.Crop]:
        stack = read_pixels(self.file, self.image)
        try:
            planes = net_planes(stack, self.image, self.points, self.settings.projection)
            return list(map(self._crop, planes, self.points))
        except InputError as error:
            raise InputError(f"{self.file}: {error}") from error

    def _crop(self, plane: np.ndarray, point: Point) -> crops.Crop:
        return crops.crop_net(
            plane,
            None if self.is_cropped else (point.y, point.x),
            self.image.pixel_um,
            self.full_scale,
            working_um=self.settings.working_pixel_um,
            crop_um=self.settings.crop_um,
        )


def net_planes(
    stack: np.ndarray, image: Image, points: Sequence[Point], projection: str | None
) -> Iterable[np.ndarray]:
    """The plane from which each net is cut: its own, or the study's projection."""
    if projection is None:
        return (np.asarray(stack[image.plane_at(point.z)]) for point in points)
    planes = (np.asarray(stack[z], np.float32) for z in range(image.planes))
    flat = (
        reduce(np.maximum, planes) if projection == "max" else reduce(np.add, planes) / image.planes
    )
    return [flat] * len(points)


def marked_nets(study: Study, image: Image | None = None) -> list[Point]:
    if study.kind is Kind.SPINES:
        raise InputError(f"{study.folder}: this is a study of spines, not of nets")
    return [point for point in study.points(image) if point.status == Status.ACCEPTED]


def describe_nets(
    study: Study, image: Image | None = None, *, progress: Progress = silent
) -> list[Net]:
    """The nets of one image, or of all. Keypoints are cached; all that follows them is quick."""
    sources = _sources(study, marked_nets(study, image), part(progress, 0, 0.1))
    cache = Cache(study.cache_folder)
    measured = cache.get([source.cache_key(p) for source in sources for p in source.points])
    due = [
        source._replace(points=points)
        for source in sources
        if (points := [p for p in source.points if source.cache_key(p) not in measured])
    ]
    with cache.writer() as keep:
        for fresh in on_all_cores(_measure, due, part(progress, 0.1, 1), "Finding keypoints"):
            measured |= fresh
            keep(fresh)
    return [net for source in sources for net in _nets(source, measured)]


def crop_pixels(study: Study, nets: Sequence[Net]) -> list[np.ndarray]:
    """The pixels in which each net's keypoints were found, on the study's 0–255 scale."""
    source = partial(_Source, settings=study.settings, is_cropped=study.kind is Kind.NETS)
    return [
        source(study.file_of(net.image), net.image, [net.point], net.full_scale).cut_out()[0].pixels
        for net in nets
    ]


def display_range(nets: Sequence[Net]) -> tuple[float, float]:
    """Black and white for showing any net, on the 0–255 scale, from the pixels of all of them."""
    cumulative = np.cumsum(sum(net.histogram.astype(np.int64) for net in nets))
    low, high = np.searchsorted(cumulative, cumulative[-1] * np.array(_DISPLAY_PERCENTILES) / 100)
    return float(low / _HISTOGRAM_STEPS_PER_GREY), float((high + 1) / _HISTOGRAM_STEPS_PER_GREY)


def _sources(study: Study, points: Sequence[Point], progress: Progress) -> list[_Source]:
    by_image = defaultdict(list)
    for point in points:
        by_image[point.image_id].append(point)
    scales, settings = study_full_scales(study, progress), study.settings
    source = partial(_Source, settings=settings, is_cropped=study.kind is Kind.NETS)
    return [
        source(study.file_of(image), image, by_image[image.id], scales[image.id])
        for image in study.images()
        if image.id in by_image
    ]


def _measure(source: _Source) -> dict[str, Arrays]:
    # numba is slow to import, and not needed where the cache has the answer.
    from napari_pnn.pnn.keypoints import find_keypoints

    measured = {}
    for point, crop in zip(source.points, source.cut_out(), strict=True):
        found = find_keypoints(crop.pixels, source.settings.peak, source.settings.edge)[:, :2]
        steps = (crop.pixels * _HISTOGRAM_STEPS_PER_GREY).astype(np.uint16).ravel()
        histogram = np.bincount(steps, minlength=256 * _HISTOGRAM_STEPS_PER_GREY)
        measured[source.cache_key(point)] = {
            "in_crop": found,
            "in_image": crop.to_image(found),
            "histogram": histogram.astype(np.uint32),
            "doubts": np.array([crop.runs_off_field, crop.saturated_share]),
        }
    return measured


def _nets(source: _Source, measured: dict[str, Arrays]) -> list[Net]:
    image, s = source.image, source.settings
    centres_um = np.array([(point.y, point.x) for point in source.points]) * image.pixel_um
    nets = []
    for point, overlaps in zip(
        source.points, crops.overlapping(centres_um, s.crop_um), strict=True
    ):
        arrays = measured[source.cache_key(point)]
        found, (runs_off_field, saturated_share) = arrays["in_crop"], arrays["doubts"]
        doubts = {
            "too few keypoints": crops.too_few_keypoints(len(found)),
            "saturated": crops.saturated(saturated_share),
            "pixels too coarse for the mesh": crops.too_coarse(image.pixel_um),
            "overlaps another net": overlaps,
            "runs off the field": runs_off_field,
        }
        nets.append(
            Net(
                image=image,
                point=point,
                keypoints=arrays["in_image"],
                working_keypoints=found,
                hnd=hnd.describe(found, s.neighbours, s.bins, s.reach_px, s.normalise),
                flags=tuple(doubt for doubt, holds in doubts.items() if holds),
                full_scale=source.full_scale,
                histogram=arrays["histogram"],
            )
        )
    return nets
