"""Spot checks: an unbiased density from a random sample that a person completes, blind.

Spines and nets differ only in how they cut an image into units: stretches, or tiles.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.report.wording import MISSING, number
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import ANIMAL, Basis, Measure
from napari_pnn.stats.spot_checks import checking_order, estimate, in_sample
from napari_pnn.study.cache import digest
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image, Point, Status
from napari_pnn.study.spot_checks import FrozenCount, SpotCheck
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points.looking import awaits_a_look
from napari_pnn.workflows.points.review import acceptance

DENSITY = "density_spot_checked"
LOW, HIGH = f"{DENSITY}_low", f"{DENSITY}_high"
SHARE, ERROR = "spot_checked_percent", "automatic_error_percent"
MORE = "spot_checks_to_halve"


@dataclass(frozen=True)
class Unit:
    """What is sampled. If its pixels or its shape change, so does its key: its check lapses."""

    image_id: int
    key: str

    @staticmethod
    def key_of(image: Image, *geometry: object) -> str:
        return digest(image.id, image.pixel_identity, geometry)

    @property
    def rank(self) -> float:
        """Random, as the key is a hash, and yet nobody can draw again for a better sample."""
        return int(self.key[:13], 16) / 16**13


class Piece(NamedTuple):
    """The part of a unit that lies in one item of a density: one dendrite, or one region."""

    unit: Unit
    item: object
    size: float
    automatic: float
    counted: int
    is_complete: bool
    """By ordinary review."""


Cut = Callable[[Image, np.ndarray], Iterable[Piece]]
"""Gives an image's pieces, given its `weighted_proposals`."""


@dataclass(frozen=True)
class SpotChecks:
    noun: str
    """What a unit is called."""
    queue: list[Unit]
    """The units still to check, in the order in which they were drawn."""
    units: int
    measure: Measure
    """The corrected density. Its items have no value where the sample is too small."""
    sums: pd.DataFrame
    """Indexed by stratum: an animal, or a level or region in one. All its columns add up."""

    @property
    def animals(self) -> pd.DataFrame:
        return self.by(list(map(str, self.sums.index.names)))

    @property
    def groups(self) -> pd.DataFrame:
        """How far the automatic count is off, in the animals that have an estimate."""
        names = [name for name in self.sums.index.names if name != "animal"]
        sums = self.sums.dropna().groupby(names, sort=False, dropna=False).sum()
        total, margin = sums["total"], np.sqrt(sums["squared_margin"])
        totals = {ERROR: total, f"{ERROR}_low": total + margin, f"{ERROR}_high": total - margin}
        errors = {name: _percent_off(sums["automatic"], each) for name, each in totals.items()}
        return pd.DataFrame(errors).reset_index()

    def by(self, keys: list[str]) -> pd.DataFrame:
        """The estimates, pooled over the strata's other columns."""
        strata = self.sums.groupby(keys, sort=False, dropna=False)
        sums = strata.sum().where(strata.count().eq(strata.size(), axis=0))
        total, margin, size = sums["total"], np.sqrt(sums["squared_margin"]), sums["size"]
        columns = {
            DENSITY: total / size,
            LOW: (total - margin).clip(lower=0) / size,
            HIGH: (total + margin) / size,
            SHARE: 100 * sums["sampled"] / size,
            ERROR: _percent_off(sums["automatic"], total),
            MORE: sums["more"].astype("Int64"),
        }
        return pd.DataFrame(columns).reset_index()

    @property
    def checked(self) -> int:
        return self.units - len(self.queue)

    def progress(self, since: int = 0) -> str:
        """With so many checks made since this was counted."""
        done = self.checked + since
        return (
            f"{done:,} of {self.units:,} {self.plural} checked ({done / max(self.units, 1):.0%})."
        )

    @property
    def summary(self) -> str:
        """It names no animal or group, so it may be shown while counting blind."""
        done = self.progress()
        animals = self.animals
        if waiting := int(animals[DENSITY].isna().sum()):
            return f"{done} Too few yet for {waiting:,} of {len(animals):,} densities."
        if not self.queue:
            return done
        margin = (animals[HIGH] / animals[DENSITY] - 1).median()
        more = min(int(animals[MORE].sum()), len(self.queue))
        return f"{done} A typical 95% interval is ±{margin:.0%}; {more:,} more would halve it."

    @property
    def plural(self) -> str:
        return self.noun + ("es" if self.noun.endswith("ch") else "s")

    @property
    def methods(self) -> str:
        return (
            f"In spot checks, a person completed {self.checked:,} of {self.units:,} {self.plural}, "
            "drawn at random within each animal, blind to file, animal and group. Each animal's "
            "automatic count, fixed before the checks, was corrected by its sample with a combined "
            "regression estimator."
        )

    @property
    def animals_in_words(self) -> pd.DataFrame:
        animals = self.animals
        columns: dict[str, Any] = {
            "density (95% CI)": _with_intervals(animals[[DENSITY, LOW, HIGH]], number),
            "% checked": animals[SHARE].round(),
            "more to halve the CI": animals[MORE],
        }
        return animals[list(self.sums.index.names)].assign(**columns)

    @property
    def groups_in_words(self) -> pd.DataFrame:
        names, errors = self.groups.iloc[:, :-3], self.groups.iloc[:, -3:]
        return names.assign(**{"error (95% CI)": _with_intervals(errors, "{:+.0f}%".format)})

    def added_to(self, animals: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
        """An analysis's table, whose rows are known by `keys`, with the estimates."""
        keys = [name for name in dict.fromkeys(keys) if name in self.sums.index.names]
        return animals.merge(self.by(keys), how="left", on=keys)


def weighted_proposals(study: Study, image: Image) -> np.ndarray:
    """Rows of z, y, x and weight. One at the threshold counts a half.

    Such a count follows a person's more closely than one of all or nothing does.
    """
    if (found := study.scored_proposals(image)) is None:
        raise InputError(f"{image.name}: not detected yet; detect in all images before spot checks")
    scores, threshold = found[:, 3], np.clip(study.settings.threshold, 0.01, 0.99)
    chance = scores * (1 - threshold) / (scores * (1 - threshold) + (1 - scores) * threshold)
    found[:, 3] = np.interp(chance, (0.15, 0.85), (0, 1)).round(2)
    return found[found[:, 3] > 0]


def freeze_counts(study: Study) -> None:
    """Fix the automatic counts that the checks will correct. Once one is made, they stay."""
    has_checks = bool(study.records(SpotCheck))
    earlier = {frozen.image_id: frozen for frozen in study.records(FrozenCount)}
    with study.history.edit("Prepare spot checks", ActionKind.AUTOMATIC, undoable=False) as edit:
        for image in study.images():
            old, key = earlier.get(image.id), digest(image.key)
            if old and old.key == key and has_checks:
                continue
            proposals = weighted_proposals(study, image).tolist()
            if old:
                edit.update(old, key=key, proposals=proposals)
            else:
                edit.insert(FrozenCount(image_id=image.id, key=key, proposals=proposals))


def draw_sample(
    study: Study, survey: Callable[..., SpotChecks], *, progress: Progress = silent
) -> SpotChecks:
    """Make ready for checking. `survey` is that of spines or of nets."""
    freeze_counts(study)
    checks = survey(study, progress=progress)
    if not checks.queue:
        why = "all are complete" if checks.units else "the study has none"
        raise InputError(f"There are no {checks.plural} to check: {why}.")
    return checks


def has_spot_checks(study: Study) -> bool:
    return bool(study.records(SpotCheck))


def complete_unit(
    study: Study, unit: Unit, points: Sequence[Point], dendrite: Dendrite | None = None
) -> None:
    """Accept the undecided ones of `points`, which are the unit's as they were shown.

    A stretch's `dendrite` is accepted too, so that detecting again does not replace it.
    """
    if not study.settings.counting_blind:
        raise InputError("Spot checks are made blind. Start them again.")
    threshold = study.settings.threshold
    waiting = [p for p in points if awaits_a_look(p, threshold)]
    action = f"Complete a spot check, accepting {counted(len(waiting), 'point')}"
    with study.history.edit(action) as edit:
        for point in waiting:
            edit.update(point, **acceptance(point))
        if dendrite:
            edit.update(dendrite, status=Status.ACCEPTED)
        edit.insert(SpotCheck(image_id=unit.image_id, unit=unit.key))


def survey(
    study: Study, automatic: Measure, item: str, cut: Cut, design: Design, noun: str
) -> SpotChecks:
    """Correct the `automatic` density, whose items are known by `image` and the column `item`.

    Levels of a factor within an animal, and regions, are corrected apart: one may be dimmer.
    """
    assert automatic.weight is not None
    items = automatic.items.reset_index(drop=True)
    strata = [n for n in dict.fromkeys([*ANIMAL, *design.columns, *automatic.strata]) if n in items]
    rows = {key: row for row, key in enumerate(zip(items["image"], items[item], strict=True))}
    frozen = {each.image_id: each.proposals for each in study.records(FrozenCount)}
    # An image that joined after the checks began has no frozen count. Any guess is unbiased.
    found = [
        (rows[image.name, piece.item], piece)
        for image in study.images()
        for piece in cut(image, np.reshape(frozen.get(image.id, []), (-1, 4)))
        if piece.size > 0 and (image.name, piece.item) in rows
    ]
    pieces = pd.DataFrame([piece for _, piece in found], columns=Piece._fields)
    pieces["row"] = np.array([row for row, _ in found], int)
    levels = items[strata].take(pieces["row"].to_numpy()).reset_index(drop=True)
    stratum = levels.groupby(strata, sort=False, dropna=False).ngroup().to_numpy(int)
    done = {check.unit for check in study.records(SpotCheck)}
    is_checked = np.array([piece.is_complete or piece.unit.key in done for _, piece in found], bool)
    rank = np.array([piece.unit.rank for _, piece in found])
    sampled = in_sample(stratum, rank, is_checked)
    size = pieces["size"].to_numpy(float)
    counts = np.where(sampled, pieces["counted"].to_numpy(float), np.nan)
    estimates = estimate(stratum, size, pieces["automatic"].to_numpy(float), counts)

    by_item = pd.DataFrame({"count": estimates.counts, "size": size}).groupby(pieces["row"])
    totals = by_item.sum(min_count=1)
    corrected = items.assign(**{DENSITY: totals["count"] / totals["size"]})
    at_present = items[automatic.value].to_numpy(float)[pieces["row"]] * size
    sums = {
        "size": np.bincount(stratum, size),
        "sampled": np.bincount(stratum, size * sampled),
        "automatic": np.bincount(stratum, at_present),
        "total": estimates.total,
        "squared_margin": estimates.margin**2,
        "more": estimates.more_to_halve,
    }
    names = pd.MultiIndex.from_frame(levels.take(np.unique(stratum, return_index=True)[1]))
    order = checking_order(stratum, rank)
    return SpotChecks(
        noun,
        queue=list(dict.fromkeys(pieces["unit"].take(order[~is_checked[order]]))),
        units=pieces["unit"].nunique(),
        measure=replace(automatic, basis=Basis.SPOT_CHECKS, items=corrected, value=DENSITY),
        sums=pd.DataFrame(sums, index=names),
    )


def _with_intervals(rows: pd.DataFrame, text: Callable[[float], str]) -> list[str]:
    return [
        MISSING if np.isnan(value + low + high) else f"{text(value)} ({text(low)} to {text(high)})"
        for value, low, high in rows.to_numpy(float)
    ]


def _percent_off(automatic: pd.Series, total: pd.Series) -> pd.Series:
    return 100 * (automatic / total.where(total > 0) - 1)
