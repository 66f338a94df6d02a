"""The analyses' results as they stand, for Prism and Excel. No number is computed here."""

import pandas as pd

from napari_pnn.errors import InputError, StorageError
from napari_pnn.progress import Progress, part
from napari_pnn.stats.measures import Basis, Measure
from napari_pnn.stats.results import Results, analyse
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.export.prism import prism_sheet, prism_tables
from napari_pnn.workflows.nets.analysis import net_results, stored_analysis
from napari_pnn.workflows.results.comparing import last_design
from napari_pnn.workflows.spines.analysis import spine_results
from napari_pnn.workflows.spines.days.sites import sites_of
from napari_pnn.workflows.spines.days.turnover import turnover_measures, turnover_tables
from napari_pnn.workflows.spines.layout import without_z_step
from napari_pnn.workflows.spines.proposing import propose_dendrites

_MANY_NETS = 5000  # measuring them takes minutes, which nobody expects of a workbook


def current(study: Study, problems: list[str], progress: Progress) -> dict[str, Results]:
    """Each analysis that suits the study, by what the names of its sheets start with."""
    if study.kind is not Kind.SPINES:
        return {"": net_results(study, progress)}
    if unknown := without_z_step(study.images()):
        raise InputError(f"{unknown[0].name}: has no z step yet; set it in the Study dock")
    problems += propose_dendrites(study, progress=part(progress, 0, 0.3)).problems
    analyses = {"": spine_results(study, problems, part(progress, 0.3, 0.8))}
    if sites_of(study.images()):
        with noting(problems):
            tables = turnover_tables(study, problems, progress=part(progress, 0.8, 1))
            design, seed = last_design(study), study.settings.seed
            analyses["turnover_"] = analyse(turnover_measures(tables), design, seed)
    return analyses


def prism_files(
    study: Study, analyses: list[Results], images: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """With the counts of `images`, for labs that count in fields of one size and trace nothing."""
    bases = {Basis.REVIEWED: "reviewed_count", Basis.AUTOMATIC: "automatic_count"}
    counts = [
        Measure("count", "Count per image", basis, "image", images, column)
        for basis, column in bases.items()
        if study.kind is not Kind.NETS
    ]
    analyses = [*analyses, analyse(counts, last_design(study), with_tests=False)]
    if not (results := [result for analysis in analyses for result in analysis.results]):
        raise InputError(f"{study.folder}: has no results yet; detect, or mark images complete")
    return prism_tables(results)


def sheets(
    study: Study, notes: list[str], problems: list[str], progress: Progress
) -> dict[str, pd.DataFrame]:
    """Whatever keeps a study from being analysed does not keep its points from being exported."""
    has_many_nets = study.kind is not Kind.SPINES and len(study.accepted_values("id")) > _MANY_NETS
    if has_many_nets and stored_analysis(study) is None:
        notes.append("For the measures by animal of so many nets, analyse the study first.")
        return {}
    try:
        analyses = current(study, problems, progress)
    except StorageError:
        raise
    except InputError as error:
        notes.append(f"The results by animal are left out ({error}).")
        return {}
    tables = {}
    for prefix, analysis in analyses.items():
        if analysis.results:
            bases = {one.title: f"{one.title}, {one.measure.basis}" for one in analysis.results}
            tables[f"{prefix}animals"] = analysis.by_animal.rename(columns=bases)
            tables[f"{prefix}tests"] = analysis.tests
            tables[f"{prefix}prism"] = prism_sheet(analysis.results)
    return tables
