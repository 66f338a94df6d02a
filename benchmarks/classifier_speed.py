"""The SVM beside scikit-learn, in CPU time and in its answers; and a whole study against the clock.

python benchmarks/classifier_speed.py [svm] [study]
"""

import os
import sys
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.svm import SVC

from napari_pnn import Study, analyse_nets, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.pnn.grid_search import C_GRID, GAMMA_GRID, decision_values, predict, rbf_kernels
from napari_pnn.simulation.nets import simulate_net

CLEAR_MARGIN = 0.1
PEER_STEPS = 100_000
"""SVC is stopped here, which only flatters its time."""
PAPER_FOLDS = 10 * 4 * 12


def shares(rng, size, animals=12):
    """Bags of words in which the second half of the animals lean to the last pattern."""
    lean = np.linspace(1, 4, size) * 6
    return np.array([rng.dirichlet(lean[:: 1 if 2 * n >= animals else -1]) for n in range(animals)])


def compare_with_svc(features, y, balanced, cells):
    """How many clear decisions of SVC there are, and how many ours contradict, by C.

    A fit is not clear if SVC did not converge, or if it took its offset from a coefficient that
    only rounding kept off its bound: it then calls every sample ±1.
    """
    kernels, known = rbf_kernels(features), y != 0
    tally = np.zeros((len(C_GRID), 2), int)
    for c, gamma in cells:
        weights = "balanced" if balanced else None
        svc = SVC(C=C_GRID[c], gamma=GAMMA_GRID[gamma], class_weight=weights, max_iter=PEER_STEPS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            alphas = svc.fit(features[known], y[known]).dual_coef_[0]
        filled = np.abs(alphas) / (C_GRID[c] * svc.class_weight_[(alphas > 0).astype(int)])
        if svc.fit_status_ or np.any((filled > 1 - 1e-9) & (filled < 1)):
            continue
        theirs = svc.decision_function(features)
        ours = decision_values(kernels[gamma], y, C_GRID[c], balanced)
        is_clear = np.abs(theirs) > CLEAR_MARGIN
        tally[c] += is_clear.sum(), (is_clear & (ours * theirs <= 0)).sum()
    return tally


def svm():
    rng, truth = np.random.default_rng(0), np.arange(12) >= 6
    is_known, grid = np.arange(12) > 0, {"C": C_GRID, "gamma": GAMMA_GRID}
    predict(rbf_kernels(shares(rng, 2)), truth, is_known)  # compiles
    cells = list(product(range(len(C_GRID)), range(len(GAMMA_GRID))))
    for name in ("true", "shuffled"):
        ours = theirs = same = tally = 0
        for size in (2, 3, 4, 5):
            features, labels = (
                shares(rng, size),
                rng.permutation(truth) if name == "shuffled" else truth,
            )
            start = time.process_time()
            for _ in range(20):
                called = predict(rbf_kernels(features), labels, is_known)
            ours += (time.process_time() - start) / 20
            peer = GridSearchCV(
                SVC(class_weight="balanced", max_iter=PEER_STEPS), grid, cv=LeaveOneOut()
            )
            start = time.process_time()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                same += peer.fit(features[1:], labels[1:]).predict(features[:1])[0] == called[0]
            theirs += time.process_time() - start
            tally += compare_with_svc(features, np.where(labels, 1.0, -1.0) * is_known, True, cells)
        print(
            f"{name} labels: a search takes {1000 * ours / 4:.2f} ms, GridSearchCV "
            f"{theirs / 4:.1f} s ({theirs / ours:,.0f} times); the paper's {PAPER_FOLDS} take "
            f"{PAPER_FOLDS * ours / 4:.2f} s against {PAPER_FOLDS * theirs / 240:.0f} min; "
            f"the test animal is called the same in {same} of 4"
        )
        for part, rows in (("C up to 1e5", tally[:-3]), ("C from 1e6", tally[-3:])):
            print("  {}: of {:,} clear decisions, {} differ".format(part, *rows.sum(axis=0)))


def study():
    rng = np.random.default_rng(0)
    groups = ["saline"] * 6 + ["conditioned"] * 6 + ["unpaired"] * 5
    means = {"saline": 0.35, "conditioned": 0.65, "unpaired": 0.48}
    strengths = [rng.normal(means[group], 0.05) for group in groups]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for net in range(1032):
            animal = net % len(groups)
            pixels = simulate_net(net, float(np.clip(rng.normal(strengths[animal], 0.19), 0, 1)))
            write_tiff(
                folder / "images" / groups[animal] / f"m{animal}" / f"{net}.tif", pixels, 0.124
            )
        start, cpu = time.perf_counter(), time.process_time()
        new_study(folder / "study", folder / "images", "nets")
        with Study(folder / "study") as nets:
            print(analyse_nets(nets, folder / "out", groups=("saline", "conditioned")).summary)
        print(
            f"From 1,032 simulated images to the report: {time.process_time() - cpu:.0f} s of CPU, "
            f"{time.perf_counter() - start:.0f} s on {os.cpu_count()} cores"
        )


if __name__ == "__main__":
    for part in (svm, study):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
