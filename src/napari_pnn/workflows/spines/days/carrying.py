"""One dendrite on all days of its site: which tracing it is on each, and tracing it only once."""

from dataclasses import replace

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.spines import tracing
from napari_pnn.spines.centrelines import distances_along, is_near, runs_of
from napari_pnn.spines.volumes import Volume
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.days.sites import Registered, register_site, site_with
from napari_pnn.workflows.spines.layout import Layout

_SAME_SHAFT_UM = 2.0
_SHORTEST_IN_VIEW_UM = 3.0
_CENTRINGS = 3  # each moves the line by part of a shaft's width
_AROUND_UM = 4.0


def carry_dendrite(study: Study, dendrite: Dendrite, *, progress: Progress = silent) -> Outcome:
    """Trace it, with its labels, on every day of its site on which no person has traced it yet."""
    if (site := site_with(study, dendrite.image_id)) is None:
        name = study.image(dendrite.image_id).name
        raise InputError(f"{name}: no other image has its animal and site")
    registered = register_site(study, site, progress=part(progress, 0, 0.7))
    layout, dendrite = editing.as_stored(study, dendrite)
    layouts = [Layout.of(study, image) for image in site.images]
    lines = {
        day: line
        for day in range(len(layouts))
        if day != site.day_of(dendrite.image_id)
        and len(line := carried_line(registered, layout, dendrite, day))
        and same_dendrite(layouts[day], line) is None
    }
    paths = {
        day: _centred(load_stack(study, site.images[day]), site.images[day], lines[day])
        for day in track(list(lines), part(progress, 0.7, 1), "Tracing")
    }
    with study.history.edit("Copy a dendrite to the other days") as edit:
        edit.update(dendrite, status=Status.ACCEPTED)
        for day, path in paths.items():
            image = site.images[day]
            is_taken = any(one.number == dendrite.number for one in study.records(Dendrite, image))
            copy = replace(
                dendrite,
                image_id=image.id,
                number=editing.next_number(study, image) if is_taken else dendrite.number,
                legs=editing.as_legs(path, image),
                status=Status.ACCEPTED,
                complete=False,
            )
            edit.insert(copy)
    return Outcome(f"Copied dendrite {dendrite.number} to {counted(len(paths), 'other day')}.")


def carried_line(
    registered: Registered, layout: Layout, dendrite: Dendrite, day: int
) -> np.ndarray:
    """The longest stretch of its centreline that another day's image holds, in that one's µm."""
    site = registered.site
    own = layout.centrelines[layout.index(dendrite)]
    points = max((own.points[run] for run in runs_of(own.is_own)), key=len, default=own.points)
    line, image = registered.carry(points, site.day_of(layout.image.id), day), site.images[day]
    last = np.array([image.planes, image.height, image.width]) - 1
    pixels, leeway = line / image.voxel_um, np.array([1, 0.5, 0.5])
    is_inside = ((pixels >= -leeway) & (pixels <= last + leeway)).all(axis=1)
    longest = max((line[run] for run in runs_of(is_inside)), key=len, default=line[:0])
    return longest if distances_along(longest)[-1] >= _SHORTEST_IN_VIEW_UM else line[:0]


def same_dendrite(layout: Layout, line_um: np.ndarray) -> Dendrite | None:
    """If people traced or accepted most of this line, the dendrite that holds most of it."""
    covered = {
        n: is_near(line_um, [line.points[line.is_own]], _SAME_SHAFT_UM)
        for n, line in enumerate(layout.centrelines)
        if len(line_um) and layout.dendrites[n].status == Status.ACCEPTED
    }
    if not covered or np.any(list(covered.values()), axis=0).mean() <= 0.5:
        return None
    return layout.dendrites[max(covered, key=lambda n: covered[n].sum())]


def _centred(stack: np.ndarray, image: Image, line_um: np.ndarray) -> np.ndarray:
    low, high = line_um.min(axis=0) - _AROUND_UM, line_um.max(axis=0) + _AROUND_UM
    volume = Volume.of(stack, image.voxel_um, low, high)
    for _ in range(_CENTRINGS):
        line_um = tracing.centred(volume, line_um)
    return tracing.as_nodes(line_um, stack.shape, image.voxel_um)
