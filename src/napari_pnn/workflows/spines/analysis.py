"""From a study's points to its tables and its report."""

from dataclasses import dataclass
from pathlib import Path

from napari_pnn.errors import MissingChoiceError
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.common.columns import extra_columns
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.spines.layout import ready_to_measure
from napari_pnn.workflows.spines.measuring import Census, measure_places
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.tables import SpineTables, column_for

_DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class SpineAnalysis(Outcome):
    tables: SpineTables
    gaps: list[str]
    """What is missing or unchecked, and what to do about it."""
    revision: int
    """Of the study's history, when it was measured."""


def analyse_spines(
    study: Study,
    out: str | Path | None = None,
    *,
    by: str | None = None,
    z_um: float | None = None,
    progress: Progress = silent,
) -> SpineAnalysis:
    """Measure spines and dendrites and, given a folder, write the tables and the report there.

    Images without dendrites get proposed ones. `by` is one of the lab's own columns, within whose
    values groups are compared. `z_um` is for stacks whose z step is unknown.
    """
    images = ready_to_measure(study, study.images(), z_um)
    by = by and column_for(_find_column(study, by))
    problems = list(propose_dendrites(study, progress=part(progress, 0, 0.3)).problems)
    with study.snapshot():
        revision = study.history.revision
        censuses = [Census.of(study, image) for image in images]
    measured = measure_places(study, censuses, problems, part(progress, 0.3, 0.9))
    tables = SpineTables.of(censuses, measured, by)
    gaps = _gaps(tables, censuses)
    lengths = tables.dendrites["length_um"]
    lines = [
        f"{counted(int(tables.spines['dendrite'].count()), 'spine')} on "
        f"{counted(len(lengths), 'dendrite')}, {lengths.sum():,.0f} µm in all.",
        *gaps,
    ]
    if out is not None:
        progress(0.9, "Writing the report")
        # matplotlib is slow to import, and only the report needs it.
        from napari_pnn.workflows.spines.report import write_spine_report

        # `images.csv` is the name of an exported table, which may lie in the same folder.
        names = {"images": "densities_by_image"}
        files = {names.get(k, k): table.round(_DECIMALS) for k, table in vars(tables).items()}
        with output_folder(out, "spines", study) as output:
            output.write_tables(files)
            write_spine_report(study, output.draft, tables, [*gaps, *problems], by)
        lines.append(f"The results are in {out}.{output.remark}")
    return SpineAnalysis(" ".join(lines), problems, tables=tables, gaps=gaps, revision=revision)


def own_columns(study: Study) -> list[str]:
    return sorted(extra_columns(study.images()))


def _find_column(study: Study, name: str) -> str:
    columns = own_columns(study)
    if (found := column_named(name, columns)) is not None:
        return found
    raise MissingChoiceError(f"{study.folder}: has no column {name!r}", "by", tuple(columns))


def _gaps(tables: SpineTables, censuses: list[Census]) -> list[str]:
    dendrites, images = tables.dendrites, len(censuses)
    cases = [
        (
            (tables.images["dendrites"] == 0).sum(),
            images,
            "images have no dendrite, and so no density: trace them by hand",
        ),
        (
            (dendrites["tracing"] == "automatic").sum(),
            len(dendrites),
            "dendrites were traced automatically, and nobody has checked them",
        ),
        (
            dendrites["reviewed_count"].isna().sum(),
            len(dendrites),
            "dendrites are not marked complete, and so have no reviewed density",
        ),
        (
            sum(census.automatic is None for census in censuses),
            images,
            "images have no automatic density: detect spines in them with the study's model",
        ),
        (
            tables.spines["dendrite"].isna().sum(),
            len(tables.spines),
            "points lie on no dendrite, and are set apart",
        ),
    ]
    return [f"{some:,} of {total:,} {what}." for some, total, what in cases if some]
