"""From a study's points to its tables and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent
from napari_pnn.report.statements import main_statement
from napari_pnn.stats.measures import ANIMAL
from napari_pnn.stats.results import Results, analyse
from napari_pnn.study.dendrites import Dendrite, DendriteSettings, Soma
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.common.columns import extra_columns
from napari_pnn.workflows.common.outcome import counted, some_of
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.points.spot_checks import has_spot_checks
from napari_pnn.workflows.results.comparing import Analysis, choose_design, compare, last_design
from napari_pnn.workflows.spines.layout import Census, ready_to_measure
from napari_pnn.workflows.spines.measuring import measure_censuses
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.shapes import shape_methods
from napari_pnn.workflows.spines.spot_checks import spine_spot_checks
from napari_pnn.workflows.spines.tables import BRANCH_ORDER, SpineTables, column_for, spine_measures

_DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class SpineAnalysis(Analysis):
    tables: SpineTables
    gaps: list[str]
    """What is missing or unchecked, and what to do about it."""


def analyse_spines(
    study: Study,
    out: str | Path | None = None,
    *,
    factors: Sequence[str] | None = None,
    control: Sequence[str] = (),
    by: str | None = None,
    same_animals: bool = False,
    z_um: float | None = None,
    progress: Progress = silent,
) -> SpineAnalysis:
    """Measure spines and dendrites, compare the groups and, given a folder, write the results.

    Images without dendrites get proposed ones. `factors` are one or two columns of images or
    dendrites, `group` by default, and `control` their control levels. The analysis is stratified
    `by` another column. `same_animals` says that a name in several groups is one animal. `z_um` is
    for stacks whose z step is unknown.
    """
    images = ready_to_measure(study, study.images(), z_um)
    design = choose_design(study, find_column, factors, control, by, same_animals)
    problems = list(propose_dendrites(study, progress=part(progress, 0, 0.3)).problems)
    revision = study.history.revision
    tables = spine_tables(study, images, problems, progress=part(progress, 0.3, 0.8))
    tables = replace(tables, animals=tables.animals_by(*design.columns))
    gaps, methods = _gaps(study, tables), spine_methods(study, tables)
    measures, warnings = spine_measures(tables), [*gaps, *problems]
    checks = spine_spot_checks(study, tables.dendrites, design) if has_spot_checks(study) else None
    if checks:
        tables = replace(
            tables, animals=checks.added_to(tables.animals, [*ANIMAL, *design.columns])
        )
        measures, methods = [*measures, checks.measure], [*methods, checks.methods]
    findings = compare(study, measures, design, warnings, revision, part(progress, 0.8, 0.9))
    lengths = tables.dendrites["length_um"]
    lines = [
        f"{counted(int(tables.spines['dendrite'].count()), 'spine')} on "
        f"{counted(len(lengths), 'dendrite')}, {lengths.sum():,.0f} µm in all.",
        *main_statement(findings.results),
        *(warning for warning in findings.warnings if warning not in problems),
    ]
    where = ""
    if out is not None:
        progress(0.9, "Writing the report")
        # matplotlib is slow to import, and only the report needs it.
        from napari_pnn.workflows.spines.report import write_spine_report

        # `images.csv` is the name of an exported table, which may lie in the same folder.
        names = {"images": "densities_by_image"}
        files = {names.get(k, k): table.round(_DECIMALS) for k, table in vars(tables).items()}
        with output_folder(out, "spines", study) as output:
            output.write_tables(files)
            write_spine_report(study, output.draft, tables, findings, methods, checks)
        where = f"The results are in {out}.{output.remark}"
    return SpineAnalysis(
        " ".join([*lines, where]).strip(),
        problems,
        findings=findings,
        where=where,
        tables=tables,
        gaps=gaps,
    )


def spine_results(study: Study, problems: list[str], progress: Progress = silent) -> Results:
    """As the latest analysis's report would show them now, for exports."""
    images = ready_to_measure(study, study.images(), None)
    tables = spine_tables(study, images, problems, progress=progress)
    checked = [spine_spot_checks(study, tables.dendrites).measure] if has_spot_checks(study) else []
    return analyse([*spine_measures(tables), *checked], last_design(study), study.settings.seed)


def spine_tables(
    study: Study, images: Sequence[Image], problems: list[str], *, progress: Progress = silent
) -> SpineTables:
    """The tables of these images as they stand. Neither the study nor any file is written to."""
    with study.snapshot():
        censuses = [Census.of(study, study.image(image.id)) for image in images]
    return SpineTables.of(censuses, measure_censuses(study, censuses, problems, progress))


def spine_methods(study: Study, tables: SpineTables) -> list[str]:
    """How dendrites and spines were measured, as sentences for a paper's methods."""
    reach_um = study.settings_for(DendriteSettings).spine_reach_um
    ways = {
        "manual": "traced along the brightest path between points that a person set",
        "imported": "imported from SWC files",
        "checked": "traced automatically and checked by a person",
        "automatic": "traced automatically and not checked",
    }
    counts = tables.dendrites["tracing"].value_counts()
    traced = "; ".join(f"{counts[key]:,} {way}" for key, way in ways.items() if key in counts)
    sentences = [
        f"We measured {counted(len(tables.dendrites), 'dendrite')} ({traced or 'none traced'}).",
        "Their length was taken in three dimensions after smoothing the centreline.",
        f"Each spine was assigned to the nearest centreline within {reach_um:g} µm, unless a "
        "person chose another.",
        "An animal's spine density is all its spines divided by all its dendritic length.",
    ]
    if BRANCH_ORDER in tables.dendrites:
        sentences.append("Branch order and distance were taken along the tracing from the soma.")
    return [*sentences, *shape_methods(study, tables.spines)]


def own_columns(study: Study) -> list[str]:
    """The columns of images and of dendrites by which an analysis can be split."""
    labels = {name for dendrite in study.records(Dendrite) for name in dendrite.labels}
    orders = {BRANCH_ORDER} if study.records(Soma) else set()
    return sorted({*extra_columns(study.images()), *labels, *orders})


def find_column(study: Study, name: str) -> str:
    """What the tables call one of `own_columns`."""
    columns = own_columns(study)
    if (found := column_named(name, columns)) is None:
        have = some_of(columns, 10) or "none"
        raise InputError(f"{study.folder}: has no column {name!r}; its extra columns: {have}")
    return found if found == BRANCH_ORDER and study.records(Soma) else column_for(found)


def _gaps(study: Study, tables: SpineTables) -> list[str]:
    dendrites, images = tables.dendrites, len(tables.images)
    complete_images = tables.images.loc[tables.images["complete"], "image"]
    is_open = dendrites["reviewed_count"].isna()
    is_bare = is_open & dendrites["image"].isin(complete_images)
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
            is_bare.sum(),
            len(dendrites),
            "dendrites were traced automatically in a complete image and have no spines, so they "
            "are left out of the reviewed density: mark any that is a real dendrite complete",
        ),
        (
            (is_open & ~is_bare).sum(),
            len(dendrites),
            "dendrites are not marked complete, and so have no reviewed density",
        ),
        (
            sum(study.automatic_positions(image) is None for image in study.images()),
            images,
            "images have no automatic density: detect spines in them with the study's model",
        ),
        (
            tables.spines["head_diameter_um"].isna().sum(),
            len(tables.spines),
            "spines have no head diameter, as the image cannot support one: see their flags",
        ),
        (
            tables.spines["spine_length_um"].isna().sum(),
            len(tables.spines),
            "spines have no length and no automatic type",
        ),
        (
            tables.spines["dendrite"].isna().sum(),
            len(tables.spines),
            "points lie on no dendrite, and are not counted",
        ),
    ]
    return [f"{some:,} of {total:,} {what}." for some, total, what in cases if some]
