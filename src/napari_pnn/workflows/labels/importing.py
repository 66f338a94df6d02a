"""Bringing labels into a study: all of them or none, and never twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.labels.label import Choices, Units, ZUnits
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.history import ActionKind, Columns, Edit
from napari_pnn.study.records import (
    REGION,
    Image,
    ImportedLabel,
    Kind,
    Origin,
    Point,
    Shape,
    Status,
    as_position,
)
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted, some_of
from napari_pnn.workflows.labels.placement import Placement, Row, place_labels
from napari_pnn.workflows.labels.planes import brightness_by_plane
from napari_pnn.workflows.points.duplicates import pair_up

_SAME_IN_ANOTHER_FORMAT_PX = 0.75


def import_labels(
    study: Study,
    path: str | Path,
    *,
    image: str | None = None,
    units: Units | None = None,
    z_units: ZUnits | None = None,
    first_plane: int | None = None,
    axes: str | None = None,
    only: str | None = None,
    complete: bool = False,
    skip_bad_rows: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Import a label file, or a folder of them, as one step of undo.

    `image` names the image for a file that does not, or picks one from a file that names many.
    `units`, `z_units`, `first_plane` and `axes` apply only where a file leaves them open.
    `only` picks one time point or image number from a table of several, or is "all".
    `complete` declares that the labels are every point of the images that they cover.
    """
    path = Path(path)
    choices = Choices(units, z_units, first_plane, axes, only)
    placement = importable(study, path, image, choices, progress)
    if placement.bad_rows and not skip_bad_rows:
        raise MissingChoiceError(
            f"{path}: {some_of(placement.bad_row_lines(), most=20)}", "skip_bad_rows"
        )
    images = [one for one in study.images() if one.id in placement.rows]
    work = [
        (one, on_planes(study, one, placement.rows[one.id]))
        for one in track(images, progress, "Finding planes")
    ]
    added = _store(study, path.resolve().name, work, placement.regions, complete, progress)
    return Outcome(_summary(placement, added), placement.bad_files)


def import_positions(study: Study, image: Image, positions: np.ndarray, source: str) -> None:
    """Import rows of (z,) y, x pixels, as from a points layer."""
    details = {"origin": Origin.IMPORTED, "status": Status.ACCEPTED}
    points = [Point.at(image, as_position(row), **details) for row in positions.tolist()]
    rows = [Row(source, n, p) for n, p in enumerate(points, start=1) if image.contains(p.position)]
    _store(study, source, [(image, rows)], [], complete=False, progress=silent)


def importable(
    study: Study, path: Path, image: str | None, choices: Choices, progress: Progress
) -> Placement:
    """The labels on their images, provided that there are any."""
    if study.kind is Kind.NETS:
        raise InputError(f"{path}: a study of cropped nets has one net an image, and takes no more")
    placement = place_labels(study, path, image, choices, progress)
    if not placement.rows:
        causes = some_of(placement.bad_files + placement.bad_row_lines())
        raise InputError(f"{path}: {causes or 'holds no labels for this study'}")
    return placement


def on_planes(study: Study, image: Image, rows: Sequence[Row]) -> list[Row]:
    """The rows, with those that have no plane on their brightest one."""
    lacking = np.array([row.point.position[1:] for row in rows if row.lacks_plane])
    planes = iter(brightness_by_plane(study, image, lacking).argmax(axis=0) if len(lacking) else ())

    def placed(row: Row) -> Row:
        z = float(next(planes))
        return row._replace(point=replace(row.point, z=z, first_z=z, plane_inferred=True))

    return [placed(row) if row.lacks_plane else row for row in rows]


@dataclass
class _Plan:
    """What an import changes. The `labels` that have no `point_id` yet go with the `points`."""

    superseded: list[Point] = field(default_factory=list)
    points: list[Columns] = field(default_factory=list)
    labels: list[Columns] = field(default_factory=list)

    def carry_out(self, edit: Edit) -> None:
        for proposal in self.superseded:
            edit.delete(proposal)
        ids = iter(edit.insert_all(Point, self.points))
        for label in self.labels:
            label["point_id"] = label["point_id"] or next(ids)
        edit.insert_all(ImportedLabel, self.labels)


def _store(
    study: Study,
    source: str,
    work: Sequence[tuple[Image, list[Row]]],
    regions: Sequence[Shape],
    complete: bool,
    progress: Progress,
) -> int:
    """Returns how many points are new. Matching is slow, so it comes before the study is held."""

    def planned() -> _Plan:
        plan = _Plan()
        for image, rows in track(work, progress, "Importing"):
            _merge(study, plan, image, rows)
        return plan

    revision, plan = study.history.revision, planned()
    with study.history.edit(f"Import {source}", ActionKind.IMPORT) as edit:
        if study.history.revision != revision:
            plan = planned()
        plan.carry_out(edit)
        known = [(s.image_id, s.name, s.outline) for s in study.shapes(REGION)] if regions else []
        for region in regions:
            if (region.image_id, region.name, region.outline) not in known:
                edit.insert(region)
        for image, _ in work if complete else ():
            edit.update(image, complete=True)
    return len(plan.points)


def _merge(study: Study, plan: _Plan, image: Image, rows: Sequence[Row]) -> None:
    """Plan the labels beside the image's points, without duplicates."""
    fresh = _unseen(rows, study.imported_labels(image))
    labels = [row.point for row in fresh]
    present = study.points(image) if fresh else []
    # A rejection here does not silence another person's label, but does silence a proposal.
    twins = pair_up(study.kind, image, labels, [p for p in present if p.status != Status.REJECTED])
    refused = pair_up(
        study.kind, image, labels, [p for p in present if p.status == Status.REJECTED]
    )
    for index, (source, row, label, _) in enumerate(fresh):
        twin = twins.get(index) or (refused.get(index) if label.status != Status.ACCEPTED else None)
        if twin and twin.status == Status.PROPOSED and label.status != Status.PROPOSED:
            plan.superseded.append(twin)
            twin = None
        if twin is None:
            columns = label.to_columns(vars(label))
            del columns["id"]
            plan.points.append(columns)
        as_it_came = {"source": source, "row": row, "z": label.z, "y": label.y, "x": label.x}
        plan.labels.append({"image_id": image.id, "point_id": twin and twin.id, **as_it_came})


def _unseen(rows: Sequence[Row], earlier: Sequence[ImportedLabel]) -> list[Row]:
    """Without labels that came before, or that the folder also holds in another format."""
    seen = {(label.z, label.y, label.x) for label in earlier}
    repeats = set()
    if len({row.source for row in rows}) > 1:
        near = KDTree([row.point.position for row in rows]).query_pairs(_SAME_IN_ANOTHER_FORMAT_PX)
        repeats = {b for a, b in near if _is_copy(rows[a], rows[b])}
    fresh = []
    for index, row in enumerate(rows):
        if index not in repeats and row.point.position not in seen:
            seen.add(row.point.position)
            fresh.append(row)
    return fresh


def _is_copy(one: Row, other: Row) -> bool:
    return one.source != other.source and one.point.status == other.point.status


def _summary(placement: Placement, added: int) -> str:
    rows = [row for of_image in placement.rows.values() for row in of_image]
    sentences = [
        f"Imported {counted(added, 'label')} into {counted(len(placement.rows), 'image')}."
    ]
    if placement.regions:
        sentences.append(f"Regions: {len(placement.regions):,}.")
    if len(rows) > added:
        sentences.append(f"{len(rows) - added:,} were there already.")
    if inferred := sum(row.lacks_plane for row in rows):
        sentences.append(f"Without a plane, and so put on the brightest: {inferred:,}.")
    if bad := placement.bad_rows:
        sentences.append(
            f"Skipped {counted(len(bad), 'row')}: {some_of(placement.bad_row_lines())}."
        )
    return " ".join([*sentences, *dict.fromkeys(placement.notes)])
