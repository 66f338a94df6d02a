"""The one call that analyses a study of nets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.nets.analysis import choices
from napari_pnn.workflows.nets.analysis.results import NetAnalysis
from napari_pnn.workflows.nets.analysis.settings import ClassifierSettings


def analyse_nets(
    study: Study,
    out: str | Path | None = None,
    *,
    groups: Sequence[str] | None = None,
    by: str | None = None,
    settings: ClassifierSettings | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Describe and cluster the nets, classify the animals and compare the groups.

    The study keeps the result (see `stored_analysis`), and the folder `out` gets the files.
    `groups` is the pair to train on, which must be named if there are more than two. `by` is an
    extra column, or "tag", for whose values the analysis is also run separately. `settings`
    stand in for the study's own, this once.
    """
    # These bring numba and matplotlib, which only the process that does the work should wait for.
    from napari_pnn.workflows.nets.analysis.findings import find
    from napari_pnn.workflows.nets.analysis.writing import write_findings

    choices.check_groups(study, groups)
    by = choices.find_column(study, by) if by else None
    settings = settings or study.settings_for(ClassifierSettings)
    found = find(study, groups, by, settings, part(progress, 0, 0.85 if out else 1))
    analysis = found.analysis
    summary = _in_words(analysis, len(found.nets))
    try:
        if out is not None:
            progress(0.85, "Writing the report")
            tables = {"nets": found.net_table, "animals": found.animal_table}
            with output_folder(out, "nets", study) as output:
                output.write_tables(tables)
                report = write_findings(study, found, output.draft)
            summary += f" The results are in {out}.{output.remark}"
            analysis = replace(analysis, report=str(Path(out, report.name).resolve()))
    finally:
        analysis.store(study)
    return Outcome(summary)


def _in_words(analysis: NetAnalysis, nets: int) -> str:
    whole = analysis.whole
    sentences = [f"Analysed {counted(nets, 'net')}.", *(f"{line}." for line in whole.figures())]
    return " ".join([*sentences, whole.verdict(), *whole.warnings, *analysis.warnings])
