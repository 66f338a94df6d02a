"""Cropping the nets of a study, and describing their mesh where the pixels resolve it."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_pnn.pnn import crops, hnd
from napari_pnn.pnn.matching import Exposure, common_exposure, match_exposure, measure_exposure
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Kind, Point, Status
from napari_pnn.study.settings import Settings
from napari_pnn.study.store import Study, require_nets
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task
from napari_pnn.workflows.nets.bit_depth import full_scales
from napari_pnn.workflows.nets.planes import measure_all, planes_of

NOT_RESOLVED = "pixels too coarse for the mesh"
_HISTOGRAM_STEPS_PER_GREY = 4
_DISPLAY_PERCENTILES = (0.1, 99.9)
_NO_POINTS = np.empty((0, 2))


@dataclass(frozen=True)
class Net:
    """One net as the analysis sees it. If it is not resolved, it has no keypoints and a NaN HND."""

    image: Image
    point: Point
    keypoints: np.ndarray  # (n, 2) y, x in the image's pixels
    working_keypoints: np.ndarray  # the same in the crop's, where distances are taken
    hnd: np.ndarray  # (neighbours, bins)
    flags: tuple[str, ...]
    full_scale: float
    histogram: np.ndarray

    @property
    def is_resolved(self) -> bool:
        return not crops.too_coarse(self.image.pixel_um)


class _Cropping(NamedTuple):
    """How a net is cut out and searched."""

    plane: int
    centre: tuple[float, ...]  # empty where the image is one net
    full_scale: float
    projection: str | None
    working_pixel_um: float
    crop_um: float
    peak: float
    edge: float
    matched_to: Exposure | None = None


def marked_nets(study: Study, image: Image | None = None) -> list[Point]:
    """The accepted nets. Excluded ones are among them, as they are still shown."""
    require_nets(study)
    return [point for point in study.points(image) if point.status == Status.ACCEPTED]


def describe_nets(
    study: Study, image: Image | None = None, *, progress: Progress = silent
) -> list[Net]:
    """The nets of one image, or of all, the excluded ones among them."""
    return describe_points(study, marked_nets(study, image), progress)


def describe_points(study: Study, points: Sequence[Point], progress: Progress) -> list[Net]:
    """In the order of their images. Keypoints are cached; all that follows them is quick."""
    by_image, settings = defaultdict(list), study.settings
    for point in points:
        by_image[point.image_id].append(point)
    images = _images_with_ids(study, list(by_image))
    scales = full_scales(study, images, part(progress, 0, 0.1))
    due = [
        (point, _task(study.kind, settings, image, point, scale))
        for image, scale in zip(images, scales, strict=True)
        for point in by_image[image.id]
        if not crops.too_coarse(image.pixel_um)
    ]
    tasks, searching = [task for _, task in due], part(progress, 0.1, 1)
    results = measure_all(study, _KEYPOINTS, tasks, searching, lambda n: due[n][0].is_counted)
    found = {due[place][0].id: arrays for place, arrays in results.items()}
    return [
        net
        for image, scale in zip(images, scales, strict=True)
        for net in _nets(image, by_image[image.id], scale, found, settings)
    ]


def matched_descriptors(
    study: Study, nets: Sequence[Net], *, progress: Progress = silent
) -> list[np.ndarray]:
    """The HND of each resolved net, after all are brought to one brightness and level of noise."""
    s = study.settings
    tasks = [_task(study.kind, s, net.image, net.point, net.full_scale) for net in nets]
    exposures = measure_all(study, _EXPOSURES, tasks, part(progress, 0, 0.25))
    target = common_exposure([Exposure(*each["exposure"]) for each in exposures.values()], s.peak)
    tasks = [Task(task.image, task.inputs._replace(matched_to=target)) for task in tasks]
    found = measure_all(study, _MATCHED_KEYPOINTS, tasks, part(progress, 0.25, 1))
    return [_describe(found[place]["in_crop"], s) for place in range(len(nets))]


def crop_pixels(study: Study, nets: Sequence[Net]) -> list[np.ndarray]:
    """The pixels in which each net's keypoints are found, on the study's 0–255 scale."""
    by_image, settings = defaultdict(list), study.settings
    for net in sorted(nets, key=lambda net: net.point.position):
        by_image[net.image.id].append(net)
    pixels: dict[int, np.ndarray] = {}
    for own in by_image.values():
        image = own[0].image
        croppings = [_task(study.kind, settings, image, n.point, n.full_scale).inputs for n in own]
        cut = _cutters(study.file_of(image), image, croppings)
        pixels |= {net.point.id: crop().pixels for net, crop in zip(own, cut, strict=True)}
    return [pixels[net.point.id] for net in nets]


def display_range(nets: Sequence[Net]) -> tuple[float, float]:
    """Black and white for showing any net, on the 0–255 scale, from the pixels of all of them."""
    cumulative = np.cumsum(sum(net.histogram.astype(np.int64) for net in nets))
    low, high = np.searchsorted(cumulative, cumulative[-1] * np.array(_DISPLAY_PERCENTILES) / 100)
    return float(low / _HISTOGRAM_STEPS_PER_GREY), float((high + 1) / _HISTOGRAM_STEPS_PER_GREY)


def _images_with_ids(study: Study, ids: Sequence[int]) -> list[Image]:
    """Showing one image must not cost more as the study grows."""
    if len(ids) == 1:
        return [study.image(ids[0])]
    wanted = set(ids)
    return [image for image in study.images() if image.id in wanted]


def _task(kind: Kind, s: Settings, image: Image, point: Point, full_scale: float) -> Task:
    centre = () if kind is Kind.NETS else (point.y, point.x)
    search = s.working_pixel_um, s.crop_um, s.peak, s.edge
    return Task(
        image, _Cropping(image.plane_at(point.z), centre, full_scale, s.projection, *search)
    )


def _cutters(
    file: Path, image: Image, croppings: Sequence[_Cropping]
) -> Iterator[Callable[..., crops.Crop]]:
    """One crop at a time, as those of a large field would not fit in memory together."""
    plane_at = planes_of(read_pixels(file, image), croppings[0].projection)
    for each in croppings:
        yield partial(
            crops.crop_net,
            plane_at(each.plane),
            (each.centre[0], each.centre[1]) if each.centre else None,
            image.pixel_um,
            each.full_scale,
            working_um=each.working_pixel_um,
            crop_um=each.crop_um,
            aspect=image.aspect,
        )


def _find_keypoints(file: Path, image: Image, croppings: Sequence[_Cropping]) -> Iterator[Arrays]:
    for cropping, cut in zip(croppings, _cutters(file, image, croppings), strict=True):
        found = _search(crop := cut(), cropping)
        steps = (crop.pixels * _HISTOGRAM_STEPS_PER_GREY).astype(np.uint16).ravel()
        histogram = np.bincount(steps, minlength=256 * _HISTOGRAM_STEPS_PER_GREY)
        yield {
            "in_crop": found,
            "in_image": crop.to_image(found),
            "histogram": histogram.astype(np.uint32),
            "doubts": np.array([crop.runs_off_field, crop.saturated_share]),
        }


def _find_exposures(file: Path, image: Image, croppings: Sequence[_Cropping]) -> Iterator[Arrays]:
    for cut in _cutters(file, image, croppings):
        # Resampling would smooth the noise.
        pixels = cut(working_um=image.pixel_um, aspect=1.0).pixels
        yield {"exposure": np.array(measure_exposure(pixels, image.pixel_um))}


def _find_matched(file: Path, image: Image, croppings: Sequence[_Cropping]) -> Iterator[Arrays]:
    def match(pixels: np.ndarray) -> np.ndarray:
        target = croppings[0].matched_to
        assert target is not None
        return match_exposure(pixels, image.pixel_um, target, seed=zlib.crc32(pixels.tobytes()))

    for cropping, cut in zip(croppings, _cutters(file, image, croppings), strict=True):
        yield {"in_crop": _search(cut(adjust=match), cropping)}


def _search(crop: crops.Crop, cropping: _Cropping) -> np.ndarray:
    # numba is slow to import, and not needed where the cache has the answer.
    from napari_pnn.pnn.keypoints import find_keypoints

    return find_keypoints(crop.pixels, cropping.peak, cropping.edge)[:, :2]


_KEYPOINTS = Method("Finding keypoints", 3, _find_keypoints, tasks_per_job=100)
_EXPOSURES = Method("Measuring brightness and noise", 1, _find_exposures, tasks_per_job=200)
_MATCHED_KEYPOINTS = Method("Matching brightness and noise", 1, _find_matched, tasks_per_job=100)


def _describe(keypoints: np.ndarray, s: Settings) -> np.ndarray:
    return hnd.describe(keypoints, s.neighbours, s.bins, s.reach_px, s.normalise)


def _nets(
    image: Image, points: Sequence[Point], scale: float, found: dict[int, Arrays], s: Settings
) -> Iterator[Net]:
    if crops.too_coarse(image.pixel_um):
        unknown, flags = np.full((s.neighbours, s.bins), np.nan), (NOT_RESOLVED,)
        for point in points:
            yield Net(image, point, _NO_POINTS, _NO_POINTS, unknown, flags, scale, np.zeros(0))
        return
    centres_um = np.array([(point.y, point.x) for point in points]) * image.voxel_um[1:]
    for point, overlaps in zip(points, crops.overlapping(centres_um, s.crop_um), strict=True):
        if (arrays := found.get(point.id)) is None:
            continue  # it is excluded, and its image cannot be read
        keypoints, (runs_off_field, saturated_share) = arrays["in_crop"], arrays["doubts"]
        doubts = {
            "too few keypoints": crops.too_few_keypoints(len(keypoints)),
            "saturated": crops.saturated(saturated_share),
            "overlaps another net": overlaps,
            "runs off the field": runs_off_field,
        }
        yield Net(
            image=image,
            point=point,
            keypoints=arrays["in_image"],
            working_keypoints=keypoints,
            hnd=_describe(keypoints, s),
            flags=tuple(doubt for doubt, holds in doubts.items() if holds),
            full_scale=scale,
            histogram=arrays["histogram"],
        )
