"""What a person does with spines' shapes: correct them, teach their types, and export them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.formats.images import write_tiff
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.spines.morphology.measures import Correction
from napari_pnn.spines.morphology.types import TYPES, TypeMethod, TypeRules, refit_types, type_sizes
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Point, Status
from napari_pnn.study.shapes import ChannelSettings, ShapeCorrection
from napari_pnn.study.store import Study, require_spines
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.labels.names import portable
from napari_pnn.workflows.spines.layout import Census
from napari_pnn.workflows.spines.measuring import (
    MANUAL,
    THRESHOLD,
    SpineShapes,
    correction_in_um,
    measure_censuses,
)

FEWEST_TO_LEARN_FROM = 10
_FOLDS = 5
_FARTHEST_UM = 12.0
_HEADS_UM = (0.05, 5.0)


def correct_spine(
    study: Study,
    point: Point,
    *,
    base: Sequence[float] | None = None,
    tip: Sequence[float] | None = None,
    head_diameter_um: float | None = None,
) -> None:
    """Set its base or its tip, as y, x in pixels, or its head's diameter. That accepts it."""
    image = study.image(point.image_id)
    values: dict[str, object] = {"anchor": list(point.position[1:])}
    for name, place in (("base", base), ("tip", tip)):
        if place is not None:
            apart_um = np.linalg.norm(np.subtract(place, point.position[1:]) * image.voxel_um[1:])
            if not apart_um <= _FARTHEST_UM:
                raise InputError(
                    f"A spine's {name} must be within {_FARTHEST_UM:g} µm of its point."
                )
            values[name] = list(map(float, place))
    if head_diameter_um is not None:
        if not _HEADS_UM[0] <= head_diameter_um <= _HEADS_UM[1]:
            raise InputError("A head's diameter must be from {:g} to {:g} µm.".format(*_HEADS_UM))
        values["head_diameter_px"] = float(head_diameter_um) / image.pixel_um
    with study.history.edit("Correct a spine's shape") as edit:
        for stored in _corrections(study, [point]):
            if correction_in_um(image, point, stored) != Correction():
                kept = {name: getattr(stored, name) for name in ("base", "tip", "head_diameter_px")}
                values = kept | values
            edit.delete(stored)
        edit.insert(ShapeCorrection(image_id=image.id, point_id=point.id, **values))  # type: ignore[arg-type]
        if point.status == Status.PROPOSED:
            edit.update(point, status=Status.ACCEPTED)


def reset_spines(study: Study, points: Sequence[Point]) -> None:
    """Back to the automatic shape and type."""
    with study.history.edit(f"Reset {counted(len(points), 'spine')} to automatic") as edit:
        for stored in _corrections(study, points):
            edit.delete(stored)
        for point in points:
            edit.update(point, tag="")


def set_positive_threshold(study: Study, channel: str, threshold: float | None) -> None:
    """In grey values above the background, for the whole study. None makes it automatic again."""
    if threshold is not None and not 0 < threshold < np.inf:
        raise InputError(f"The threshold for {channel} must be a number above 0.")
    chosen = study.settings_for(ChannelSettings).positive_thresholds | {channel: threshold}
    change_settings(study, positive_thresholds={k: v for k, v in chosen.items() if v is not None})


def learn_spine_types(study: Study, *, progress: Progress = silent) -> Outcome:
    """Refit the classifier to the types that people set, and use it for the whole study."""
    problems: list[str] = []
    censuses, shapes = _measured(study, problems, progress)
    points = [p for census in censuses for p in census.spines if not p.excluded]
    points = [point for point in points if shapes.sites[point.id] in shapes.types]
    sizes = type_sizes([shapes.shapes[shapes.sites[point.id]].outline for point in points])
    tags = np.array([point.tag for point in points], object)
    taught, others, chosen = (
        sizes[np.isin(tags, TYPES)],
        sizes[tags == ""],
        tags[np.isin(tags, TYPES)],
    )
    if len(chosen) < FEWEST_TO_LEARN_FROM:
        raise InputError(
            f"Set the type of at least {FEWEST_TO_LEARN_FROM} measured spines first: "
            f"{len(chosen)} have one."
        )
    folds, agreed = np.arange(len(chosen)) % _FOLDS, 0
    for fold in range(_FOLDS):
        weights = refit_types(taught[folds != fold], chosen[folds != fold], others).tolist()
        named = TypeRules(type_weights=weights).classify(taught[folds == fold])
        agreed += int((named == chosen[folds == fold]).sum())
    before = (TypeRules().classify(taught) == chosen).mean()
    with study.history.edit(f"Learn types from {len(chosen)} spines", ActionKind.RULE) as edit:
        weights = refit_types(taught, chosen, others).round(4).tolist()
        edit.set(
            type_method=TypeMethod.CLASSIFIER, type_weights=weights, types_learned_from=len(chosen)
        )
    summary = (
        f"Learned from {len(chosen):,} spines. Cross-validated agreement with their types: "
        f"{agreed / len(chosen):.0%}, against {before:.0%} for the shipped classifier."
    )
    return Outcome(summary, problems)


def export_outlines(study: Study, out: str | Path, *, progress: Progress = silent) -> Outcome:
    """For each image, a TIFF of its size in which each spine's voxels hold its `id`."""
    problems: list[str] = []
    censuses, shapes = _measured(study, problems, part(progress, 0, 0.7))
    censuses = [census for census in censuses if census.spines]
    with output_folder(out, "outlines", study) as output:
        for census in track(censuses, part(progress, 0.7, 1), "Writing outlines"):
            image, largest = census.layout.image, max(point.id for point in census.spines)
            size = image.planes, image.height, image.width
            labels = np.zeros(size, np.uint16 if largest < 2**16 else np.float32)  # as Fiji reads
            for point in census.spines:
                if (shape := shapes.shape_of(point)) and shape.is_outlined:
                    labels[shape.outline.voxels(size, image.voxel_um)] = point.id
            file = output.draft / f"{portable(image.name)}.outlines.tif"
            write_tiff(file, labels, image.pixel_um, image.z_um)
    summary = f"The outlines of {counted(len(censuses), 'image')} are in {out}.{output.remark}"
    return Outcome(summary, problems)


def shape_methods(study: Study, spines: pd.DataFrame) -> list[str]:
    """How the spines of this table were measured, as sentences for a paper's methods."""
    if spines.empty:
        return []
    rules, total = study.settings_for(TypeRules), len(spines)
    refitted = f", refitted to {rules.types_learned_from} spines classified by a person"
    ways = {
        TypeMethod.CLASSIFIER: "a logistic regression on their proportions"
        + refitted * bool(rules.type_weights),
        TypeMethod.RODRIGUEZ: f"the rules of Rodriguez et al. (2008), with limits of "
        f"{rules.neck_ratio:g} for the head-to-neck ratio, {rules.mushroom_head_um:g} µm for a "
        f"mushroom's head and {rules.thin_ratio:g} for the length-to-head ratio",
        TypeMethod.RISHER: f"the rules of Risher et al. (2014), with limits of "
        f"{rules.filopodium_length_um:g} µm for a filopodium's length, "
        f"{rules.golgi_mushroom_head_um:g} µm for a mushroom's head, and "
        f"{rules.long_thin_length_um:g} µm in length or a length-to-width ratio of "
        f"{rules.golgi_thin_ratio:g} for thin spines",
    }
    given = {
        "head diameter": "head_diameter_um",
        "length": "spine_length_um",
        "neck width": "neck_width_um",
    }
    shares = ", ".join(f"{name} for {spines[c].notna().mean():.0%}" for name, c in given.items())
    sentences = [
        "Each spine was outlined by a convolutional network. Its length was taken along its axis "
        "from the shaft's surface to the tip, its head and neck as the greatest and least width "
        "across that axis, and its volume assuming round cross-sections.",
        f"The images supported a {shares} of {total:,} spines.",
        f"Types were assigned by {ways[TypeMethod(rules.type_method)]}.",
    ]
    typed, corrected = (spines["type_source"] == MANUAL).sum(), spines["shape_corrected"].sum()
    if typed or corrected:
        sentences.append(f"A person set {typed:,} types and corrected {corrected:,} shapes.")
    for column in spines.columns[spines.columns.str.startswith(THRESHOLD)]:
        channel, threshold = column.removeprefix(THRESHOLD), spines[column].max()
        sentences.append(
            f"A spine was positive for {channel} if the mean within its outline was at least "
            f"{threshold:g} grey values above the local background."
        )
    return sentences


def _corrections(study: Study, points: Sequence[Point]) -> list[ShapeCorrection]:
    ids = {point.id for point in points}
    return [stored for stored in study.records(ShapeCorrection) if stored.point_id in ids]


def _measured(
    study: Study, problems: list[str], progress: Progress
) -> tuple[list[Census], SpineShapes]:
    require_spines(study)
    with study.snapshot():
        censuses = [Census.of(study, image) for image in study.images()]
    return censuses, measure_censuses(study, censuses, problems, progress)
