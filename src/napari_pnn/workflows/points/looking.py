"""The pixels around points, for a person to judge them by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Kind, Point, Position, Role, as_position
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch

_CROP_PX = 80
_MOST_CROPS = 360
"""At a time, so that the first page comes soon and a large study fits in memory."""


@dataclass(frozen=True)
class CropSize:
    width_um: float
    depth_um: float
    """Planes this far above and below the point are projected."""
    blur_um: float


_SPINE_CROP, _NET_CROP = CropSize(7, 1.2, 0.11), CropSize(60, 0, 0)


@dataclass(frozen=True)
class Crops:
    """Of points that await review, the least certain first."""

    ids: list[int]
    levels: list[np.ndarray]
    """From 0 for black to 1 for white, and beyond."""
    width_um: float
    waiting: int
    """How many points await review in the whole study, these among them."""
    problems: list[str]


def awaits_a_look(point: Point, threshold: float) -> bool:
    return point.is_undecided(threshold) or (point.unreviewed and point.is_counted)


def least_certain_crops(study: Study, role: Role, *, progress: Progress = silent) -> Crops:
    """Nets and cells share one scale of brightness. Spines have their image's."""
    threshold, is_spines = study.rule(role).threshold, study.kind is Kind.SPINES
    size = _SPINE_CROP if is_spines else _NET_CROP
    waiting = [point for point in study.points(role=role) if awaits_a_look(point, threshold)]
    waiting.sort(key=lambda point: point.score or 0)
    images = {image.id: image.stained(role) for image in study.images()}
    problems: list[str] = []
    found: list[tuple[Point, np.ndarray]] = []
    # An image that cannot be read must not keep those behind it from their turn.
    for start in range(0, len(waiting), _MOST_CROPS):
        points = waiting[start : start + _MOST_CROPS]
        tasks = [Task(images[p.image_id], (p.position, vars(size))) for p in points]
        done = dict(run_batch(study, _CROPPING, tasks, problems, progress))
        if found := [(points[place], done[place]["pixels"]) for place in sorted(done)]:
            break
    groups = [point.image_id * is_spines for point, _ in found]
    ranges = {
        group: np.percentile(
            [pixels for (_, pixels), own in zip(found, groups, strict=True) if own == group],
            (10, 98.5) if is_spines else (0.1, 99.8),
        )
        for group in set(groups)
    }
    levels = [
        (pixels - ranges[group][0]) / (np.ptp(ranges[group]) or 1)
        for (_, pixels), group in zip(found, groups, strict=True)
    ]
    return Crops([point.id for point, _ in found], levels, size.width_um, len(waiting), problems)


def _crop_all(file: Path, image: Image, inputs: Sequence[Any]) -> Iterator[Arrays]:
    stack = read_pixels(file, image)
    for position, size in inputs:
        yield {"pixels": _crop(stack, image, position, CropSize(**size))}


_CROPPING = Method("Preparing the gallery", 1, _crop_all)


def _crop(stack: np.ndarray, image: Image, position: Position, size: CropSize) -> np.ndarray:
    voxel_um = image.voxel_um
    reach = np.array([size.depth_um, size.width_um / 2, size.width_um / 2]) / voxel_um
    start, box = _box_around(stack, position, np.r_[reach[0] // 1, reach[1:] + 2])
    step = size.width_um / _CROP_PX / voxel_um[:0:-1]
    if sigma := max(size.blur_um / image.pixel_um, 0.4 * step[0] * (step[0] > 1)):
        box = np.array([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in box])
    corner = (position - start)[:0:-1] - step * (_CROP_PX - 1) / 2
    return cv2.warpAffine(
        box.max(axis=0),
        np.column_stack([np.diag(step), corner]),
        (_CROP_PX, _CROP_PX),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=float(box.min()),
    )


def brightest_on_line(
    stack: np.ndarray, voxel_um: np.ndarray, through: Position, way_um: np.ndarray, radius_um: float
) -> Position:
    """The middle of the brightest patch on a line. If it misses the stack, `through` as it is."""
    way = way_um / voxel_um
    way = way / np.abs(way).max()
    most = np.linalg.norm(np.subtract(through, np.divide(stack.shape, 2))) + max(stack.shape)
    line = through + np.arange(-int(most), int(most))[:, None] * way
    line = line[((line >= -0.5) & (line < np.subtract(stack.shape, 0.5))).all(axis=1)]
    reach = np.array([0, radius_um, radius_um]) / voxel_um
    light = [_box_around(stack, position, reach)[1].mean() for position in line]
    return as_position(line[np.argmax(light)].tolist()) if light else through


def _box_around(
    stack: np.ndarray, position: Position, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Its first voxel's index, and its voxels."""
    centre = np.clip(np.rint(position), 0, np.subtract(stack.shape, 1))
    start, end = np.maximum(centre - reach, 0).round().astype(int), centre + reach.round() + 1
    box = np.array(stack[tuple(map(slice, start.tolist(), end.astype(int).tolist()))], np.float32)
    return start, np.nan_to_num(box, copy=False, posinf=0, neginf=0)
