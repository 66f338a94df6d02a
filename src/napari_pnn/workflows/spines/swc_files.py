"""Dendrites to and from SWC files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.swc import read_swc, write_swc
from napari_pnn.progress import Progress, silent, track
from napari_pnn.spines.centrelines import distances_along, runs_of
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Origin, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.labels.names import TargetFinder, portable
from napari_pnn.workflows.labels.planes import brightness_by_plane
from napari_pnn.workflows.spines.editing import add_dendrites, as_legs
from napari_pnn.workflows.spines.layout import Layout, ready_to_measure, require_z_step

_LONGEST_SPINE_UM = 3.0
_LEAST_SHARE_INSIDE = 0.9
_MOST_DENDRITES = 1000
_DEPTH_STEP_UM = 0.5
_DEPTH_SMOOTHING_STEPS = 4


def import_swc(
    study: Study,
    file: str | Path,
    image: Image | str | None = None,
    *,
    units: str | None = None,
    z_um: float | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Add a file's dendrites to an image, by default the one that the file is named after.

    SWC is in µm. Some programs write pixels, so `units` ("um" or "px") is asked for where the
    nodes do not fit in the image.
    """
    file = Path(file)
    paths = read_swc(file)
    if not isinstance(image, Image):
        image = _image_for(study, file, image)
    (image,) = ready_to_measure(study, [image], z_um)
    paths = [path / (1 if units == "px" else image.voxel_um) for path in paths]
    if image.planes == 1:
        paths = [path * (0, 1, 1) for path in paths]
    inside = [np.array([image.contains(node) for node in path]) for path in paths]
    outside = int((~np.concatenate(inside)).sum())
    if units is None and np.concatenate(inside).mean() < _LEAST_SHARE_INSIDE:
        cause = f"{file}: taken as µm, {counted(outside, 'node')} would lie outside the image"
        raise MissingChoiceError(cause, "units", ("px", "um"))
    pieces = [path[run] for path, mask in zip(paths, inside, strict=True) for run in runs_of(mask)]
    # A twig is most likely a traced spine, and would take its neighbours from their dendrite.
    long = [p for p in pieces if distances_along(p * image.voxel_um)[-1] >= _LONGEST_SPINE_UM]
    if not long:
        raise InputError(f"{file}: no {_LONGEST_SPINE_UM:g} µm of it lie inside {image.name}")
    if len(long) > _MOST_DENDRITES:
        raise InputError(f"{file}: has more than the {_MOST_DENDRITES:,} dendrites that are read")
    # A tracing of a projection has no depth. One of ours that lies on the first plane is known.
    is_flat = image.planes > 1 and not np.concatenate(long)[:, 0].any()
    if is_flat := is_flat and len(_new(study, image, long)) == len(long):
        long = _at_brightest_depth(study, image, long)
    with study.history.edit("Import dendrites", ActionKind.IMPORT) as edit:
        new = _new(study, image, long)
        add_dendrites(study, edit, image, (as_legs(path, image) for path in new), Origin.IMPORTED)
    skipped = {
        "nodes outside the image": outside,
        f"branches under {_LONGEST_SPINE_UM:g} µm": len(pieces) - len(long),
        "dendrites that were there already": len(long) - len(new),
    }
    notes = "".join(f" Skipped {what}: {count:,}." for what, count in skipped.items() if count)
    notes += " The file has no depths, so they were taken from the image." * is_flat
    return Outcome(f"Imported {counted(len(new), 'dendrite')}.{notes}")


def export_swc(
    study: Study,
    out: str | Path,
    images: Sequence[Image] | None = None,
    *,
    progress: Progress = silent,
) -> Outcome:
    """Write `IMAGE.swc` under the folder `out`, for each image that has dendrites."""
    layouts = [Layout.of(study, image) for image in images or study.images()]
    layouts = [layout for layout in layouts if layout.dendrites]
    if not layouts:
        raise InputError(f"{study.folder}: there are no dendrites yet; trace or propose some")
    require_z_step([layout.image for layout in layouts])
    # One state for all runs, so that exporting one image leaves the files of the others.
    with output_folder(out, "swc", study, state="") as output:
        for layout in track(layouts, progress, "Writing SWC"):
            paths = [dendrite.path * layout.image.voxel_um for dendrite in layout.dendrites]
            write_swc(output.draft / f"{portable(layout.image.name)}.swc", paths)
    return Outcome(f"Wrote {counted(len(layouts), 'SWC file')} to {out}.{output.remark}")


def _image_for(study: Study, file: Path, name: str | None) -> Image:
    images = study.images()
    finder = TargetFinder(images, first_plane=0)
    if name:
        try:
            return finder.named(name).image
        except InputError as error:
            raise MissingChoiceError(f"{file}: {error}", "image") from error
    unnumbered = file.with_stem(re.sub(r"(?<=.)-\d{3}$", "", file.stem))  # SNT numbers its trees
    if target := finder.for_file(file, None) or finder.for_file(unnumbered, None):
        return target.image
    if len(images) == 1:
        return images[0]
    raise MissingChoiceError(f"{file}: no image of the study has its name", "image")


def _at_brightest_depth(study: Study, image: Image, paths: list[np.ndarray]) -> list[np.ndarray]:
    """Smoothed along the way, as jumps between planes would add to the length."""
    dense = []
    for path in paths:
        along = distances_along(path * image.voxel_um)
        steps = np.linspace(0, along[-1], int(along[-1] / _DEPTH_STEP_UM) + 2)
        dense.append(np.column_stack([np.interp(steps, along, axis) for axis in path.T]))
    brightness = brightness_by_plane(study, image, np.concatenate(dense)[:, 1:])
    ends = np.cumsum([len(path) for path in dense])
    for path, own in zip(dense, np.split(brightness, ends[:-1], axis=1), strict=True):
        planes = gaussian_filter1d(own, 1, axis=1).argmax(axis=0)
        planes = median_filter(planes, 2 * _DEPTH_SMOOTHING_STEPS + 1, mode="nearest")
        path[:, 0] = gaussian_filter1d(planes.astype(float), _DEPTH_SMOOTHING_STEPS, mode="nearest")
    return dense


def _new(study: Study, image: Image, paths: list[np.ndarray]) -> list[np.ndarray]:
    present = [d.path for d in study.records(Dendrite, image) if d.status == Status.ACCEPTED]
    return [
        path
        for path in paths
        if not any(path.shape == old.shape and np.allclose(path, old, atol=0.01) for old in present)
    ]
