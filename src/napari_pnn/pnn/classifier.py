"""Telling two groups of animals apart, each animal by a model that has never seen it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from napari_pnn.pnn.grid_search import predict, rbf_kernels

KMEANS_STARTS = 3
_KMEANS_STOP = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 100, 0.0)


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
