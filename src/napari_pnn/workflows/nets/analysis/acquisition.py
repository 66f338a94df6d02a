"""Whether the way in which images were taken goes with group, and so could pass for biology."""

from collections.abc import Sequence

import pandas as pd

from napari_pnn.report.wording import listed, number
from napari_pnn.stats.confounds import Imbalance, category_imbalances, measure_imbalances
from napari_pnn.stats.groups import ANIMAL
from napari_pnn.workflows.common.outcome import some_of
from napari_pnn.workflows.nets.describing import Net

NOISE, PIXEL_SIZE, BATCH = "noise", "pixel size (µm)", "batch"
_SETTING_TOLERANCE = 0.01
_NOISE_TOLERANCE = 0.1
"""Noise is an estimate, and never comes out quite the same."""


def acquisition_table(nets: Sequence[Net], noise: Sequence[float]) -> pd.DataFrame:
    """A row a net, with what is known of how it was imaged."""
    return pd.DataFrame(
        {"group": net.image.group, "animal": net.image.animal}
        | {PIXEL_SIZE: net.image.pixel_um, NOISE: level, **net.image.acquisition}
        | {key.lower(): value for key, value in net.image.extras.items() if key.lower() == BATCH}
        for net, level in zip(nets, noise, strict=True)
    )


def measured_factors(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in (*ANIMAL, BATCH)]


def acquisition_warnings(table: pd.DataFrame) -> list[str]:
    pairs = {}
    for factor in measured_factors(table):
        tolerance = _NOISE_TOLERANCE if factor == NOISE else _SETTING_TOLERANCE
        pairs[factor] = measure_imbalances(table, factor, tolerance)
    if BATCH in table:
        pairs[BATCH] = category_imbalances(table, BATCH)
    warnings = []
    for factor, imbalances in pairs.items():
        cases = list(map(_case, imbalances))
        if cases:
            warnings.append(
                f"The {factor} goes with group ({some_of(cases, 3)}). It can change keypoints "
                "and intensity, so a difference between these groups may not be biology."
            )
    return warnings


def _case(imbalance: Imbalance) -> str:
    if imbalance.means is None:
        return listed(imbalance.groups)
    pairs = zip(imbalance.means, imbalance.groups, strict=True)
    return ", ".join(f"{number(mean)} in {group}" for mean, group in pairs)
