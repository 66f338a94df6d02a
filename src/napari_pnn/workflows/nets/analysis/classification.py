"""The paper's protocol on a table of nets, with a permutation test and two baselines beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_pnn.pnn import classifier
from napari_pnn.pnn.classifier import Cohort
from napari_pnn.pnn.grid_search import predict, rbf_kernels
from napari_pnn.progress import Progress, part, silent
from napari_pnn.report.wording import listed, number
from napari_pnn.stats import ALPHA
from napari_pnn.stats.groups import ANIMAL, animal_means, named
from napari_pnn.stats.labellings import count_labellings, labellings
from napari_pnn.workflows.common.parallel import on_all_cores
from napari_pnn.workflows.nets.analysis.results import HND, INTENSITY, KEYPOINTS, Classification
from napari_pnn.workflows.nets.analysis.settings import HEADLINE_SIZE, ClassifierSettings

BASELINES = {INTENSITY: "wfa_intensity", KEYPOINTS: "keypoints"}
MOST_LABELLINGS = 500
FEWEST_ANIMALS = 3
"""In each group: one to test, one to validate C and γ on, and one to learn from."""
MOST_ANIMALS = 60
UNEVEN_NETS = 1.5
"""The ratio of the groups' median nets an animal from which their numbers are evened out."""
_LABELLINGS_PER_TASK = 25
_TESTS_START_AT = (0.3, 0.8, 0.9, 1.0)  # of the progress bar

_Model = tuple[str, int | None]
"""The features and, for HND, the number of patterns."""


@dataclass(frozen=True)
class Protocol:
    """The animals of a study, ready to classify. Those of the two groups come first."""

    animals: pd.DataFrame
    cohort: Cohort  # all animals
    pair: Cohort  # those of the two groups
    is_second: np.ndarray
    settings: ClassifierSettings
    seed: int
    most_nets: int | None

    @classmethod
    def of(
        cls, nets: pd.DataFrame, groups: Sequence[str], settings: ClassifierSettings, seed: int
    ) -> "Protocol":
        """`nets` has group, animal, the baselines' columns, and `hnd`, an array a net."""
        nets = named(nets)
        most_nets = None if settings.bag_of_counts else _even_number_of_nets(nets, groups)
        if most_nets:
            nets = nets.sample(frac=1, random_state=seed).groupby(ANIMAL).head(most_nets)
        animals = animal_means(nets, list(BASELINES.values()))
        is_further = ~animals["group"].isin(groups).to_numpy()
        is_second = (animals["group"] == groups[1]).to_numpy()[~is_further]
        animals = animals.iloc[np.argsort(is_further, kind="stable")]
        owners = animals.set_index(ANIMAL).index.get_indexer(nets.set_index(ANIMAL).index)
        descriptors = np.array(nets["hnd"].tolist())
        in_pair = owners < len(is_second)
        cohort, pair = Cohort(descriptors, owners), Cohort(descriptors[in_pair], owners[in_pair])
        return cls(animals, cohort, pair, is_second, settings, seed, most_nets)

    def run(self, task: tuple[_Model, int]) -> tuple[np.ndarray, np.ndarray]:
        """One repeat of leaving out each animal: the folds' features, and who was called second."""
        (features, size), repeat = task
        if size:
            folds = self.pair.folds(size, (self.seed, repeat), not self.settings.bag_of_counts)
        else:
            values = self.animals[BASELINES[features]].to_numpy()[: len(self.is_second)]
            folds = classifier.single_measure_folds(values)
        return folds, classifier.leave_one_out(
            folds, self.is_second, self.settings.balanced_classes
        )

    def run_further(self, task: tuple[_Model, int]) -> np.ndarray:
        """Which animals of further groups are called second, after training on the whole pair."""
        (_, size), repeat = task
        assert size is not None
        known, s = len(self.is_second), self.settings
        is_known = np.arange(len(self.animals)) < known
        bags = self.cohort.bags_of_words(is_known, size, (self.seed, repeat), not s.bag_of_counts)
        labels = np.pad(self.is_second, (0, len(bags) - known))
        return predict(rbf_kernels(bags), labels, is_known, s.balanced_classes)[known:]


def classify_animals(
    nets: pd.DataFrame,
    groups: Sequence[str],
    settings: ClassifierSettings,
    seed: int = 0,
    *,
    progress: Progress = silent,
) -> Classification:
    """Tell the two groups' animals apart, and predict those of any others. See `Protocol.of`."""
    if reason := _why_not(nets, groups):
        return Classification(reason=reason, groups=list(groups))
    protocol = Protocol.of(nets, groups, settings, seed)
    pair, is_second, animals = protocol.pair, protocol.is_second, protocol.animals
    # Each fold's vocabulary must make do without the nets of one animal.
    largest = len(np.unique(pair.descriptors, axis=0))
    largest_in_folds = min(largest, len(pair.descriptors) - pair.nets_per_animal.max())
    if largest_in_folds < HEADLINE_SIZE:
        reason = f"Animals were not classified: fewer than {HEADLINE_SIZE} of their nets differ."
        return Classification(reason=reason, groups=list(groups))

    repeats = range(settings.classifier_repeats)
    sizes = [size for size in settings.vocabulary_sizes if size <= largest_in_folds]
    tasks: list[tuple[_Model, int]] = [((HND, n), repeat) for n, repeat in product(sizes, repeats)]
    tasks += [((features, None), 0) for features in BASELINES]
    runs = list(on_all_cores(protocol.run, tasks, part(progress, 0, 0.2), "Classifying animals"))
    called = _by_model(tasks, [calls for _, calls in runs])

    further_sizes = settings.further_sizes if len(animals) > len(is_second) else ()
    more = [((HND, n), repeat) for n, repeat in product(further_sizes, repeats) if n <= largest]
    further = on_all_cores(protocol.run_further, more, part(progress, 0.2, 0.3), "Predicting")
    called_further = _by_model(more, list(further))

    shuffles = labellings(is_second, MOST_LABELLINGS, seed)
    p_values = {}
    for step, features in enumerate([HND, *BASELINES] if settings.permutation_test else []):
        first = [run for (m, n), run in zip(tasks, runs, strict=True) if (m[0], n) == (features, 0)]
        own = part(progress, _TESTS_START_AT[step], _TESTS_START_AT[step + 1])
        p_values[features] = _permutation_p(first, shuffles, settings.balanced_classes, own)

    skipped = {*settings.vocabulary_sizes} - {*sizes} | {n for n in further_sizes if n > largest}
    return Classification(
        groups=list(groups),
        scores=[_score(model, calls, is_second) for model, calls in called.items()],
        calls=_calls(called, animals[: len(is_second)]),
        further_calls=_calls(called_further, animals[len(is_second) :]),
        p_values=p_values,
        labellings=len(shuffles) if p_values else 0,
        is_exact=len(shuffles) == count_labellings(int((~is_second).sum()), int(is_second.sum())),
        most_nets=protocol.most_nets,
        warnings=_warnings(protocol, len(shuffles), sorted(skipped)),
    )


def _why_not(nets: pd.DataFrame, groups: Sequence[str]) -> str:
    in_group = named(nets).groupby("group")["animal"].nunique()
    counts = [int(in_group.get(group, 0)) for group in groups]
    have = listed(f"{group} has {count}" for group, count in zip(groups, counts, strict=True))
    if min(counts) < FEWEST_ANIMALS:
        return (
            f"There are too few animals to classify: {have}. Each group needs at least "
            f"{FEWEST_ANIMALS} (one to test, one to tune on, one to learn from), and 4 before "
            f"the result can reach p < {ALPHA}. More nets from the same animals do not help."
        )
    if sum(counts) > MOST_ANIMALS:
        return f"At most {MOST_ANIMALS} animals can be classified, but {have}."
    return ""


def _even_number_of_nets(nets: pd.DataFrame, groups: Sequence[str]) -> int | None:
    """Shares from few nets scatter more, and an RBF SVM can tell groups by their scatter alone."""
    fewer, more = sorted(nets.groupby(ANIMAL).size().groupby("group").median()[list(groups)])
    return int(np.ceil(fewer)) if more >= UNEVEN_NETS * fewer else None


def _permutation_p(
    runs: Sequence[tuple[np.ndarray, np.ndarray]],
    shuffles: np.ndarray,
    balanced: bool,
    progress: Progress,
) -> float:
    """The share of labellings whose best balanced accuracy is at least the true one's."""
    goal = max(classifier.balanced_accuracy(called, shuffles[0]) for _, called in runs)
    reach = partial(
        classifier.reach_accuracy, [folds for folds, _ in runs], goal=goal, balanced=balanced
    )
    batches = np.split(shuffles, range(_LABELLINGS_PER_TASK, len(shuffles), _LABELLINGS_PER_TASK))
    reached = list(on_all_cores(reach, batches, progress, "Shuffling groups among animals"))
    return float(np.concatenate(reached).mean())


def _by_model(
    tasks: Sequence[tuple[_Model, int]], calls: Sequence[np.ndarray]
) -> dict[_Model, np.ndarray]:
    """(repeats, animals) for each model."""
    rows: dict[_Model, list[np.ndarray]] = {}
    for (model, _), row in zip(tasks, calls, strict=True):
        rows.setdefault(model, []).append(row)
    return {model: np.array(repeats) for model, repeats in rows.items()}


def _score(model: _Model, called: np.ndarray, is_second: np.ndarray) -> dict[str, Any]:
    accuracies = (called == is_second).mean(axis=1)
    balanced = [classifier.balanced_accuracy(row, is_second) for row in called]
    return {
        "features": model[0],
        "patterns": model[1],
        "accuracy": float(np.mean(called == is_second)),
        "sd": round(float(accuracies.std(ddof=1)), 12) if len(called) > 1 else 0.0,
        "lowest": float(accuracies.min()),
        "highest": float(accuracies.max()),
        "balanced_accuracy": float(np.mean(balanced)),
    }


def _calls(called: dict[_Model, np.ndarray], animals: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {"group": group, "animal": animal, "features": features, "patterns": size}
        | {"repeats": len(calls), "called_second": int(count)}
        for (features, size), calls in called.items()
        for (group, animal), count in zip(animals[ANIMAL].to_numpy(), calls.sum(0), strict=True)
    ]


def _warnings(protocol: Protocol, shuffles: int, skipped: Sequence[int]) -> list[str]:
    settings = protocol.settings
    warnings = []
    if settings.permutation_test and 1 / shuffles >= ALPHA:
        warnings.append(
            f"With so few animals, p cannot go below {number(1 / shuffles)} however large the "
            "difference, and a high accuracy often comes by chance."
        )
    if protocol.most_nets:
        warnings.append(
            "One group has many more nets an animal. So that this cannot pass for a difference, "
            f"at most {protocol.most_nets} of each animal's nets, drawn by lot, were classified."
        )
    if settings.bag_of_counts:
        warnings.append(
            "Animals are described by counts of nets, as in the paper, so the number of nets "
            "that were imaged can by itself predict the group."
        )
    if skipped:
        warnings.append(f"There are too few nets for L = {listed(skipped)}.")
    return warnings
