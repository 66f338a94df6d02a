"""Exports with files for each image: ImageJ's ROIs, GeoJSON, VOC and YOLO boxes, and overlays.

None of them has a status, so they hold accepted points only.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pictures

from napari_pnn.errors import InputError
from napari_pnn.formats import overlay
from napari_pnn.formats.labels import boxes, qupath
from napari_pnn.formats.labels.imagej import write_rois
from napari_pnn.progress import Progress, track
from napari_pnn.study.records import REGION, Image, Kind, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack, read_as_recorded
from napari_pnn.workflows.common.outcome import counted, noting
from napari_pnn.workflows.labels.names import file_stems, plane_stem
from napari_pnn.workflows.labels.placement import MARK_UM
from napari_pnn.workflows.labels.planes import stack_layout

FORMATS = {"imagej": "imagej", "qupath": "qupath", "voc": "voc", "yolo": "yolo", "png": "overlays"}
"""Each with the subfolder that it goes to."""
_OVERLAY_SIDES_PX = (1000, 8000)


@dataclass(frozen=True)
class _Job:
    study: Study
    image: Image
    points: list[Point]
    folder: Path
    stem: str
    classes: list[str]


def export_images(
    study: Study, folder: Path, format: str, problems: list[str], progress: Progress
) -> str:
    """Says what was written. An image that cannot be read is noted, and does not stop the rest."""
    accepted = defaultdict(list)
    for point in study.points():
        if point.status == Status.ACCEPTED:
            accepted[point.image_id].append(point)
    images = study.images()
    stems, folder = file_stems(images), folder / FORMATS[format]
    if format != "png":
        # An image without points teaches a detector something only if it truly has none.
        wanted = {i.id for i in images if accepted[i.id] or (i.complete and format != "imagej")}
        wanted |= {shape.image_id for shape in study.shapes(REGION) if format == "qupath"}
        images = [image for image in images if image.id in wanted]
    if not images:
        raise InputError(f"{study.folder}: has no accepted points yet; review or import some")
    tags = {_class_of(point) for points in accepted.values() for point in points}
    classes = ["spine" if study.kind is Kind.SPINES else "net", *sorted(tags - {""})]
    write = {"imagej": _rois, "qupath": _geojson, "voc": _voc, "yolo": _yolo, "png": _overlay}[
        format
    ]
    written = []
    for image in track(images, progress, "Exporting"):
        with noting(problems):
            write(_Job(study, image, accepted[image.id], folder, stems[image.id], classes))
            written.append(len(accepted[image.id]))
    if format == "yolo":
        _write_text(folder / boxes.CLASSES_FILE, "".join(f"{name}\n" for name in classes))
        _write_text(folder / "data.yaml", f"train: images\nnames: {json.dumps(classes)}\n")
    return f"{counted(sum(written), 'accepted point')} of {counted(len(written), 'image')}"


def _rois(job: _Job) -> None:
    layout = stack_layout(job.study, job.image)
    write_rois(
        job.folder / f"{job.stem}_RoiSet.zip",
        ((point.position, point.tag) for point in job.points),
        is_stack=job.image.planes > 1,
        channel_and_time=(job.image.channel, job.image.time) if layout.is_hyperstack else None,
    )


def _geojson(job: _Job) -> None:
    text = qupath.geojson_text(
        ((point.position, point.tag or job.classes[0]) for point in job.points),
        ((shape.name, np.array(shape.outline)) for shape in job.study.shapes(REGION, job.image)),
        is_stack=job.image.planes > 1,
        time=job.image.time,
    )
    _write_text(job.folder / f"{job.stem}.geojson", text)


def _voc(job: _Job) -> None:
    for stem, plane, found in _planes(job):
        _write_png(job.folder / "JPEGImages" / f"{stem}.png", Pictures.fromarray(plane))
        text = boxes.voc_text(f"{stem}.png", plane.shape, found)
        _write_text(job.folder / "Annotations" / f"{stem}.xml", text)


def _yolo(job: _Job) -> None:
    for stem, plane, found in _planes(job):
        _write_png(job.folder / "images" / f"{stem}.png", Pictures.fromarray(plane))
        text = boxes.yolo_text(plane.shape, found, job.classes)
        _write_text(job.folder / "labels" / f"{stem}.txt", text)


def _planes(job: _Job) -> Iterator[tuple[str, np.ndarray, list[boxes.Box]]]:
    """Each plane that has points, in 8 bits. Its neighbours show the same spines, unlabelled."""
    image, stack = job.image, read_as_recorded(job.study.file_of(job.image), job.image)
    side, shape = MARK_UM[job.study.kind] / image.pixel_um, (image.height, image.width)
    by_plane = defaultdict(list)
    for point in job.points:
        box = boxes.Box.around(_class_of(point) or job.classes[0], point.y, point.x, side, shape)
        by_plane[image.plane_at(point.z)].append(box)
    limits = (0, 255) if stack.dtype == np.uint8 else overlay.display_range(stack)
    for z in sorted(by_plane) or [image.planes // 2]:
        yield plane_stem(job.stem, image, z), overlay.as_bytes(stack[z], limits), by_plane[z]


def _class_of(point: Point) -> str:
    """XML cannot hold a control character, nor a list of classes a line break."""
    return " ".join("".join(c if c.isprintable() else " " for c in point.tag).split())


def _overlay(job: _Job) -> None:
    image, (smallest, largest) = job.image, _OVERLAY_SIDES_PX
    side = max(image.height, image.width)
    zoom = min(math.ceil(smallest / side), largest / side)
    plane = overlay.projection(load_stack(job.study, image))
    picture = overlay.draw_overlay(
        overlay.as_bytes(plane, overlay.display_range(plane)),
        [(point.y, point.x) for point in job.points if job.study.kind is not Kind.NETS],
        MARK_UM[job.study.kind] / image.pixel_um / 2,
        zoom,
    )
    overlay.add_scale_bar(picture, image.pixel_um / zoom)
    _write_png(job.folder / f"{job.stem}.png", picture)


def _write_png(path: Path, picture: Pictures.Image) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, compress_level=1)


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
