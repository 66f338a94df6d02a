"""A study's points, counts, ratings and history as tables."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_pnn.formats.tables import write_csv
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.records import Point, Status
from napari_pnn.study.store import Study, Tally
from napari_pnn.workflows.outcome import Outcome
from napari_pnn.workflows.rating import rating_tables
from napari_pnn.workflows.tables import POSITION_COLUMNS, position_columns, table_of

_POINT_COLUMNS = (*POSITION_COLUMNS, "score", "id", "animal", "group", "origin", "status", "model")


def export_study(study: Study, out: str | Path, *, progress: Progress = silent) -> Outcome:
    """Write every table that the study has. Only accepted points go into `points.csv`."""
    with study.snapshot():
        points, threshold = study.points(), study.settings.threshold
        tables = {
            "points": point_table(study, (p for p in points if p.status == Status.ACCEPTED)),
            "proposals": point_table(study, (p for p in points if p.is_undecided(threshold))),
            "rejected": point_table(study, (p for p in points if p.status == Status.REJECTED)),
            "imported": _imported_table(study),
            "images": image_table(study),
            "log": pd.DataFrame(study.history.entries()),
            **rating_tables(study),
        }
    write_tables(tables, Path(out), progress)
    summary = f"Wrote {len(tables['points']):,} accepted points and {len(tables) - 1} more tables"
    held_back = " Ratings of the open round follow once it is unblinded." * bool(
        study.rounds.open()
    )
    return Outcome(f"{summary} to {out}.{held_back}")


def write_tables(tables: dict[str, pd.DataFrame], out: Path, progress: Progress = silent) -> None:
    for name, table in track(tables.items(), progress, "Writing tables"):
        write_csv(out / f"{name}.csv", table)


def point_table(study: Study, points: Iterable[Point]) -> pd.DataFrame:
    images = {image.id: image for image in study.images()}
    rows = (
        (images[p.image_id], vars(p) | position_columns(images[p.image_id], p.position))
        for p in sorted(points, key=lambda point: point.image_id)
    )
    return table_of(rows, _POINT_COLUMNS)


def image_table(study: Study) -> pd.DataFrame:
    """Counts by image. A count that was not made is missing, not zero."""
    tallies, threshold = study.tallies(), study.settings.threshold
    rows = []
    for image in study.images():
        tally, detection = tallies.get(image.id, Tally()), study.detection(image)
        row = {
            **vars(tally),
            "pixel_um": image.pixel_um,
            "z_step_um": image.z_um,
            "complete": bool(image.complete),
            "reviewed_count": tally.accepted if image.complete else None,
        }
        if detection:
            automatic = sum(score >= threshold for *_, score in detection.found)
            row |= {"automatic_count": automatic, "model": detection.model, "threshold": threshold}
        rows.append((image, row))
    columns = (
        *("image", "animal", "group", "complete", "reviewed_count", "automatic_count"),
        *("accepted", "rejected", "undecided", "model", "threshold", "pixel_um", "z_step_um"),
    )
    return table_of(rows, columns).astype({"reviewed_count": "Int64", "automatic_count": "Int64"})


def _imported_table(study: Study) -> pd.DataFrame:
    images = {image.id: image for image in study.images()}
    rows = []
    for label in study.imported_labels():
        image = images[label.image_id]
        rows.append((image, vars(label) | position_columns(image, (label.z, label.y, label.x))))
    return table_of(rows, (*POSITION_COLUMNS, "source", "row", "point_id"))
