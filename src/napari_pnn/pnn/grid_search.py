"""The paper's RBF SVM: C and γ chosen by validation among the training animals alone.

Of cells that validate equally well, the smallest C wins, then the smallest γ: the simplest model,
and scikit-learn's rule too. Since only the winner matters, a cell is dropped as soon as it has
made as many errors as the best so far, and the folds that have failed lately are tried first.
"""

import numpy as np
from scipy.spatial.distance import cdist

from napari_pnn.errors import InputError
from napari_pnn.pnn import svm
from napari_pnn.pnn.scale_space import compiled

C_GRID = 10.0 ** np.arange(-8, 9)
GAMMA_GRID = 10.0 ** np.arange(-4, 5)
MOST_TO_LEAVE_ONE_OUT = 14
FOLDS_BEYOND = 5
"""With more training animals, validation is by this many stratified folds."""


def rbf_kernels(features: np.ndarray) -> np.ndarray:
    """(γ, n, n), less 1: that changes no SVM, and keeps the digits that matter at small γ."""
    distances = cdist(features, features, "sqeuclidean")
    if not np.isfinite(distances).all():  # The solver picks its indices by comparing these.
        raise InputError("Animals cannot be classified by values that are not finite numbers.")
    return np.expm1(-GAMMA_GRID[:, None, None] * distances)


def predict(
    kernels: np.ndarray, is_second: np.ndarray, is_known: np.ndarray, balanced: bool = True
) -> np.ndarray:
    """Whether each sample is called second, by an SVM tuned and fitted on the known ones."""
    # Signs go by the first known sample, so that swapping the groups' names changes nothing.
    reference = is_second[is_known.argmax()]
    y = np.where(is_second == reference, 1.0, -1.0) * is_known
    c, gamma = best_cell(kernels, y, C_GRID, balanced)
    return (decision_values(kernels[gamma], y, C_GRID[c], balanced) >= 0) == reference


def decision_values(kernel: np.ndarray, y: np.ndarray, c: float, balanced: bool) -> np.ndarray:
    """Of all samples, by one SVM fitted to those whose `y` is ±1 and not 0."""
    n = len(y)
    machine = np.empty((4, n))
    svm.start(machine, kernel, y, balanced)
    offset = svm.multiply_c(machine, c, kernel, y, np.empty((n + 1, n)), np.empty(n, np.int64))
    return machine[svm.OUTPUT] + offset


@compiled
def best_cell(
    kernels: np.ndarray, y: np.ndarray, c_grid: np.ndarray, balanced: bool
) -> tuple[int, int]:
    """The indices of C and γ with the best validated accuracy, balanced if the weights are."""
    n, gammas = len(y), len(kernels)
    labels, cost = _folds(y, balanced)
    folds = len(labels)
    # Each γ and fold keeps its machine, so that a larger C starts from the last solution.
    machines = np.empty((gammas, folds, 4, n))
    solved_c, errors = np.zeros((gammas, folds)), np.zeros((gammas, folds))
    work, free, order = np.empty((n + 1, n)), np.empty(n, np.int64), np.empty(folds, np.int64)
    for fold in range(folds):
        order[fold] = fold
    fewest, best = np.inf, (0, 0)
    for c in range(len(c_grid)):
        for g in range(gammas):
            total, kernel = 0.0, kernels[g]
            for turn in range(folds):
                fold = order[turn]
                if solved_c[g, fold] < c_grid[c]:
                    machine, known = machines[g, fold], labels[fold]
                    if solved_c[g, fold] == 0:
                        svm.start(machine, kernel, known, balanced)
                        solved_c[g, fold] = 1.0
                    factor = c_grid[c] / solved_c[g, fold]
                    offset = svm.multiply_c(machine, factor, kernel, known, work, free)
                    solved_c[g, fold] = np.inf if svm.has_hard_margin(machine) else c_grid[c]
                    errors[g, fold] = 0
                    for i in range(n):
                        is_wrong = (machine[svm.OUTPUT, i] + offset >= 0) != (y[i] > 0)
                        errors[g, fold] += cost[i] * (is_wrong and known[i] == 0)
                if errors[g, fold]:
                    total += errors[g, fold]
                    for later in range(turn, 0, -1):
                        order[later] = order[later - 1]
                    order[0] = fold
                    if total >= fewest:
                        break
            if total < fewest:
                fewest, best = total, (c, g)
            if fewest == 0:
                return best
    return best


@compiled
def _folds(y: np.ndarray, balanced: bool) -> tuple[np.ndarray, np.ndarray]:
    """The labels that each fold may see, and what an error on each sample costs."""
    positive = negative = 0
    for label in y:
        positive += label > 0
        negative += label < 0
    known = positive + negative
    folds = known if known <= MOST_TO_LEAVE_ONE_OUT else FOLDS_BEYOND
    labels, cost = np.empty((folds, len(y))), np.zeros(len(y))
    next_positive, next_negative = 0, positive
    for i in range(len(y)):
        for fold in range(folds):
            labels[fold, i] = y[i]
        if y[i] > 0:
            labels[next_positive % folds, i], cost[i] = 0, negative if balanced else 1
            next_positive += 1
        elif y[i] < 0:
            labels[next_negative % folds, i], cost[i] = 0, positive if balanced else 1
            next_negative += 1
    return labels, cost
