"""Cropping and describing the nets of a study."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from napari_pnn.pnn import crops, hnd
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Kind, Point, Status
from napari_pnn.study.settings import Settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.cohort.kinds import require_nets
from napari_pnn.workflows.nets.intensity_scale import study_full_scales
from napari_pnn.workflows.nets.measuring import Request, measure_nets, net_planes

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


class _Cropping(NamedTuple):
    """How a net is cut out and searched."""

    full_scale: float
    is_cropped: bool
    projection: str | None
    working_pixel_um: float
    crop_um: float
    peak: float
    edge: float
    version: int = 2  # raise it when `_find_keypoints` changes, to leave the old cache behind

    @classmethod
    def of(cls, kind: Kind, s: Settings, full_scale: float) -> Self:
        is_cropped = kind is Kind.NETS
        return cls(
            full_scale, is_cropped, s.projection, s.working_pixel_um, s.crop_um, s.peak, s.edge
        )


def marked_nets(study: Study, image: Image | None = None) -> list[Point]:
    require_nets(study)
    return [point for point in study.points(image) if point.status == Status.ACCEPTED]


def describe_nets(
    study: Study, image: Image | None = None, *, progress: Progress = silent
) -> list[Net]:
    """The nets of one image, or of all, the excluded ones among them.

    Keypoints are cached; all that follows them is quick.
    """
    points, settings = defaultdict(list), study.settings
    for point in marked_nets(study, image):
        points[point.image_id].append(point)
    images = [
        one for one in ([study.image(image.id)] if image else study.images()) if points[one.id]
    ]
    scales = study_full_scales(study, images, part(progress, 0, 0.1))
    by_image = [
        [Request(one, point, _Cropping.of(study.kind, settings, scale)) for point in points[one.id]]
        for one, scale in zip(images, scales, strict=True)
    ]
    requests = list(chain.from_iterable(by_image))
    found = measure_nets(
        study, _find_keypoints, requests, part(progress, 0.1, 1), "Finding keypoints"
    )
    return [net for some in by_image for net in _nets(some, found, settings)]


def crop_pixels(study: Study, nets: Sequence[Net]) -> list[np.ndarray]:
    """The pixels in which each net's keypoints were found, on the study's 0–255 scale."""
    by_image, settings = defaultdict(list), study.settings
    for net in sorted(nets, key=lambda net: net.point.z):
        cropping = _Cropping.of(study.kind, settings, net.full_scale)
        by_image[net.image.id].append(Request(net.image, net.point, cropping))
    pixels: dict[int, np.ndarray] = {}
    for requests in by_image.values():
        cut = _cut_out(study.file_of(requests[0].image), requests)
        pixels |= {each.point.id: crop.pixels for each, crop in zip(requests, cut, strict=True)}
    return [pixels[net.point.id] for net in nets]


def display_range(nets: Sequence[Net]) -> tuple[float, float]:
    """Black and white for showing any net, on the 0–255 scale, from the pixels of all of them."""
    cumulative = np.cumsum(sum(net.histogram.astype(np.int64) for net in nets))
    low, high = np.searchsorted(cumulative, cumulative[-1] * np.array(_DISPLAY_PERCENTILES) / 100)
    return float(low / _HISTOGRAM_STEPS_PER_GREY), float((high + 1) / _HISTOGRAM_STEPS_PER_GREY)


def _cut_out(file: Path, requests: Sequence[Request]) -> Iterator[crops.Crop]:
    """One crop at a time, as those of a large field would not fit in memory together."""
    image, _, cropping = requests[0]
    points = [request.point for request in requests]
    planes = net_planes(read_pixels(file, image), image, points, cropping.projection)
    for plane, point in zip(planes, points, strict=True):
        yield crops.crop_net(
            plane,
            None if cropping.is_cropped else (point.y, point.x),
            image.pixel_um,
            cropping.full_scale,
            working_um=cropping.working_pixel_um,
            crop_um=cropping.crop_um,
        )


def _find_keypoints(file: Path, requests: Sequence[Request]) -> Iterator[Arrays]:
    # numba is slow to import, and not needed where the cache has the answer.
    from napari_pnn.pnn.keypoints import find_keypoints

    cropping = requests[0].options
    for crop in _cut_out(file, requests):
        found = find_keypoints(crop.pixels, cropping.peak, cropping.edge)[:, :2]
        steps = (crop.pixels * _HISTOGRAM_STEPS_PER_GREY).astype(np.uint16).ravel()
        histogram = np.bincount(steps, minlength=256 * _HISTOGRAM_STEPS_PER_GREY)
        yield {
            "in_crop": found,
            "in_image": crop.to_image(found),
            "histogram": histogram.astype(np.uint32),
            "doubts": np.array([crop.runs_off_field, crop.saturated_share]),
        }


def _nets(requests: Sequence[Request], measured: dict[int, Arrays], s: Settings) -> list[Net]:
    """Those of one image."""
    image, _, cropping = requests[0]
    points = [request.point for request in requests]
    centres_um = np.array([(point.y, point.x) for point in points]) * image.pixel_um
    nets = []
    for point, overlaps in zip(points, crops.overlapping(centres_um, s.crop_um), strict=True):
        if (arrays := measured.get(point.id)) is None:
            continue  # it is excluded, and its image cannot be read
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
                full_scale=cropping.full_scale,
                histogram=arrays["histogram"],
            )
        )
    return nets
