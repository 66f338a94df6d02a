"""What is particular to the report on nets, and `summary.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_pnn.formats.atomic import replacing
from napari_pnn.pnn.crops import crop_net
from napari_pnn.pnn.intensity import RING_UM
from napari_pnn.pnn.tissue import PAIR_UM
from napari_pnn.report.blocks import Block, Headline, Paragraph, Plot, Section, Table
from napari_pnn.report.classifier_plots import accuracy_plot, confusion_plot
from napari_pnn.report.wording import listed, number
from napari_pnn.study.records import Kind, Role
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.common.provenance import versions
from napari_pnn.workflows.nets import mesh
from napari_pnn.workflows.nets.bit_depth import full_scales
from napari_pnn.workflows.nets.classification import (
    HND,
    INTENSITY,
    KEYPOINTS,
    MATCHED,
    Classification,
    classification_methods,
)
from napari_pnn.workflows.nets.classifier_settings import ClassifierSettings
from napari_pnn.workflows.nets.describing import marked_nets
from napari_pnn.workflows.nets.measures import NORMALISED, SUFFIXES
from napari_pnn.workflows.nets.mesh import NOTES
from napari_pnn.workflows.nets.pattern_report import pattern_sections
from napari_pnn.workflows.nets.planes import planes_of
from napari_pnn.workflows.nets.ratings.report import rating_methods, rating_sections
from napari_pnn.workflows.nets.regions import RegionSettings
from napari_pnn.workflows.nets.tables import NetTables
from napari_pnn.workflows.points.spot_checks import SpotChecks
from napari_pnn.workflows.results.comparing import Findings
from napari_pnn.workflows.results.report import methods_paragraph, typical_pictures, write_findings

if TYPE_CHECKING:
    from napari_pnn.workflows.nets.analysis import StoredAnalysis


def write_net_report(
    study: Study,
    folder: Path,
    tables: NetTables,
    findings: Findings,
    analysis: "StoredAnalysis",
    settings: ClassifierSettings,
    checks: SpotChecks | None,
) -> None:
    results = findings.results
    own = [*net_methods(study, tables), *([checks.methods] if checks else [])]
    own += classification_methods(analysis.whole, settings)
    methods = methods_paragraph(study, results, [*own, *rating_methods(study)])
    _write_summary(folder / "summary.json", analysis, methods)
    brightness = next((m.name for m in tables.measures if m.name.startswith("wfa_intensity")), "")
    write_findings(
        study,
        folder,
        "Perineuronal nets",
        findings,
        methods=methods,
        settings=analysis.settings,
        pictures=typical_pictures(
            results, brightness, partial(_crop, study), shares_brightness=True
        ),
        profiles=tables.profiles,
        spot_checks=checks,
        details=[
            *map(_classification_section, [analysis.whole, *analysis.subsets]),
            *_pattern_sections(study, tables),
            *rating_sections(study),
            _exclusions_and_flags(study, tables.nets),
        ],
    )


def _crop(study: Study, net: Mapping[Any, Any]) -> tuple[np.ndarray, float]:
    image, s = next(image for image in study.images() if image.name == net["image"]), study.settings
    plane = planes_of(load_stack(study, image), s.projection)(image.plane_at(net["z_px"]))
    centre = None if study.kind is Kind.NETS else (net["y_px"], net["x_px"])
    (scale,) = full_scales(study, [image])
    crop = crop_net(
        plane,
        centre,
        image.pixel_um,
        scale,
        working_um=image.pixel_um,
        crop_um=s.crop_um,
        aspect=image.aspect,
    )
    return crop.pixels, image.pixel_um


def _classification_section(result: Classification) -> Section:
    title = f"Classifying animals{result.subset and ': '}{result.subset}"
    blocks = _verdict(result)
    if result.reason:
        return Section(title, blocks)
    scores = pd.DataFrame(result.scores).astype({"patterns": "Int64"})
    scores["p_value"] = [
        result.p_values[row["features"]] if result.is_tested(row) else None for row in result.scores
    ]
    accuracy, confusion, *others = (
        Table(f"{name} {result.subset}", *content) for name, content in result.tables().items()
    )
    about_accuracy = (
        "Each animal is classified by a model that has never seen it. Black lines span the "
        "repeats, which differ only in how k-means starts: they are not a confidence interval."
    )
    blocks += [
        Plot(accuracy.name, about_accuracy, accuracy_plot(scores, result.animals)),
        replace(accuracy, rows=scores, shown=accuracy.rows),
        Plot(confusion.name, confusion.caption, confusion_plot(confusion.rows, result.groups)),
        replace(confusion, caption="The same as a table.", is_folded=True),
        *others,
    ]
    return Section(title, blocks)


def _verdict(result: Classification) -> list[Block]:
    return [
        *([] if result.reason else [Headline(result.headline())]),
        Paragraph(result.verdict(), is_warning=bool(result.reason)),
        *(Paragraph(text, is_warning=True) for text in result.warnings),
    ]


def _exclusions_and_flags(study: Study, nets: pd.DataFrame) -> Section:
    blocks: list[Block] = []
    if len(exclusions := _exclusion_table(study)):
        blocks.append(Table("exclusions", "Nets that were excluded, by group.", exclusions))
    for column, caption in {
        "flags": "Nets that were flagged as doubtful, but included.",
        NOTES: "Nets that lack some measure of the mesh, by reason. If groups differ here, their "
        "measured nets may not be comparable.",
    }.items():
        if len(nets) and len((reasons := nets[column].str.get_dummies("; ")).columns):
            counts = reasons.groupby(nets["group"]).sum().reset_index()
            blocks.append(Table(column, caption, counts))
    return Section("Exclusions and flags", blocks)


def _exclusion_table(study: Study) -> pd.DataFrame:
    """How many nets of each group were excluded, by reason."""
    groups = {image.id: image.group or "(none)" for image in study.images()}
    nets = pd.DataFrame(
        [(groups[point.image_id], point.excluded) for point in marked_nets(study)],
        columns=["group", "reason"],
    )
    rows = []
    for group, reasons in nets.groupby("group")["reason"]:
        counts = reasons[reasons != ""].value_counts()
        why = "; ".join(f"{reason} ({count})" for reason, count in counts.items())
        rows.append((group, len(reasons), counts.sum(), why))
    return pd.DataFrame(rows, columns=["group", "marked", "excluded", "reasons"])


def _pattern_sections(study: Study, tables: NetTables) -> list[Section]:
    """Without the plot of pattern shares, which stands beside its tests."""

    def is_new(block: Block) -> bool:
        return not (isinstance(block, Plot) and block.name == "pattern shares")

    nets = [net for net in tables.described if net.is_resolved]
    parts = pattern_sections(study, nets, tables.clustering) if tables.clustering else []
    return [Section(part.title, list(filter(is_new, part.blocks))) for part in parts]


def _write_summary(path: Path, analysis: "StoredAnalysis", methods: str) -> None:
    def described(result: Classification) -> dict[str, Any]:
        return {
            "accuracy": result.score().get("accuracy"),
            "p_value": result.p_values.get(HND),
            "accuracy_brightness_matched": result.score(MATCHED).get("accuracy"),
            "p_value_brightness_matched": result.p_values.get(MATCHED),
            "accuracy_sd": result.score().get("sd"),
            "intensity_accuracy": result.score(INTENSITY).get("accuracy"),
            "keypoint_count_accuracy": result.score(KEYPOINTS).get("accuracy"),
            **asdict(result),
            "reason": result.reason or None,
        }

    summary = described(analysis.whole) | {
        "warnings": analysis.whole.warnings + analysis.warnings,
        "by": analysis.by,
        "subsets": list(map(described, analysis.subsets)),
        "settings": analysis.settings,
        "versions": versions(),
        "methods": methods,
    }
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", "ascii")


def net_methods(study: Study, tables: NetTables) -> list[str]:
    """Sentences for a methods section, on what was really done."""
    s, regions = study.settings, study.settings_for(RegionSettings)
    plane = {None: "a single plane", "max": "a maximum projection", "mean": "a mean projection"}
    sentences = [
        f"Nets were measured on {plane[s.projection]}, on a scale of 0–255 set by the bit depth.",
        "Net intensity was the mean of the stained pixels in a net's outline, with and without "
        f"subtracting the background: the robust mean of a ring {RING_UM[0]:g}–{RING_UM[1]:g} µm "
        "from its centre, without other nets or glass.",
    ]
    if study.kind is Kind.NETS:
        sentences.insert(0, f"We measured {counted(len(tables.nets), 'cropped net')}.")
    if tables.stained_threshold is not None:
        area = "tissue, without glass and holes" if regions.exclude_glass else "area"
        sentences.append(
            f"Density was all of an animal's nets in a region over all of its {area}. Energy was "
            "density weighted by each net's intensity, and diffuse fluorescence the mean of the "
            f"region. Pixels above {number(tables.stained_threshold)} counted as stained."
        )
    if any(len(tables.points[Role.CELL, basis]) for basis in SUFFIXES):
        sentences.append(f"Cells and nets were paired one to one within {PAIR_UM} µm.")
    if len(tables.depths):
        sentences.append("Depth was the distance from a drawn pial surface.")
    if len(tables.depths) and regions.layers:
        layers = listed(f"{name} (to {depth:g} µm)" for name, depth in regions.layers)
        sentences.append(f"Layers were bands of depth: {layers}.")
    if any(measure.name.endswith(NORMALISED) for measure in tables.measures):
        sentences.append(
            f"Intensities were divided by the mean of the {regions.control_group} animals in the "
            "same staining batch."
        )
    if any(net.is_resolved for net in tables.described):
        sentences += mesh.mesh_methods(tables.nets)
        sentences.append(
            f"In crops of up to {number(s.crop_um)} µm at {number(s.working_pixel_um)} µm a pixel, "
            f"difference-of-Gaussians keypoints (peak threshold {s.peak:g}, edge threshold "
            f"{s.edge:g}) were described by histograms of nearest distances (HND; {s.neighbours} "
            f"neighbours, {s.bins} bins up to {number(s.reach_px * s.working_pixel_um)} µm), "
            f"{'divided by their sum' if s.normalise else 'as raw counts'}."
        )
    if tables.clustering:
        patterns = counted(tables.clustering.count, "pattern")
        sentences.append(
            f"Each net was given the nearest of {patterns} fitted to another cohort."
            if s.vocabulary
            else f"Nets were sorted into {patterns} by k-means."
        )
    return sentences
