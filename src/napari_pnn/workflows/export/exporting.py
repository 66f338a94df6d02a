"""A study's points, counts, results and history, in the formats that other programs read."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.formats.labels.label import FLAGS
from napari_pnn.formats.workbooks import write_xlsx
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Kind, Point, Role, Status
from napari_pnn.study.store import Study, Tally
from napari_pnn.workflows.common.columns import table_of, table_of_positions
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.export import images as export_images
from napari_pnn.workflows.nets.ratings.results import rating_tables

FORMATS = ("csv", "xlsx", "prism", *export_images.FORMATS)
_POINT_COLUMNS = (
    *("score", "id", "animal", "group", "origin", "status", "model"),
    *("plane_inferred", "tag", "excluded", "over_shaft", "unreviewed"),
)


def formats_for(kind: Kind) -> tuple[str, ...]:
    """An image that is one cropped net has no position in it to pass on."""
    return ("csv", "xlsx", "prism", "png") if kind is Kind.NETS else FORMATS


def export_study(
    study: Study, out: str | Path, *, format: str = "csv", progress: Progress = silent
) -> Outcome:
    """Write the study into a folder, in one of `FORMATS`. Only accepted points are its truth.

    Files of earlier exports there that no longer agree with the study are moved to `outdated`.
    """
    out = Path(out)
    if format not in (formats := formats_for(study.kind)):
        raise InputError(f"{study.folder}: is exported as {', '.join(formats)}, not as {format!r}")
    _protect_images(study, out)
    results, notes, problems = dict[str, pd.DataFrame](), list[str](), list[str]()
    if format in ("prism", "xlsx"):  # first, as measuring may add to the study
        results = _result_tables(study, format, notes, problems, part(progress, 0, 0.5))
        progress = part(progress, 0.5, 1)
    with output_folder(out, "export", study, state=str(study.history.revision)) as output:
        if format in export_images.FORMATS:
            what = export_images.export_images(study, output.draft, format, problems, progress)
        elif format == "prism":
            output.write_tables(results)
            what = f"{counted(len(results) - 1, 'table')} for Prism, listed in prism_tables.csv,"
        else:
            progress(0, "Reading the study")
            tables = _consistent_tables(study) | results
            if format == "xlsx":
                write_xlsx(output.draft / "points.xlsx", tables, progress)
            else:
                output.write_tables(tables)
            points = counted(len(tables["points"]), "accepted point")
            what = f"{points} and {len(tables) - 1} more tables"
            if study.rounds.open():
                notes.append("Ratings of the open round follow once it is unblinded.")
    if outdated := sum(study.is_outdated(image) for image in study.images()):
        notes = [
            *notes,
            f"The proposals of {counted(outdated, 'image')} are outdated: detect again.",
        ]
    summary = f"Wrote {what} to {out / export_images.FORMATS.get(format, '')}."
    return Outcome(" ".join([summary, *notes]) + output.remark, problems)


def point_table(study: Study, points: Iterable[Point]) -> pd.DataFrame:
    """By image, with the animal table's columns and then the labels' own ones last."""
    points = sorted(points, key=lambda point: point.image_id)
    table = table_of_positions(study.images(), points, _POINT_COLUMNS)
    extras = pd.DataFrame([point.extras for point in points], index=table.index)
    taken = {name.casefold() for name in table.columns}
    extras = extras.rename(columns=lambda name: name + "_label" * (name.casefold() in taken))
    return pd.concat([table.astype(dict.fromkeys(FLAGS, bool)), extras], axis=1)


def image_table(study: Study, points: Iterable[Point] | None = None) -> pd.DataFrame:
    """Counts by image. A count that was not made is missing, not zero."""
    tallies, rule = study.tallies(), study.rule()
    counts = Counter(point.image_id for point in points or study.points() if point.is_counted)
    rows = []
    for image in study.images():
        tally = tallies.get(image.id, Tally())
        row = {
            **vars(tally),
            "pixel_um": image.pixel_um,
            "z_step_um": image.z_um,
            "complete": bool(image.complete),
            "reviewed_count": counts[image.id] if image.complete else None,
        }
        if (automatic := study.automatic_positions(image)) is not None:
            row["automatic_count"] = len(automatic)
            row |= {"model": rule.label, "threshold": rule.threshold}
        rows.append((image, row))
    columns = (
        *("image", "animal", "group", "complete", "reviewed_count", "automatic_count"),
        *("accepted", "rejected", "undecided", "model", "threshold", "pixel_um", "z_step_um"),
    )
    return table_of(rows, columns).astype({"reviewed_count": "Int64", "automatic_count": "Int64"})


def _result_tables(
    study: Study, format: str, notes: list[str], problems: list[str], progress: Progress
) -> dict[str, pd.DataFrame]:
    if not any(image.animal for image in study.images()):
        if format == "prism":
            raise InputError(f"{study.folder}: has no animals yet; name them in the Study dock")
        return {}
    is_untraced = study.kind is Kind.SPINES and not (study.rule().model or study.records(Dendrite))
    if is_untraced:
        notes.append("For densities and the other measures by animal, analyse the study first.")
        if format == "xlsx":
            return {}
    # The analyses are slow to import, and the other formats do without them.
    from napari_pnn.workflows.export import results

    if format == "xlsx":
        return results.sheets(study, notes, problems, progress)
    analyses = {} if is_untraced else results.current(study, problems, progress)
    return results.prism_files(study, list(analyses.values()), image_table(study))


def _consistent_tables(study: Study) -> dict[str, pd.DataFrame]:
    """A snapshot keeps others from saving, so it is taken only if they got in between."""
    revision, tables = study.history.revision, _tables(study)
    if study.history.revision != revision:
        with study.snapshot():
            return _tables(study)
    return tables


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    points, threshold = study.points(), study.rule().threshold
    labels = study.imported_labels()
    cells = [cell for cell in study.points(role=Role.CELL) if cell.status == Status.ACCEPTED]
    return {
        "points": point_table(study, (p for p in points if p.status == Status.ACCEPTED)),
        "proposals": point_table(study, (p for p in points if p.is_undecided(threshold))),
        "rejected": point_table(study, (p for p in points if p.status == Status.REJECTED)),
        **({"cells": point_table(study, cells)} if cells else {}),
        "imported": table_of_positions(study.images(), labels, ("source", "row", "point_id")),
        "images": image_table(study, points),
        "log": pd.DataFrame(study.history.entries()),
        **rating_tables(study),
    }


def _protect_images(study: Study, out: Path) -> None:
    """A study may have been made from an export's pictures, which the next one would replace."""
    own = [(out / name).resolve() for name in export_images.FORMATS.values()]
    if any(folder.exists() for folder in own):
        for file in map(study.file_of, study.images()):
            if any(map(file.is_relative_to, own)):
                raise InputError(f"{out}: holds the study's own {file.name}; choose another folder")
