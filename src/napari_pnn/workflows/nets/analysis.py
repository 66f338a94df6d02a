"""The analysis of a study of nets: running it, and what the study keeps of it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.pnn.crops import too_coarse
from napari_pnn.progress import Progress, part, silent
from napari_pnn.report.statements import main_statement
from napari_pnn.stats.measures import Basis
from napari_pnn.stats.results import Results, analyse
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Kind, Role, Shape, Status
from napari_pnn.study.spot_checks import SpotCheck
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.common.columns import LAB_SUFFIX, column_of, with_columns
from napari_pnn.workflows.common.outcome import counted, some_of
from napari_pnn.workflows.common.output import output_folder
from napari_pnn.workflows.nets.classification import (
    DESCRIPTORS,
    HND,
    MATCHED,
    Classification,
    classify_subsets,
    why_not_classified,
)
from napari_pnn.workflows.nets.classifier_settings import HEADLINE_SIZE, ClassifierSettings
from napari_pnn.workflows.nets.describing import matched_descriptors
from napari_pnn.workflows.nets.patterns import DESCRIPTOR_SETTINGS
from napari_pnn.workflows.nets.regions import RegionSettings
from napari_pnn.workflows.nets.spot_checks import net_spot_checks, with_spot_checks
from napari_pnn.workflows.nets.tables import NetTables, net_tables
from napari_pnn.workflows.points.review import awaiting_review
from napari_pnn.workflows.points.spot_checks import has_spot_checks
from napari_pnn.workflows.results.comparing import (
    Analysis,
    Findings,
    choose_design,
    compare,
    last_design,
)

TAG = "tag"
MOST_SUBSETS = 20
_FACT = "net analysis"
_STUDY_SETTINGS = ("bits", *DESCRIPTOR_SETTINGS, "patterns", "seed", "vocabulary")
_VERSION = 2  # raise it when results change, so that stored ones count as outdated


@dataclass(frozen=True)
class StoredAnalysis:
    """What the study keeps of its latest analysis: the classification, which is slow to repeat."""

    inputs: str
    settings: dict[str, Any]
    by: str | None
    whole: Classification
    subsets: list[Classification]
    warnings: list[str]
    report: str = ""  # the file, if one was written

    def is_current(self, study: Study) -> bool:
        return self.inputs == _inputs(study)


@dataclass(frozen=True, kw_only=True)
class NetAnalysis(Analysis):
    tables: dict[str, pd.DataFrame]
    """As they are written, by name."""
    stored: StoredAnalysis


def analyse_nets(
    study: Study,
    out: str | Path | None = None,
    *,
    groups: Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    control: Sequence[str] = (),
    by: str | None = None,
    same_animals: bool = False,
    settings: ClassifierSettings | None = None,
    progress: Progress = silent,
) -> NetAnalysis:
    """Measure nets and cells, compare the groups and, given a folder, write the results.

    `factors` are one or two columns, `group` by default, and `control` their control levels. The
    analysis is stratified `by` another column, or "tag". `same_animals` says that a name in several
    groups is one animal. Where the mesh is resolved, animals are also classified: `groups` is the
    pair to train on, which must be named if there are more than two, and `settings` stand in for
    the study's own, this once.
    """
    _check_groups(study, groups)
    design = choose_design(study, find_column, factors, control, by, same_animals)
    settings = settings or study.settings_for(ClassifierSettings)
    inputs, used = _inputs(study), _measuring_settings(study) | asdict(settings)
    tables = net_tables(study, progress=part(progress, 0, 0.5))
    checks = net_spot_checks(study, design) if has_spot_checks(study) else None
    tables = with_spot_checks(tables, checks) if checks else tables
    comparing = part(progress, 0.5, 0.55)
    findings = compare(study, tables.measures, design, tables.warnings, 0, comparing)
    classifying = part(progress, 0.55, 0.9)
    whole, *subsets = _classify(study, tables, groups, design.by, settings, classifying)
    tables = replace(tables, animals=_with_predictions(tables.animals, whole))
    stored = StoredAnalysis(inputs, used, design.by, whole, subsets, findings.warnings)
    where = ""
    try:
        if out is not None:
            progress(0.9, "Writing the report")
            # matplotlib is slow to import, and only the report needs it.
            from napari_pnn.workflows.nets.report import write_net_report

            with output_folder(out, "nets", study) as output:
                output.write_tables(tables.by_name())
                write_net_report(study, output.draft, tables, findings, stored, settings, checks)
            where = f"The results are in {out}.{output.remark}"
            stored = replace(stored, report=str(Path(out, "report.html").resolve()))
    finally:
        study.record_fact(_FACT, asdict(stored), "Compare groups")
    # The analysis has itself added to the log. Only others' edits outdate it.
    if stored.is_current(study):
        findings = replace(findings, revision=study.history.revision)
    summary = " ".join([*_in_words(tables, findings, whole), where]).strip()
    return NetAnalysis(
        summary, findings=findings, where=where, tables=tables.by_name(), stored=stored
    )


def net_results(study: Study, progress: Progress = silent) -> Results:
    """As the latest analysis's report would show them now, for exports."""
    measures = net_tables(study, progress=progress).measures
    measures += [net_spot_checks(study).measure] if has_spot_checks(study) else []
    return analyse(measures, last_design(study), study.settings.seed)


def stored_analysis(study: Study) -> StoredAnalysis | None:
    """The last analysis of the study's nets. Ask it whether it `is_current`."""
    if (stored := study.fact(_FACT)) is None:
        return None
    stored.pop("tests", None)  # of format 1
    whole, *subsets = (Classification(**each) for each in [stored["whole"], *stored["subsets"]])
    return StoredAnalysis(**stored | {"whole": whole, "subsets": subsets})


def normalise_to(study: Study, group: str | None) -> None:
    """From now on, compare intensities relative to this group's animals in the same `batch`."""
    if group is not None:
        _check_known(study, group)
    if group != study.settings_for(RegionSettings).control_group:
        change_settings(study, control_group=group)


def can_resolve_mesh(study: Study) -> bool:
    return not all(too_coarse(image.pixel_um) for image in study.images())


def study_groups(study: Study) -> list[str]:
    return natsorted({image.group for image in study.images() if image.group and image.animal})


def splitting_columns(study: Study) -> dict[str, set[str]]:
    """The values of each of the lab's columns and, if any net has one, of the tag."""
    tags = {tag for (tag,) in study.accepted_values("tag")}
    columns: dict[str, set[str]] = {}
    for image in study.images():
        for name, value in image.extras.items():
            columns.setdefault(name, set()).add(value)
    return {TAG: tags} | columns if any(tags) else columns


def _check_groups(study: Study, groups: Sequence[str] | None) -> None:
    if groups is None:
        return
    if isinstance(groups, str) or len(groups) != 2 or groups[0] == groups[1]:
        raise InputError(f"{study.folder}: name two different groups to compare")
    for group in groups:
        _check_known(study, group)


def _check_known(study: Study, group: str) -> None:
    if group not in (known := study_groups(study)):
        have = some_of(known, 10) or "none"
        raise InputError(f"{study.folder}: has no group {group!r}; its groups: {have}")


def find_column(study: Study, name: str) -> str:
    """What the tables call one of the lab's columns, the tag or, in fields, the region."""
    columns = splitting_columns(study)
    if study.kind is Kind.FIELDS and name in ("region", "layer"):
        return name + LAB_SUFFIX * (name in columns)
    found = column_named(name, columns)
    if found is None:
        have = some_of(list(columns), 10) or "none"
        raise InputError(f"{study.folder}: has no column {name!r}; its extra columns: {have}")
    if len(columns[found]) > MOST_SUBSETS:
        raise InputError(
            f"{study.folder}: the column {name!r} has {len(columns[found])} values, and an "
            f"analysis can be run separately for at most {MOST_SUBSETS}"
        )
    return found


def _classify(
    study: Study,
    tables: NetTables,
    groups: Sequence[str] | None,
    by: str | None,
    settings: ClassifierSettings,
    progress: Progress,
) -> list[Classification]:
    nets = [net for net in tables.described if net.is_resolved]
    items = tables.nets[tables.nets["keypoints"].notna()].reset_index(drop=True)
    hnds = {HND: [net.hnd for net in nets]}
    if not why_not_classified(items, groups):
        hnds[MATCHED] = matched_descriptors(study, nets, progress=part(progress, 0, 0.4))
    flat = {DESCRIPTORS[name]: pd.Series(list(map(np.ravel, of))) for name, of in hnds.items()}
    items = with_columns(items, pd.DataFrame(flat))
    column, seed = by and column_of(items, by), study.settings.seed
    return classify_subsets(items, groups, column, settings, seed, part(progress, 0.4, 1))


def _with_predictions(animals: pd.DataFrame, result: Classification) -> pd.DataFrame:
    """The group as which most repeats of the paper's method classified each animal."""
    shares = {
        (call["group"], call["animal"]): call["called_second"] / call["repeats"]
        for call in result.calls + result.further_calls
        if (call["features"], call["patterns"]) == (HND, HEADLINE_SIZE)
    }
    names = zip(animals["group"], animals["animal"], strict=True)
    second = pd.Series([shares.get(name) for name in names], dtype=float)
    sides = {-1: result.groups[0], 0: "undecided", 1: result.groups[1]} if result.calls else {}
    predicted = (second - 0.5).apply(np.sign).map(sides)
    columns = {"predicted": predicted, "predicted_share": np.maximum(second, 1 - second)}
    return with_columns(animals, pd.DataFrame(columns))


def _in_words(tables: NetTables, findings: Findings, whole: Classification) -> Iterator[str]:
    automatic = len(tables.points[Role.PRIMARY, Basis.AUTOMATIC])
    also = f", and the {automatic:,} of the automatic count" if automatic else ""
    yield f"Analysed {counted(len(tables.nets), 'accepted net')}{also}."
    yield from main_statement(findings.results)
    yield from (f"{line}." for line in whole.figures())
    yield from (whole.verdict(), *whole.warnings, *findings.warnings)


def _measuring_settings(study: Study) -> dict[str, Any]:
    settings = study.settings
    values = {name: getattr(settings, name) for name in _STUDY_SETTINGS}
    return values | asdict(study.settings_for(RegionSettings))


def _inputs(study: Study) -> str:
    """A digest of all that a user can change and the comparison reads."""
    images = [
        (i.id, i.key, i.cell_channel, i.animal, i.group, i.extras, i.acquisition, i.complete)
        for i in study.images()
    ]
    columns = "id", "z", "y", "x", "tag", "excluded", "unreviewed"
    cells = [p for p in study.points(None, Role.CELL) if p.status == Status.ACCEPTED]
    points = study.accepted_values(*columns), [[getattr(p, c) for c in columns] for p in cells]
    detected = [
        (asdict(rule), [study.is_detected(image, role) for image in study.images()])
        for role in Role
        if (rule := study.rule(role)).model
    ]
    shapes = [vars(shape) for shape in study.records(Shape)]
    settings = _measuring_settings(study), asdict(study.settings_for(ClassifierSettings))
    checks = [check.unit for check in study.records(SpotCheck)]
    return digest(
        _VERSION, settings, images, points, shapes, detected, awaiting_review(study), *checks
    )
