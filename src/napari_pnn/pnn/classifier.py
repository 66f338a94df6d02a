"""Telling two groups of animals apart, each animal by a model that has never seen it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from napari_pnn.pnn.grid_search import predict, rbf_kernels
from napari_pnn.stats.labellings import labellings

MOST_LABELLINGS = 500
KMEANS_STARTS = 3
_KMEANS_STOP = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 100, 0.0)
_LABELLINGS_PER_TASK = 25

Model = tuple[str, int | None]
"""The name of the features and, for descriptors, the number of patterns."""
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, and perhaps on several cores."""


@dataclass(frozen=True)
class Cohort:
    """Nets and their animals, which are numbered from 0."""

    descriptors: np.ndarray
    animal_of_net: np.ndarray

    @property
    def nets_per_animal(self) -> np.ndarray:
        return np.bincount(self.animal_of_net)

    def bags_of_words(
        self, is_known: np.ndarray, size: int, seed: Sequence[int], shares: bool = True
    ) -> np.ndarray:
        """(animals, size): each one's nets by pattern, with patterns from known animals only."""
        known = self.descriptors[is_known[self.animal_of_net]].astype(np.float32)
        # OpenCV's k-means, as scikit-learn's spends longer setting up than these fits take.
        cv2.setRNGSeed(int(np.random.default_rng(seed).integers(2**31)))
        labels = np.empty(0, np.int32)
        *_, centres = cv2.kmeans(
            known[:, np.newaxis], size, labels, _KMEANS_STOP, KMEANS_STARTS, cv2.KMEANS_PP_CENTERS
        )
        words = cdist(self.descriptors, centres.reshape(size, -1), "sqeuclidean").argmin(axis=1)
        counts = np.bincount(self.animal_of_net * size + words, minlength=len(is_known) * size)
        bags = counts.reshape(-1, size)
        return bags / bags.sum(axis=1, keepdims=True) if shares else bags

    def folds(self, size: int, seed: Sequence[int], shares: bool = True) -> np.ndarray:
        """(fold, animal, size): all bags of words, by the vocabulary that lacks animal `fold`."""
        return np.array(
            [
                self.bags_of_words(is_known, size, (*seed, fold), shares)
                for fold, is_known in enumerate(_all_but_one(len(self.nets_per_animal)))
            ]
        )


@dataclass(frozen=True)
class PermutationTest:
    """Of the best balanced accuracy among some models, in their first repeat."""

    best: Model
    balanced_accuracy: float
    p: float


@dataclass(frozen=True)
class Repeats:
    """Of one model, leaving out each animal in turn."""

    called_second: np.ndarray
    """(repeats, animals)."""
    first_folds: np.ndarray
    """The first repeat's features. They use no labels, so they serve every shuffle."""


@dataclass(frozen=True)
class Protocol:
    """The paper's protocol. Animals are numbered from 0, those of the two groups first."""

    animal_of_net: np.ndarray
    is_second: np.ndarray
    """For each animal of the two groups."""
    descriptors: Mapping[str, np.ndarray]
    """By name, (nets, d)."""
    baselines: Mapping[str, np.ndarray]
    """By name, one number a net."""
    shares: bool = True
    balanced: bool = True
    seed: int = 0

    def most_patterns(self, features: str, *, in_folds: bool = True) -> int:
        """Each fold's vocabulary must make do without the nets of one animal."""
        pair = self._pair(features)
        spare = len(pair.descriptors) - in_folds * int(pair.nets_per_animal.max())
        return min(len(np.unique(pair.descriptors, axis=0)), spare)

    def cross_validate(
        self, models: Sequence[Model], repeats: int, spread: Spread = map
    ) -> dict[Model, Repeats]:
        """A baseline has no k-means, and so needs no second repeat."""
        tasks = [(model, n) for model in models for n in range(repeats if model[1] else 1)]
        return {
            model: Repeats(np.array([called for called, _ in runs]), runs[0][1])
            for model, runs in _by_model(tasks, spread(self._leave_each_out, tasks)).items()
        }

    def predict_further(
        self, models: Sequence[Model], repeats: int, spread: Spread = map
    ) -> dict[Model, np.ndarray]:
        """(repeats, animals): who of the further groups is called second, by all of the pair."""
        tasks = [(model, repeat) for model in models for repeat in range(repeats)]
        calls = _by_model(tasks, spread(self._call_further, tasks))
        return {model: np.array(rows) for model, rows in calls.items()}

    def shuffles(self) -> np.ndarray:
        return labellings(self.is_second, MOST_LABELLINGS, self.seed)

    def permutation_test(
        self, results: Mapping[Model, Repeats], spread: Spread = map
    ) -> PermutationTest:
        """p is the share of labellings whose best balanced accuracy is at least the true one's."""
        accuracies = {
            model: balanced_accuracy(result.called_second[0], self.is_second)
            for model, result in results.items()
        }
        best = max(accuracies, key=lambda model: round(accuracies[model], 9))
        folds, shuffles = [result.first_folds for result in results.values()], self.shuffles()
        reach = partial(reach_accuracy, folds, goal=accuracies[best], balanced=self.balanced)
        starts = range(_LABELLINGS_PER_TASK, len(shuffles), _LABELLINGS_PER_TASK)
        reached = np.concatenate(list(spread(reach, np.split(shuffles, starts))))
        return PermutationTest(best, accuracies[best], float(reached.mean()))

    def _pair(self, features: str) -> Cohort:
        in_pair = self.animal_of_net < len(self.is_second)
        return Cohort(self.descriptors[features][in_pair], self.animal_of_net[in_pair])

    def _leave_each_out(self, task: tuple[Model, int]) -> tuple[np.ndarray, np.ndarray]:
        (features, size), repeat = task
        if size:
            folds = self._pair(features).folds(size, (self.seed, repeat), self.shares)
        else:
            sums = np.bincount(self.animal_of_net, self.baselines[features])
            means = sums / np.bincount(self.animal_of_net)
            folds = single_measure_folds(means[: len(self.is_second)])
        return leave_one_out(folds, self.is_second, self.balanced), folds

    def _call_further(self, task: tuple[Model, int]) -> np.ndarray:
        (features, size), repeat = task
        assert size is not None
        cohort, known = Cohort(self.descriptors[features], self.animal_of_net), len(self.is_second)
        is_known = np.arange(len(cohort.nets_per_animal)) < known
        bags = cohort.bags_of_words(is_known, size, (self.seed, repeat), self.shares)
        labels = np.pad(self.is_second, (0, len(bags) - known))
        return predict(rbf_kernels(bags), labels, is_known, self.balanced)[known:]


def single_measure_folds(values: np.ndarray) -> np.ndarray:
    """As `Cohort.folds` for one number an animal, in standard deviations of the other animals."""
    spreads = np.array([values[is_known].std() for is_known in _all_but_one(len(values))])
    return (values / np.where(spreads > 0, spreads, 1)[:, np.newaxis])[..., np.newaxis]


def leave_one_out(folds: np.ndarray, is_second: np.ndarray, balanced: bool = True) -> np.ndarray:
    """Whether each animal is called second when it is the one left out."""
    return np.array(
        [
            predict(rbf_kernels(folds[animal]), is_second, is_known, balanced)[animal]
            for animal, is_known in enumerate(_all_but_one(len(folds)))
        ]
    )


def balanced_accuracy(called_second: np.ndarray, is_second: np.ndarray) -> float:
    return float(called_second[is_second].mean() + 1 - called_second[~is_second].mean()) / 2


def reach_accuracy(
    feature_sets: Sequence[np.ndarray], labellings: np.ndarray, goal: float, balanced: bool = True
) -> np.ndarray:
    """For each labelling, whether any of the feature sets has a balanced accuracy of `goal`.

    That is all that a permutation test asks, so a set is given up once it has erred too often.
    """
    known = _all_but_one(labellings.shape[1])

    def reaches(kernels: Sequence[np.ndarray], is_second: np.ndarray) -> bool:
        costs = 0.5 / np.where(is_second, is_second.sum(), (~is_second).sum())
        slack = 1 - goal + 1e-9
        for animal, is_known in enumerate(known):
            if predict(kernels[animal], is_second, is_known, balanced)[animal] != is_second[animal]:
                slack -= costs[animal]
                if slack < 0:
                    return False
        return True

    kernel_sets = [list(map(rbf_kernels, folds)) for folds in feature_sets]
    return np.array([any(reaches(kernels, row) for kernels in kernel_sets) for row in labellings])


def _all_but_one(animals: int) -> np.ndarray:
    return ~np.eye(animals, dtype=bool)


def _by_model(tasks: Sequence[tuple[Model, int]], results: Iterable[Any]) -> dict[Model, list[Any]]:
    grouped: dict[Model, list[Any]] = {}
    for (model, _), result in zip(tasks, results, strict=True):
        grouped.setdefault(model, []).append(result)
    return grouped
