"""Classifying animals by their nets: as in the paper, and with brightness and noise matched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_pnn.progress import Progress, part, silent
from napari_pnn.report.wording import MISSING, listed, number, p_text
from napari_pnn.stats import ALPHA
from napari_pnn.stats.groups import ANIMAL, animal_means, group_names, holm, named, split
from napari_pnn.stats.labellings import count_labellings
from napari_pnn.workflows.common.outcome import counted, some_of
from napari_pnn.workflows.common.parallel import on_all_cores
from napari_pnn.workflows.nets.classifier_settings import HEADLINE_SIZE, ClassifierSettings

if TYPE_CHECKING:
    from napari_pnn.pnn.classifier import Model, Protocol, Spread

HND, MATCHED = "HND patterns", "Brightness-matched patterns"
INTENSITY, KEYPOINTS = "WFA intensity", "Keypoint count"
DESCRIPTORS = {MATCHED: "matched_hnd", HND: "hnd"}
BASELINES = {INTENSITY: "wfa_intensity", KEYPOINTS: "keypoints"}
FEWEST_ANIMALS = 3
"""In each group: one to test, one to validate C and γ on, and one to learn from."""
MOST_ANIMALS = 60
UNEVEN_NETS = 1.5
"""The ratio of the groups' median nets an animal from which their numbers are evened out."""

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Classification:
    """Of the whole study or of one `subset`. If there is a `reason`, nothing was classified."""

    subset: str = ""
    reason: str = ""
    groups: list[str] = field(default_factory=list)
    # features, patterns, accuracy, sd, lowest, highest, balanced_accuracy
    scores: Rows = field(default_factory=list)
    # group, animal, features, patterns, repeats, and how often it was `called_second`
    calls: Rows = field(default_factory=list)
    further_calls: Rows = field(default_factory=list)
    p_values: dict[str, float] = field(default_factory=dict)  # by features
    # By features, what its p is of: the best number of `patterns`, and its `balanced_accuracy`.
    tested: dict[str, dict[str, Any]] = field(default_factory=dict)
    labellings: int = 0
    is_exact: bool = False
    most_nets: int | None = None  # an animal, where the groups' numbers had to be evened out
    warnings: list[str] = field(default_factory=list)

    def score(self, features: str = HND) -> dict[str, Any]:
        """The row of `scores` at the fixed number of patterns, or nothing."""
        rows = (row for row in self.scores if row["features"] == features)
        return next((row for row in rows if row["patterns"] in (HEADLINE_SIZE, None)), {})

    @property
    def animals(self) -> list[int]:
        """How many there are in each of the two groups."""
        known = {(call["group"], call["animal"]) for call in self.calls}
        return [sum(group == name for group, _ in known) for name in self.groups]

    def is_tested(self, score: Mapping[str, Any]) -> bool:
        """Whether the p of these features belongs to this row of `scores`."""
        test = self.tested.get(score["features"])
        return test is not None and test["patterns"] == score["patterns"]

    def headline(self) -> list[tuple[str, str]]:
        """Values and their meanings. A p stands only beside the accuracy that it tests."""
        meanings = {
            MATCHED: "Structure (brightness-matched)",
            HND: "The paper's method",
            INTENSITY: "WFA intensity alone",
            KEYPOINTS: "Keypoint count alone",
        }
        figures = []
        for features, meaning in meanings.items():
            if test := self.tested.get(features):
                p = p_text(self.p_values[features])
                value = f"{test['balanced_accuracy']:.0%}, p {'= ' * p[0].isdigit()}{p}"
                best = f" at the best L, {test['patterns']}" if test["patterns"] else ""
                figures.append((value, f"{meaning}, balanced accuracy{best}"))
            elif score := self.score(features):
                size = f" at L = {score['patterns']}" if score["patterns"] else ""
                figures.append((f"{score['accuracy']:.0%}", f"{meaning}, accuracy{size}"))
        return figures

    def figures(self) -> list[str]:
        """The headline as lines of text."""
        return [f"{meaning}: {value}" for value, meaning in self.headline()]

    def verdict(self) -> str:
        """Only the brightness-matched run may speak of structure."""
        if self.reason:
            return self.reason
        pair = listed(f"{g} (n = {n})" for g, n in zip(self.groups, self.animals, strict=True))
        if MATCHED not in self.p_values:
            return f"Whether the structure of nets differs between {pair} was not tested."
        if self.p_values[MATCHED] < ALPHA:
            return f"The structure of nets differs between {pair}, at equal brightness and noise."
        verdict = f"There is no evidence that the structure of nets differs between {pair}."
        if self.p_values[HND] < ALPHA:
            verdict += (
                " The paper's method separates them, but brightness or noise may be the cause."
            )
        return verdict

    def tables(self) -> dict[str, tuple[str, pd.DataFrame]]:
        """By title, each with its caption."""
        labellings = f"{'all' if self.is_exact else 'a sample of'} {self.labellings} permutations"
        about_p = f" Each p is from {labellings}, and is corrected for choosing the best L."
        share = f"the percentage of repeats in which it was classified as {self.groups[1]}."
        tables = {
            "Accuracy": (
                f"Accuracy over the repeats.{about_p if self.p_values else ''}",
                self._accuracy_table(),
            ),
            "Confusion": (
                "What each group's animals were classified as, summed over the repeats.",
                self._confusion_table(),
            ),
            "Predictions": (f"For each animal, {share}", self._animal_table()),
        }
        if not self.further_calls:
            return tables
        about_further = (
            "Further groups, by models trained on groups A and B. A model can only answer with "
            "one of those, even for an animal that is like neither."
        )
        return tables | {
            "Further groups": (about_further, self._confusion_table(further=True)),
            "Further predictions": (
                f"For each of their animals, {share}",
                self._animal_table(further=True),
            ),
        }

    def _accuracy_table(self) -> pd.DataFrame:
        def spread(row: dict[str, Any], text: str) -> str:
            return text.format(**row) if row["patterns"] else MISSING

        return pd.DataFrame(
            {
                "Classified by": _title(row),
                "Accuracy": f"{row['accuracy']:.1%}",
                "SD": spread(row, "{sd:.1%}"),
                "Range": spread(row, "{lowest:.0%} to {highest:.0%}"),
                "Balanced": f"{row['balanced_accuracy']:.1%}",
                "Permutation p": p_text(self.p_values[row["features"]])
                if self.is_tested(row)
                else MISSING,
            }
            for row in self.scores
        )

    def _confusion_table(self, further: bool = False) -> pd.DataFrame:
        """How often each group's animals were classified as A and as B, over all repeats."""
        calls = pd.DataFrame(self.further_calls if further else self.calls, dtype=object)
        calls["Classified by"] = [_title(call) for call in calls.to_dict("records")]
        keys = ["group", "Classified by"] if further else ["Classified by", "group"]
        sums = calls.groupby(keys, sort=False)[["repeats", "called_second"]].sum().astype(int)
        counts = (sums["repeats"] - sums["called_second"], sums["called_second"])
        columns = [f"Classified as {group}" for group in self.groups]
        table = pd.concat(counts, axis=1, keys=columns)
        table[f"% classified as {self.groups[0]}"] = (100 * counts[0] / sums["repeats"]).round(1)
        if not further:  # Rows in the order of the columns, so that the diagonal is what is right.
            table = table.reindex(self.groups, level="group")
        return table.reset_index().rename(columns={"group": "True group"})

    def _animal_table(self, further: bool = False) -> pd.DataFrame:
        """For each animal, the percentage of repeats that classified it as group B."""
        rows: dict[tuple[str, str], dict[str, Any]] = {}
        for call in self.further_calls if further else self.calls:
            row = rows.setdefault(
                (call["group"], call["animal"]), {"Group": call["group"], "Animal": call["animal"]}
            )
            row[_title(call, brief=True)] = round(100 * call["called_second"] / call["repeats"])
        return pd.DataFrame(rows.values())


def classify_subsets(
    nets: pd.DataFrame,
    groups: Sequence[str] | None,
    by: str | None,
    settings: ClassifierSettings,
    seed: int,
    progress: Progress,
) -> list[Classification]:
    """The whole study, then the nets of each value of the column `by`."""
    if reason := why_not_classified(nets, groups):
        return [Classification(reason=reason, groups=list(groups or ()))]
    parts = [("", nets), *((f"{by} {v}", rows) for v, rows in (split(nets, by) if by else []))]
    results = []
    for done, (subset, rows) in enumerate(parts):
        own = part(progress, done / len(parts), (done + 1) / len(parts))
        result = classify_animals(rows, groups or group_names(nets), settings, seed, progress=own)
        results.append(replace(result, subset=subset))
    tested = [result for result in results[1:] if result.p_values]
    for features in DESCRIPTORS if len(tested) > 1 else ():
        corrected = holm(np.array([result.p_values.get(features, np.nan) for result in tested]))
        for result, p in zip(tested, corrected, strict=True):
            result.warnings.append(
                f"{features}: corrected for {len(tested)} subsets (Holm), p is {p_text(p)}."
            )
    return results


def classify_animals(
    nets: pd.DataFrame,
    groups: Sequence[str],
    settings: ClassifierSettings,
    seed: int = 0,
    *,
    progress: Progress = silent,
) -> Classification:
    """Classify the two groups' animals, and predict those of any others. See `protocol_of`."""
    if reason := why_not_classified(nets, groups):
        return Classification(reason=reason, groups=list(groups))
    protocol, animals, most_nets = protocol_of(nets, groups, settings, seed)
    is_second, repeats = protocol.is_second, settings.classifier_repeats
    largest = {features: protocol.most_patterns(features) for features in protocol.descriptors}
    if largest[HND] < HEADLINE_SIZE:
        reason = f"Animals were not classified: fewer than {HEADLINE_SIZE} of their nets differ."
        return Classification(reason=reason, groups=list(groups))

    def spread(start: float, end: float, message: str) -> Spread:
        return partial(on_all_cores, progress=part(progress, start, end), message=message)

    sizes = settings.vocabulary_sizes
    models: list[Model] = [(f, n) for f, most in largest.items() for n in sizes if n <= most]
    models += [(features, None) for features in BASELINES]
    results = protocol.cross_validate(models, repeats, spread(0, 0.2, "Classifying animals"))
    called = {model: result.called_second for model, result in results.items()}

    further_sizes = settings.further_sizes if len(animals) > len(is_second) else ()
    most = protocol.most_patterns(HND, in_folds=False)
    more: list[Model] = [(HND, size) for size in further_sizes if size <= most]
    further = protocol.predict_further(more, repeats, spread(0.2, 0.3, "Predicting"))

    tests, due = {}, list(dict.fromkeys(f for f, _ in models if settings.permutation_test))
    for step, features in enumerate(due):
        own = {model: result for model, result in results.items() if model[0] == features}
        start, share = 0.3 + 0.7 * step / len(due), 0.7 / len(due)
        shuffling = spread(start, start + share, "Permutation test")
        tests[features] = protocol.permutation_test(own, shuffling)

    shuffles = len(protocol.shuffles())
    skipped = {n for n in sizes if n > largest[HND]} | {n for n in further_sizes if n > most}
    return Classification(
        groups=list(groups),
        scores=[_score(model, calls, is_second) for model, calls in called.items()],
        calls=_calls(called, animals[: len(is_second)]),
        further_calls=_calls(further, animals[len(is_second) :]),
        p_values={features: test.p for features, test in tests.items()},
        tested={
            features: {"patterns": test.best[1], "balanced_accuracy": test.balanced_accuracy}
            for features, test in tests.items()
        },
        labellings=shuffles if tests else 0,
        is_exact=shuffles == count_labellings(int((~is_second).sum()), int(is_second.sum())),
        most_nets=most_nets,
        warnings=_warnings(settings, most_nets, shuffles, sorted(skipped)),
    )


def protocol_of(
    nets: pd.DataFrame, groups: Sequence[str], settings: ClassifierSettings, seed: int
) -> tuple[Protocol, pd.DataFrame, int | None]:
    """The protocol, its animals in order, and the most nets an animal if those were limited.

    `nets` has group, animal, the columns of `BASELINES`, and an array a net in those of
    `DESCRIPTORS`. The matched one may be missing.
    """
    from napari_pnn.pnn.classifier import Protocol  # brings numba, which the window does not need

    nets = named(nets)
    most_nets = None if settings.bag_of_counts else _even_number_of_nets(nets, groups)
    if most_nets:
        nets = nets.sample(frac=1, random_state=seed).groupby(ANIMAL).head(most_nets)
    animals = animal_means(nets, [])
    is_further = ~animals["group"].isin(groups).to_numpy()
    is_second = (animals["group"] == groups[1]).to_numpy()[~is_further]
    animals = animals.iloc[np.argsort(is_further, kind="stable")]
    protocol = Protocol(
        animals.set_index(ANIMAL).index.get_indexer(nets.set_index(ANIMAL).index),
        is_second,
        {name: np.array(nets[of].tolist()) for name, of in DESCRIPTORS.items() if of in nets},
        {name: nets[of].to_numpy(float) for name, of in BASELINES.items()},
        shares=not settings.bag_of_counts,
        balanced=settings.balanced_classes,
        seed=seed,
    )
    return protocol, animals, most_nets


def why_not_classified(nets: pd.DataFrame, groups: Sequence[str] | None) -> str:
    """Empty if they can be. A pair of groups is never picked for the user."""
    if nets.empty:
        return "Animals were not classified, as that needs accepted nets whose mesh is resolved."
    names = group_names(nets)
    if groups is None and len(names) > 2:
        return (
            f"Animals were not classified, as there are {len(names)} groups "
            f"({some_of(names, 10)}). Name the two to train on, in the dock or with --groups A B."
        )
    if groups is None and len(names) < 2:
        there = f"only {names[0]}." if names else "none. Name them in the Study dock."
        return f"Animals were not classified: that needs two groups, and there is {there}"
    groups = groups or names
    in_group = named(nets).groupby("group")["animal"].nunique()
    counts = [int(in_group.get(group, 0)) for group in groups]
    have = listed(f"{group} has {count}" for group, count in zip(groups, counts, strict=True))
    if min(counts) < FEWEST_ANIMALS:
        return (
            f"There are too few animals to classify: {have}. Each group needs at least "
            f"{FEWEST_ANIMALS} (one to test, one to tune on, one to train on), and 4 before "
            f"the result can reach p < {ALPHA}. More nets from the same animals do not help."
        )
    if sum(counts) > MOST_ANIMALS:
        return f"At most {MOST_ANIMALS} animals can be classified, but {have}."
    return ""


def classification_methods(result: Classification, s: ClassifierSettings) -> Iterator[str]:
    if result.reason:
        return
    from napari_pnn.pnn.grid_search import FOLDS_BEYOND, MOST_TO_LEAVE_ONE_OUT

    yield (
        f"To classify {' against '.join(result.groups)}, each animal was described by the "
        f"{'counts' if s.bag_of_counts else 'shares'} of its nets"
        + (f" (at most {result.most_nets}, drawn at random)" if result.most_nets else "")
        + f" in L = {_sizes(result.scores)} k-means patterns, and classified by an RBF support "
        f"vector machine{' with balanced class weights' if s.balanced_classes else ''}, "
        f"leaving one animal out, in {counted(s.classifier_repeats, 'repeat')}."
    )
    is_small = sum(result.animals) - 1 <= MOST_TO_LEAVE_ONE_OUT
    yield (
        "The patterns, C (1e-8 to 1e8) and γ (1e-4 to 1e4) were chosen without the test animal, "
        f"the last two by {'leave-one-out' if is_small else f'stratified {FOLDS_BEYOND}-fold'} "
        "validation, with ties going to the smallest C and then the smallest γ. The same was "
        "done with each animal's mean WFA intensity alone, and its mean keypoint count alone."
    )
    if result.score(MATCHED):
        yield (
            "To test structure apart from brightness, this was repeated after every net had been "
            "scaled to one contrast, and given the noise and saturation of the worst 5% of nets."
        )
    if result.p_values:
        shuffles = (
            f"all {result.labellings}" if result.is_exact else f"{result.labellings - 1} random"
        )
        yield (
            "The best balanced accuracy over L in the first repeat was compared with that of "
            f"{shuffles} permutations of the animals' groups."
        )
    if result.further_calls:
        groups = listed(dict.fromkeys(call["group"] for call in result.further_calls))
        yield (
            f"The animals of {groups} were predicted by models trained on both groups, for "
            f"L = {_sizes(result.further_calls)}."
        )


def _sizes(rows: Rows) -> str:
    return listed(sorted({row["patterns"] for row in rows if row["features"] == HND}))


def _even_number_of_nets(nets: pd.DataFrame, groups: Sequence[str]) -> int | None:
    """Shares from few nets scatter more, and an RBF SVM can tell groups by their scatter alone."""
    fewer, more = sorted(nets.groupby(ANIMAL).size().groupby("group").median()[list(groups)])
    return int(np.ceil(fewer)) if more >= UNEVEN_NETS * fewer else None


def _score(model: Model, called: np.ndarray, is_second: np.ndarray) -> dict[str, Any]:
    from napari_pnn.pnn.classifier import balanced_accuracy

    accuracies = (called == is_second).mean(axis=1)
    balanced = [balanced_accuracy(row, is_second) for row in called]
    return {
        "features": model[0],
        "patterns": model[1],
        "accuracy": float(np.mean(called == is_second)),
        "sd": round(float(accuracies.std(ddof=1)), 12) if len(called) > 1 else 0.0,
        "lowest": float(accuracies.min()),
        "highest": float(accuracies.max()),
        "balanced_accuracy": float(np.mean(balanced)),
    }


def _calls(called: dict[Model, np.ndarray], animals: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {"group": group, "animal": animal, "features": features, "patterns": size}
        | {"repeats": len(calls), "called_second": int(count)}
        for (features, size), calls in called.items()
        for (group, animal), count in zip(animals[ANIMAL].to_numpy(), calls.sum(0), strict=True)
    ]


def _warnings(
    settings: ClassifierSettings, most_nets: int | None, shuffles: int, skipped: Sequence[int]
) -> list[str]:
    warnings = []
    if settings.permutation_test and 1 / shuffles >= ALPHA:
        warnings.append(
            f"With so few animals, p cannot go below {number(1 / shuffles)} however large the "
            "difference, and a high accuracy often comes by chance."
        )
    if most_nets:
        warnings.append(
            "One group has many more nets per animal. So that this cannot be mistaken for a "
            f"difference, at most {most_nets} of each animal's nets, drawn at random, were "
            "classified."
        )
    if settings.bag_of_counts:
        warnings.append(
            "Animals are described by counts of nets, as in the paper, so the number of nets "
            "that were imaged can by itself predict the group."
        )
    if skipped:
        warnings.append(f"There are too few nets for L = {listed(skipped)}.")
    return warnings


def _title(row: Any, brief: bool = False) -> str:
    if not row["patterns"]:
        return str(row["features"])
    name = {HND: "", MATCHED: "Matched, "}[row["features"]] if brief else f"{row['features']}, "
    return f"{name}L = {row['patterns']}"
