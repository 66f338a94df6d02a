"""Tracking the points of a table through loose image files."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.formats.labels import Choices, Label, read_label_file
from napari_pnn.formats.labels.label import Units
from napari_pnn.formats.tables import IMAGE_KEYS, read_table
from napari_pnn.progress import Progress, silent
from napari_pnn.spines.tracking import Spines, describe, link, number_tracks
from napari_pnn.study.records import Image, Status
from napari_pnn.workflows.cohort.contrast import with_contrast
from napari_pnn.workflows.cohort.image_finder import ImageFinder
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_images, read_pixels
from napari_pnn.workflows.common.outcome import Outcome, counted, some_of
from napari_pnn.workflows.common.parallel import on_all_cores
from napari_pnn.workflows.spines.days.sites import register_pair
from napari_pnn.workflows.spines.layout import require_z_step


def track_files(
    files: Sequence[str | Path],
    points: str | Path,
    *,
    units: Units = "px",
    first_plane: int | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> tuple[pd.DataFrame, Outcome]:
    """The table of `points` with a `track` column, given the images in the order of their days.

    `units` are those of plain z, y, x columns. A `track` column in the input is ignored.
    """
    path, problems = Path(points), list[str]()
    options = options or ReadOptions()
    images = [
        with_contrast(Path(f), i, options.dark_on_light)
        for f in files
        for i in inspect_images(Path(f), str(f), options, problems)
    ]
    if problems or len(images) < 2:
        raise InputError(some_of(problems) or f"{files[0]}: tracking needs two images or more")
    require_z_step(images)
    table = read_table(path, lambda keys: not keys.isdisjoint(IMAGE_KEYS), "image, z, y and x")
    read = read_label_file(path, Choices(units=units, first_plane=first_plane))
    if read.bad_rows:
        raise InputError(f"{path}: {some_of(read.bad_rows)}")
    days = _by_image(path, read.labels, images)
    places = [_places_um(path, *day) for day in zip(days, images, strict=True)]

    pairs = list(pairwise((Path(image.path).absolute(), image) for image in images))
    warps = list(on_all_cores(register_pair, pairs, progress, "Registering days"))
    spines = [_spines(*day) for day in zip(images, places, strict=True)]
    links = [link(spines[n].moved(warp), spines[n + 1]) for n, warp in enumerate(warps)]
    tracks = number_tracks(list(map(len, days)), links)
    track_of = {
        label.row: track
        for labels, numbers in zip(days, tracks, strict=True)
        for label, track in zip(labels, numbers, strict=True)
    }
    rows = pd.DataFrame(table.rows, columns=table.headings)
    rows = rows.loc[:, [key != "track" for key in table.keys]]
    rows["track"] = pd.array([track_of.get(line) for line in table.lines], "Int64")
    summary = (
        f"Linked {counted(len(track_of), 'point')} into {len(set(track_of.values())):,} tracks."
    )
    if others := len(rows) - len(track_of):
        summary += f" Without a track, being rejected or of other images: {others:,}."
    return rows, Outcome(summary)


def _spines(image: Image, places_um: np.ndarray) -> Spines:
    stack = read_pixels(Path(image.path).absolute(), image)
    return Spines.of(places_um, [describe(stack, image.voxel_um, place) for place in places_um])


def _by_image(path: Path, labels: Sequence[Label], images: Sequence[Image]) -> list[list[Label]]:
    finder = ImageFinder(images)
    found: dict[str, list[Label]] = {image.name: [] for image in images}
    for label in labels:
        with suppress(InputError):  # the table may cover more images than were given
            if label.status != Status.REJECTED:
                found[finder.find(label.image or "").name].append(label)
    if empty := [name for name, rows in found.items() if not rows]:
        raise InputError(f"{path}: has no points for {some_of(empty)}")
    if len(found) < len(images):
        raise InputError("An image is given twice.")
    return list(found.values())


def _places_um(path: Path, labels: Sequence[Label], image: Image) -> np.ndarray:
    places = []
    for label in labels:
        if label.z is None and image.planes > 1:
            raise InputError(f"{path}, row {label.row}: has no plane, and {image.name} is a stack")
        in_pixels = [label.z_units != "um", label.units != "um", label.units != "um"]
        place = np.array([label.z or 0, label.y, label.x]) * np.where(in_pixels, image.voxel_um, 1)
        if not image.contains(tuple(place / image.voxel_um)):
            raise InputError(f"{path}, row {label.row}: the point lies outside {image.name}")
        places.append(place)
    return np.array(places)
