"""What an import would do, and what it needs to know, before anything is stored."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats import overlay
from napari_pnn.formats.labels import Choices
from napari_pnn.progress import Progress, silent
from napari_pnn.study.records import Image, Point
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.labels.importing import importable, on_planes
from napari_pnn.workflows.labels.placement import MARK_UM, Placement

PICTURE_PX = 380
CLOSE_UP_PX = 90
_CLOSE_UPS = 4


@dataclass
class Preview:
    """`questions` has the choices for each option that is still open; it is drawn with the first.

    The pictures are RGB: the image with most labels, and some of them on their own planes.
    """

    questions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    summary: str = ""
    error: str = ""
    bad_rows: int = 0
    problems: list[str] = field(default_factory=list)
    picture: np.ndarray | None = None
    close_ups: list[np.ndarray] = field(default_factory=list)


def as_arguments(answers: dict[str, str]) -> dict[str, Any]:
    """Answers to a preview's questions, for `import_labels`."""
    return {name: int(text) if name == "first_plane" else text for name, text in answers.items()}


def preview_import(
    study: Study,
    path: Path,
    answers: dict[str, str],
    *,
    likely_image: str | None = None,
    progress: Progress = silent,
) -> Preview:
    """`likely_image` comes first among the choices, should the labels not name their image."""
    preview = Preview()
    try:
        placement = _place(study, path, answers, likely_image, preview, progress)
        preview.bad_rows = len(placement.bad_rows)
        preview.problems = placement.bad_files + placement.bad_row_lines()
        _draw(study, placement, preview)
    except InputError as error:
        preview.error = str(error)
    return preview


def _place(
    study: Study,
    path: Path,
    answers: dict[str, str],
    likely_image: str | None,
    preview: Preview,
    progress: Progress,
) -> Placement:
    """Try each open question's first choice, to get to the next question."""
    while True:
        tried = as_arguments({name: one for name, (one, *_) in preview.questions.items()} | answers)
        image = tried.pop("image", None)
        try:
            return importable(study, path, image, Choices(**tried, trusts_zyx=False), progress)
        except MissingChoiceError as error:
            if not error.choices or error.option in preview.questions | answers:
                raise
            ordered = sorted(error.choices, key=lambda choice: choice != likely_image)
            preview.questions[error.option] = tuple(ordered)


def _draw(study: Study, placement: Placement, preview: Preview) -> None:
    counts = {image_id: len(rows) for image_id, rows in placement.rows.items()}
    image = study.image(max(counts, key=counts.__getitem__))
    found = f"{counted(sum(counts.values()), 'point')} on {counted(len(counts), 'image')}."
    if placement.regions:
        found += f" Also {counted(len(placement.regions), 'region')}."
    preview.summary = " ".join([found, f"Shown: {image.name}.", *dict.fromkeys(placement.notes)])
    points = [row.point for row in on_planes(study, image, placement.rows[image.id])]
    stack, radius = load_stack(study, image), MARK_UM[study.kind] / image.pixel_um / 2
    plane = overlay.projection(stack)
    limits = overlay.display_range(plane)
    zoom = PICTURE_PX / max(plane.shape)
    rings = [(point.y, point.x) for point in points]
    picture = overlay.draw_overlay(overlay.as_bytes(plane, limits), rings, radius, zoom)
    preview.picture = np.asarray(picture)
    spread = points[:: max(1, len(points) // _CLOSE_UPS)][:_CLOSE_UPS]
    preview.close_ups = [_close_up(stack, image, point, radius, limits) for point in spread]


def _close_up(
    stack: np.ndarray, image: Image, point: Point, radius: float, limits: tuple[float, float]
) -> np.ndarray:
    reach = max(4, round(2.5 * radius))
    top, left = (max(0, round(at) - reach) for at in (point.y, point.x))
    crop = stack[image.plane_at(point.z)][top : top + 2 * reach, left : left + 2 * reach]
    ring, zoom = [(point.y - top, point.x - left)], CLOSE_UP_PX / (2 * reach)
    return np.asarray(overlay.draw_overlay(overlay.as_bytes(crop, limits), ring, radius, zoom))
