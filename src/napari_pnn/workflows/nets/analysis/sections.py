"""The report's sections on classification, acquisition and what was left out."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from napari_pnn.report.blocks import Block, Headline, Paragraph, Plot, Section, Table
from napari_pnn.report.classifier_plots import accuracy_plot, confusion_plot
from napari_pnn.report.wording import listed
from napari_pnn.stats.groups import animal_means
from napari_pnn.workflows.cohort.animals import census
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.analysis.acquisition import BATCH, measured_factors
from napari_pnn.workflows.nets.analysis.results import Classification, NetAnalysis
from napari_pnn.workflows.nets.describing import Net


def summary_section(analysis: NetAnalysis, nets: Sequence[Net]) -> Section:
    images = list({net.image.id: net.image for net in nets}.values())
    return Section(
        "Summary",
        [
            Paragraph(f"{counted(len(nets), 'net')} from {census(images)}."),
            *_verdict(analysis.whole),
            *(Paragraph(text, is_warning=True) for text in analysis.warnings),
        ],
    )


def classification_section(result: Classification) -> Section:
    """That of the whole study has its verdict in the summary, and is empty if there is no more."""
    title = f"Classifying animals{result.subset and ': '}{result.subset}"
    blocks = _verdict(result) if result.subset else []
    if result.reason:
        return Section(title, blocks)
    scores = pd.DataFrame(result.scores).astype({"patterns": "Int64"})
    scores["p_value"] = scores["features"].map(result.p_values)
    accuracy, confusion, *others = (
        Table(f"{name} {result.subset}", *content) for name, content in result.tables().items()
    )
    about_accuracy = (
        "Each animal is classified by a model that has never seen it. Black lines span the "
        "repeats, which differ only in how k-means starts: they are no confidence interval."
    )
    blocks += [
        Plot(accuracy.name, about_accuracy, accuracy_plot(scores, result.animals)),
        replace(accuracy, rows=scores, shown=accuracy.rows),
        Plot(confusion.name, confusion.caption, confusion_plot(confusion.rows, result.groups)),
        replace(confusion, caption="The same as a table.", is_folded=True),
        *others,
    ]
    return Section(title, blocks)


def quality_section(
    nets: pd.DataFrame, exclusions: pd.DataFrame, acquisition: pd.DataFrame, warnings: Sequence[str]
) -> Section:
    factors = measured_factors(acquisition)
    checked = listed([*factors, BATCH] if BATCH in acquisition else factors)
    blocks: list[Block] = [
        Paragraph(f"Checked for going with group: {checked}." + " None does." * (not warnings)),
        *(Paragraph(text, is_warning=True) for text in warnings),
        Table(
            "acquisition",
            "How each animal's nets were imaged, on average.",
            animal_means(acquisition, factors).rename(columns={"items": "nets"}),
            is_folded=True,
        ),
        Table("exclusions", "Nets that were excluded, by group.", exclusions),
    ]
    flags = nets["flags"].str.get_dummies("; ")
    if not flags.columns.empty:
        counts = flags.groupby(nets["group"]).sum().reset_index()
        blocks.append(Table("flags", "Nets that were flagged as doubtful, but kept.", counts))
    return Section("Acquisition and exclusions", blocks)


def _verdict(result: Classification) -> list[Block]:
    return [
        *([] if result.reason else [Headline(result.headline())]),
        Paragraph(result.verdict(), is_warning=bool(result.reason)),
        *(Paragraph(text, is_warning=True) for text in result.warnings),
    ]
