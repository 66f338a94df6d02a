"""Bringing labels into a study: all of a file or nothing, and never twice."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.labels import Label, read_labels
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.history import Edit
from napari_pnn.study.records import Image, ImportedLabel, Kind, Origin, Point, Status, as_position
from napari_pnn.study.store import Study
from napari_pnn.workflows.duplicates import pair_up
from napari_pnn.workflows.images import ImageFinder
from napari_pnn.workflows.outcome import Outcome, counted, some_of

Row = tuple[int, Point]
"""A label's row in its file, and the point that it would become."""


def import_labels(
    study: Study,
    path: str | Path,
    *,
    image: str | None = None,
    units: Literal["px", "um"] | None = None,
    first_plane: int | None = None,
    complete: bool = False,
    skip_bad_rows: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Import a label file as one step of undo.

    `image` names the image for a file that does not, or picks one from a file that names many.
    `complete` declares that the file holds every point of the images that it covers.
    """
    path = Path(path)
    if study.kind is Kind.NETS:
        raise InputError(f"{path}: a study of cropped nets has one net an image, and takes no more")
    labels = read_labels(path, units=units, first_plane=first_plane)
    images = study.images()
    rows, bad_rows = _place(path, labels, images, image)
    if not rows:
        raise InputError(f"{path}: {some_of(bad_rows) or 'no labels for this study'}")
    if bad_rows and not skip_bad_rows:
        raise MissingChoiceError(f"{path}: {some_of(bad_rows)}", "skip_bad_rows")
    added = 0
    with study.history.edit(f"Import {path.name}") as edit:
        for target in track(images, progress, "Importing"):
            if target.id in rows:
                added += _merge(study, edit, target, rows[target.id], path.name)
                if complete:
                    edit.update(target, complete=True)
    summary = f"Imported {counted(added, 'label')} into {counted(len(rows), 'image')}."
    if repeats := sum(map(len, rows.values())) - added:
        summary += f" {repeats:,} were there already."
    if bad_rows:
        summary += f" Skipped {counted(len(bad_rows), 'row')}: {some_of(bad_rows)}."
    return Outcome(summary)


def import_positions(study: Study, image: Image, positions: np.ndarray, source: str) -> None:
    """Import rows of (z,) y, x pixels, as from a points layer."""
    details = {"origin": Origin.IMPORTED, "status": Status.ACCEPTED}
    points = [Point.at(image, as_position(row), **details) for row in positions.tolist()]
    rows = [(n, point) for n, point in enumerate(points, start=1) if image.contains(point.position)]
    with study.history.edit(f"Import {source}") as edit:
        _merge(study, edit, image, rows, source)


def _merge(study: Study, edit: Edit, image: Image, rows: Sequence[Row], source: str) -> int:
    """Store labels beside the image's points, without duplicates. Returns how many were new."""
    seen = {(label.z, label.y, label.x) for label in study.imported_labels(image)}
    fresh = []
    for row, point in rows:
        if point.position not in seen:
            seen.add(point.position)
            fresh.append((row, point))
    labels = [point for _, point in fresh]
    present = study.points(image)
    # A rejection here does not silence another person's label, but does silence a proposal.
    twins = pair_up(study.kind, image, labels, [p for p in present if p.status != Status.REJECTED])
    refused = pair_up(
        study.kind, image, labels, [p for p in present if p.status == Status.REJECTED]
    )
    added = 0
    for index, (row, label) in enumerate(fresh):
        twin = twins.get(index) or (refused.get(index) if label.status != Status.ACCEPTED else None)
        if twin and twin.status == Status.PROPOSED and label.status != Status.PROPOSED:
            edit.delete(twin)
            twin = None
        added += twin is None
        point = twin or edit.insert(label)
        as_it_came: dict[str, Any] = {
            "source": source,
            "row": row,
            "z": label.z,
            "y": label.y,
            "x": label.x,
        }
        edit.insert(ImportedLabel(image_id=image.id, point_id=point.id, **as_it_came))
    return added


def _place(
    path: Path, labels: Sequence[Label], images: Sequence[Image], wanted: str | None
) -> tuple[dict[int, list[Row]], list[str]]:
    """The rows of each image, by its id, and what is wrong with the other rows."""
    finder = ImageFinder(images)
    only = finder.find(wanted) if wanted else None
    default = only or (images[0] if len(images) == 1 else None)
    if default is None and labels and not any(label.image for label in labels):
        names = tuple(image.name for image in images)
        raise MissingChoiceError(f"{path}: it does not say which image it is for", "image", names)
    rows: dict[int, list[Row]] = defaultdict(list)
    bad_rows = []
    for label in labels:
        try:
            image = default if default and not label.image else finder.find(label.image or "")
        except InputError as error:
            if only is None:
                bad_rows.append(f"row {label.row}: {error}")
            continue
        if only not in (None, image):
            continue
        try:
            point = _point(label, image)
        except InputError as error:
            bad_rows.append(f"row {label.row}: {error}")
        else:
            rows[image.id].append((label.row, point))
    return rows, bad_rows


def _point(label: Label, image: Image) -> Point:
    z = label.z or 0.0
    if label.z is None and image.planes > 1:
        raise InputError(f"it has no plane, and {image.name} is a stack")
    if z and label.z_units == "um":
        if image.z_um is None:
            raise InputError(f"its z is in µm, and the z step of {image.name} is unknown")
        z /= image.z_um
    pixel = image.pixel_um if label.units == "um" else 1.0
    position = z, label.y / pixel, label.x / pixel
    if not image.contains(position):
        raise InputError(f"the point lies outside {image.name}")
    status = Status(label.status or Status.ACCEPTED)
    return Point.at(image, position, origin=Origin.IMPORTED, status=status, score=label.score)
