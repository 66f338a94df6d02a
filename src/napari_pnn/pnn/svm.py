"""A support vector machine for a dozen samples, solved millions of times.

It minimises ½ βᵀKβ − yᵀβ over low ≤ β ≤ high with Σβ = 0, which is the usual dual with β = yα.
A sample whose bounds are both 0 takes no part, yet has its output f = Kβ kept up to date: that is
how held-out samples are predicted.

LIBSVM moves two coefficients at a time, which at large C takes millions of steps when the groups
overlap. Here each such step is followed by Newton steps on all coefficients that are off their
bounds, so that a fit ends after a few, at the exact optimum.
"""

import numpy as np

from napari_pnn.pnn.scale_space import compiled

BETA, OUTPUT, LOW, HIGH = range(4)
"""The rows of a machine, which has a column for each sample."""

_TOLERANCE = 1e-4
_MOST_STEPS = 1000
_RIDGE = 1e-13
"""Relative. It lets Newton's step run to a bound where equal samples leave no curvature."""
_AT_BOUND = 1e-12
"""Relative. Rounding must not leave a coefficient just off its bound, where it sets the offset."""


@compiled
def start(machine: np.ndarray, kernel: np.ndarray, y: np.ndarray, balanced: bool) -> None:
    """Set up for C = 1 on the samples whose label is not 0.

    With balanced weights all start at their bounds, which is the optimum for any small C.
    """
    positive = negative = 0
    for label in y:
        positive += label > 0
        negative += label < 0
    for i in range(len(y)):
        peers = positive if y[i] > 0 else negative
        bound = y[i] * ((positive + negative) / (2 * peers) if balanced else 1.0)
        machine[LOW, i], machine[HIGH, i] = min(bound, 0.0), max(bound, 0.0)
        machine[BETA, i] = bound if balanced else bound * min(positive, negative) / peers
    for i in range(len(y)):
        output = 0.0
        for j in range(len(y)):
            output += kernel[i, j] * machine[BETA, j]
        machine[OUTPUT, i] = output


@compiled
def multiply_c(
    machine: np.ndarray,
    factor: float,
    kernel: np.ndarray,
    y: np.ndarray,
    work: np.ndarray,
    free: np.ndarray,
) -> float:
    """Solve for `factor` times the present C, from the present solution. Returns the offset.

    `work` (n + 1, n) and the integers `free` (n,) are scratch space.
    """
    for row in range(4):
        for i in range(len(y)):
            machine[row, i] *= factor
    for _ in range(_MOST_STEPS):
        while _newton_step(machine, kernel, y, work, free):
            pass
        up, down = _worst_pair(machine, y)
        violation = (machine[OUTPUT, down] - machine[OUTPUT, up]) - (y[down] - y[up])
        if violation < _TOLERANCE:
            break
        curvature = kernel[up, up] + kernel[down, down] - 2 * kernel[up, down]
        room = min(machine[HIGH, up] - machine[BETA, up], machine[BETA, down] - machine[LOW, down])
        step = room if violation >= curvature * room else violation / curvature
        _move(machine, kernel, up, step)
        _move(machine, kernel, down, -step)
    return ((y[up] + y[down]) - (machine[OUTPUT, up] + machine[OUTPUT, down])) / 2


@compiled
def has_hard_margin(machine: np.ndarray) -> bool:
    """Whether no coefficient is held back by C, so that a larger C would change nothing."""
    for i in range(machine.shape[1]):
        beta = machine[BETA, i]
        if beta != 0 and (beta == machine[LOW, i] or beta == machine[HIGH, i]):
            return False
    return True


@compiled
def _worst_pair(machine: np.ndarray, y: np.ndarray) -> tuple[int, int]:
    """Of the gradients f − y, the lowest whose β may rise and the highest whose β may fall."""
    up = down = -1
    for i in range(len(y)):
        # Outputs and labels are subtracted apart: at small C, f would vanish beside y.
        output, beta = machine[OUTPUT, i], machine[BETA, i]
        if beta < machine[HIGH, i] and (up < 0 or output - machine[OUTPUT, up] < y[i] - y[up]):
            up = i
        if beta > machine[LOW, i] and (down < 0 or output - machine[OUTPUT, down] > y[i] - y[down]):
            down = i
    return up, down


@compiled
def _newton_step(
    machine: np.ndarray, kernel: np.ndarray, y: np.ndarray, work: np.ndarray, free: np.ndarray
) -> bool:
    """Move the free coefficients towards their optimum. True if one met its bound on the way."""
    count = 0
    for i in range(len(y)):
        if machine[LOW, i] < machine[BETA, i] < machine[HIGH, i]:
            free[count] = i
            count += 1
    if count < 2:
        return False
    _newton_direction(machine, kernel, y, work, free, count - 1)
    share = 1.0
    for a in range(count):
        i, step = free[a], work[-1, a]
        room = machine[HIGH if step > 0 else LOW, i] - machine[BETA, i]
        if abs(room) < share * abs(step):
            share = room / step
    for a in range(count):
        _move(machine, kernel, free[a], share * work[-1, a])
    return share < 1


@compiled
def _newton_direction(
    machine: np.ndarray,
    kernel: np.ndarray,
    y: np.ndarray,
    work: np.ndarray,
    free: np.ndarray,
    size: int,
) -> None:
    """Into the last row of `work`, by Cholesky. The last free coefficient keeps the sum at 0."""
    last = free[size]
    for a in range(size):
        i = free[a]
        pull = (y[i] - y[last]) - (machine[OUTPUT, i] - machine[OUTPUT, last])
        for b in range(a + 1):
            j = free[b]
            entry = kernel[i, j] - kernel[i, last] - kernel[last, j] + kernel[last, last]
            rest = entry
            for c in range(b):
                rest -= work[a, c] * work[b, c]
            if b < a:
                work[a, b] = rest * work[b, b]
                pull -= work[a, b] * work[-1, b]
            else:
                work[a, a] = 1 / np.sqrt(max(rest, _RIDGE * entry, 1e-30))
        work[-1, a] = pull * work[a, a]
    total = 0.0
    for a in range(size - 1, -1, -1):
        step = work[-1, a]
        for b in range(a + 1, size):
            step -= work[b, a] * work[-1, b]
        work[-1, a] = step * work[a, a]
        total += work[-1, a]
    work[-1, size] = -total


@compiled
def _move(machine: np.ndarray, kernel: np.ndarray, i: int, step: float) -> None:
    low, high, beta = machine[LOW, i], machine[HIGH, i], machine[BETA, i] + step
    bound = high if step > 0 else low
    if abs(bound - beta) <= _AT_BOUND * max(abs(beta), abs(step)):
        beta = bound
    machine[BETA, i] = min(max(beta, low), high)
    for j in range(machine.shape[1]):
        machine[OUTPUT, j] += step * kernel[i, j]
