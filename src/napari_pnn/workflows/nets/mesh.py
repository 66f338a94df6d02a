"""The wall, gaps and holes of a study's nets, where the pixels resolve them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_pnn.pnn.crops import too_coarse
from napari_pnn.pnn.mesh import HOLE_AREAS_UM2, SHORTEST_GAP_UM, Mesh, measure_mesh
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image, Role
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.bit_depth import full_scales
from napari_pnn.workflows.nets.describing import Net, marked_nets
from napari_pnn.workflows.nets.intensity import Mark, Polygon, measure_marks
from napari_pnn.workflows.nets.planes import measure_all, planes_of

LABELS = {
    "wall_thickness_um": "Wall thickness (µm)",
    "wall_covered_percent": "Perimeter covered (%)",
    "gaps": "Gaps per net",
    "gap_length_um": "Gap length (µm)",
    "holes": "Holes per net",
    "hole_area_um2": "Hole area (µm²)",
    "hole_circularity": "Hole circularity",
}
NOTES = "mesh_notes"
_LINES = ("wall_edges", "gap_lines", "hole_edges")


class _Place(NamedTuple):
    plane: int
    y: float
    outline: Polygon
    projection: str | None
    full_scale: float


def net_meshes(study: Study, nets: Sequence[Net], *, progress: Progress = silent) -> pd.DataFrame:
    """A row for each net, in order. Where a value is missing, `mesh_notes` says why."""
    places = [place for place, net in enumerate(nets) if net.is_resolved]
    marks = [Mark(nets[n].image, nets[n].point.position, nets[n].point) for n in places]
    meshes = []
    if marks:
        found = measure_marks(
            study, Role.PRIMARY, marks, marked_nets(study), part(progress, 0, 0.2)
        )
        outlines = [each.outline for each in found]
        meshes = measure_meshes(study, marks, outlines, part(progress, 0.2, 1))
    rows = [values_of(mesh) | {NOTES: "; ".join(mesh.notes)} for mesh in meshes if mesh]
    table = pd.DataFrame(rows, places, [*LABELS, NOTES]).astype(dict.fromkeys(LABELS, float))
    table = table.reindex(range(len(nets)))
    return table.assign(**{NOTES: table[NOTES].astype("string").fillna("pixels too coarse")})


def measure_meshes(
    study: Study, marks: Sequence[Mark], outlines: Sequence[np.ndarray], progress: Progress
) -> list[Mesh | None]:
    """None where the pixels are too coarse, which costs nothing."""
    due = [place for place, mark in enumerate(marks) if not too_coarse(mark.image.pixel_um)]
    images = {marks[place].image.id: marks[place].image for place in due}
    scales = dict(zip(images, full_scales(study, list(images.values())), strict=True))
    projection, tasks = study.settings.projection, []
    for place in due:
        image, (z, y, _), _ = marks[place]
        where = image.plane_at(z), y, outlines[place].tolist()
        tasks.append(Task(image, _Place(*where, projection, scales[image.id])))
    results = measure_all(study, _MESH, tasks, progress)
    meshes = {due[task]: _mesh(arrays) for task, arrays in results.items()}
    return [meshes.get(place) for place in range(len(marks))]


def values_of(mesh: Mesh) -> dict[str, float]:
    return {name: getattr(mesh, name) for name in LABELS}


def in_words(values: Mapping[str, float] | pd.Series) -> str:
    """As in "wall 0.9 µm thick, 73% covered; 5 gaps of 3.1 µm; 12 holes of 1.4 µm²"."""

    def phrase(template: str, name: str) -> str:
        return "" if np.isnan(values[name]) else template.format(values[name])

    def things(noun: str, size: str) -> str:
        count = values[f"{noun}s"]
        return (
            f"{noun}s" * bool(size) + size
            if np.isnan(count)
            else counted(round(count), noun) + size
        )

    wall = [
        phrase("wall {:.2f} µm thick", "wall_thickness_um"),
        phrase("{:.0f}% covered", "wall_covered_percent"),
    ]
    gaps = [things("gap", phrase(" of {:.1f} µm", "gap_length_um"))]
    holes = [
        things("hole", phrase(" of {:.1f} µm²", "hole_area_um2")),
        phrase("circularity {:.2f}", "hole_circularity"),
    ]
    return "; ".join(filter(None, (", ".join(filter(None, each)) for each in (wall, gaps, holes))))


def summary_lines(mesh: Mesh) -> list[str]:
    """One each for the wall, the gaps, the holes, and what is missing."""
    parts = in_words(values_of(mesh)).split("; ")
    parts += [f"not all measured: {', '.join(mesh.notes)}"] * bool(mesh.notes)
    return [part[0].upper() + part[1:] for part in parts if part]


def mesh_methods(nets: pd.DataFrame) -> Iterator[str]:
    """Sentences for a methods section, from a table with a row for each net."""
    if walls := int(nets["wall_covered_percent"].count()):
        yield (
            f"In {walls:,} of {counted(len(nets), 'net')}, the wall was traced around the soma. "
            "Its thickness was the full width at half maximum of its median cross-section. "
            f"Stretches of {SHORTEST_GAP_UM:g} µm or more below half the wall's median brightness "
            "were gaps, and the rest of the perimeter was covered."
        )
    if nets[["holes", "hole_area_um2"]].notna().to_numpy().any():
        yield (
            "Holes were watershed basins of {:g}–{:g} µm² that strands enclosed, measured to the "
            "middle of the strands; circularity was 4π × area / perimeter²."
        ).format(*HOLE_AREAS_UM2)


def _mesh(arrays: Arrays) -> Mesh:
    values: dict[str, Any] = dict(zip(LABELS, arrays["values"].tolist(), strict=True))
    notes = tuple(arrays["notes"].tobytes().decode().splitlines())
    values |= {name: arrays[name] for name in _LINES}
    return Mesh(**values, notes=notes)


def _measure(file: Path, image: Image, places: Sequence[_Place]) -> Iterator[Arrays]:
    plane_at = planes_of(read_pixels(file, image), places[0].projection)
    for plane, _, outline, _, full_scale in places:
        mesh = measure_mesh(
            plane_at(plane), np.array(outline), image.pixel_um, full_scale, aspect=image.aspect
        )
        yield {name: getattr(mesh, name).astype(np.float32) for name in _LINES} | {
            "values": np.array(list(values_of(mesh).values()), float),
            "notes": np.frombuffer("\n".join(mesh.notes).encode(), np.uint8),
        }


_MESH = Method("Measuring the mesh", 2, _measure, tasks_per_job=50)
