"""Extrema of one octave's differences of Gaussians (DoG), located to a fraction of a pixel.

DoG i is level i + 1 less level i, and extrema are sought in DoG 1 to 3. No DoG is stored. The last
level, which has the widest blur, is only ever needed beside a candidate, so is computed only there.
"""

import numpy as np

from napari_pnn.pnn.scale_space import compiled

_CANDIDATE_SHARE_OF_PEAK = 0.8
_MOST_FITS = 5
_STEP_OFFSET = 0.6
_LARGEST_OFFSET = 1.5


def find_extrema(
    levels: np.ndarray, top_kernel: np.ndarray, peak: float, edge: float
) -> np.ndarray:
    """Rows of y, x and DoG number, all fractional.

    `levels` (5, height, width) lacks the last level, which is its own last blurred by `top_kernel`.
    """
    marks = np.zeros(levels.shape[1:], np.uint8)
    _mark_candidates(levels, np.float32(_CANDIDATE_SHARE_OF_PEAK * peak), marks)
    marked = np.flatnonzero(marks.view(bool))
    extrema = np.empty((3 * len(marked), 3))
    cube = np.empty((3, 3, 3), np.float32)
    count = _refine_marked(levels, top_kernel, marks, marked, peak, edge, cube, extrema)
    return extrema[:count]


@compiled
def _mark_candidates(levels: np.ndarray, threshold: np.float32, marks: np.ndarray) -> None:
    """Set bit i where DoG i passes the threshold and its four nearest neighbours.

    The loops along a row see every pixel, so they have no branches and compile to vector code.
    """
    _, height, width = levels.shape
    for y in range(1, height - 1):
        for dog in range(1, 4):
            low, high = levels[dog], levels[dog + 1]
            passes = False
            for x in range(width):
                passes |= abs(high[y, x] - low[y, x]) >= threshold
            if not passes:
                continue
            bit = np.uint8(1 << dog)
            for x in range(width - 2):
                value = high[y, x + 1] - low[y, x + 1]
                left = high[y, x] - low[y, x]
                right = high[y, x + 2] - low[y, x + 2]
                above = high[y - 1, x + 1] - low[y - 1, x + 1]
                below = high[y + 1, x + 1] - low[y + 1, x + 1]
                top = (value >= threshold) & (value > max(left, right, above, below))
                bottom = (value <= -threshold) & (value < min(left, right, above, below))
                marks[y, x + 1] |= bit if top | bottom else np.uint8(0)


@compiled
def _refine_marked(
    levels: np.ndarray,
    top_kernel: np.ndarray,
    marks: np.ndarray,
    marked: np.ndarray,
    peak: float,
    edge: float,
    cube: np.ndarray,
    extrema: np.ndarray,
) -> int:
    """Write the candidates that survive refinement to `extrema`, and return how many."""
    _, height, width = levels.shape
    count = 0
    for index in marked:
        for dog in range(1, 4):
            y, x = index // width, index % width
            if not marks[y, x] & (1 << dog):
                continue
            # Most candidates lose to a stored neighbour, which spares computing the last level.
            _read_stored(levels, dog, y, x, cube)
            if not _is_extremum(cube):
                continue
            _read_last(levels, top_kernel, dog, y, x, cube)
            if not _is_extremum(cube):
                continue
            for fit in range(1, _MOST_FITS + 1):
                ds, dy, dx, value, edginess = _fit_quadratic(cube)
                next_y, next_x = _step(y, dy, height), _step(x, dx, width)
                if fit == _MOST_FITS or (next_y == y and next_x == x):
                    break
                y, x = next_y, next_x
                _read_stored(levels, dog, y, x, cube)
                _read_last(levels, top_kernel, dog, y, x, cube)
            if (
                abs(value) > peak
                and 0 <= edginess < (edge + 1) ** 2 / edge
                and max(abs(ds), abs(dy), abs(dx)) < _LARGEST_OFFSET
                and 0 <= y + dy <= height - 1
                and 0 <= x + dx <= width - 1
                and dog + ds >= 0
            ):
                extrema[count, 0], extrema[count, 1], extrema[count, 2] = y + dy, x + dx, dog + ds
                count += 1
    return count


@compiled
def _read_stored(levels: np.ndarray, dog: int, y: int, x: int, cube: np.ndarray) -> None:
    """Fill `cube` with the 3 × 3 × 3 DoG values around a sample, with 0 for the last DoG."""
    for s in range(3):
        low, high = dog + s - 1, min(dog + s, len(levels) - 1)
        for j in range(3):
            for i in range(3):
                row, column = y + j - 1, x + i - 1
                cube[s, j, i] = levels[high, row, column] - levels[low, row, column]


@compiled
def _read_last(
    levels: np.ndarray, kernel: np.ndarray, dog: int, y: int, x: int, cube: np.ndarray
) -> None:
    """Put the last DoG's values into `cube`, if it reaches that far."""
    count, height, width = levels.shape
    if dog + 2 < count:
        return
    level, radius = levels[count - 1], len(kernel) // 2
    for i in range(3):
        column = x + i - 1
        for j in range(3):
            cube[2, j, i] = -level[y + j - 1, column]
        # The three samples of a column share their rows, which are blurred across only once.
        for step in range(len(kernel) + 2):
            row = min(max(y - 1 - radius + step, 0), height - 1)
            across = np.float32(0)
            for tap in range(len(kernel)):
                across += kernel[tap] * level[row, min(max(column - radius + tap, 0), width - 1)]
            for j in range(3):
                if 0 <= step - j < len(kernel):
                    cube[2, j, i] += kernel[step - j] * across


@compiled
def _is_extremum(cube: np.ndarray) -> bool:
    """Whether the centre is further from zero than all 26 neighbours, on its own side of it."""
    centre = cube[1, 1, 1]
    rivals = 0
    for value in cube.flat:
        rivals += value >= centre if centre > 0 else value <= centre
    return rivals == 1


@compiled
def _fit_quadratic(cube: np.ndarray) -> tuple[float, float, float, float, float]:
    """The fit's extremum (offsets in scale, y and x, and value), and trace² / det in the plane."""
    centre = np.float64(cube[1, 1, 1])
    gs = (cube[2, 1, 1] - cube[0, 1, 1]) / 2
    gy = (cube[1, 2, 1] - cube[1, 0, 1]) / 2
    gx = (cube[1, 1, 2] - cube[1, 1, 0]) / 2
    ss = cube[2, 1, 1] + cube[0, 1, 1] - 2 * centre
    yy = cube[1, 2, 1] + cube[1, 0, 1] - 2 * centre
    xx = cube[1, 1, 2] + cube[1, 1, 0] - 2 * centre
    sy = (cube[2, 2, 1] + cube[0, 0, 1] - cube[2, 0, 1] - cube[0, 2, 1]) / 4
    sx = (cube[2, 1, 2] + cube[0, 1, 0] - cube[2, 1, 0] - cube[0, 1, 2]) / 4
    yx = (cube[1, 2, 2] + cube[1, 0, 0] - cube[1, 2, 0] - cube[1, 0, 2]) / 4

    # The Hessian is inverted by its cofactors, since a LAPACK call would cost more than the fit.
    co_ss, co_yy, co_xx = yy * xx - yx * yx, ss * xx - sx * sx, ss * yy - sy * sy
    co_sy, co_sx, co_yx = sx * yx - sy * xx, sy * yx - sx * yy, sy * sx - ss * yx
    determinant = ss * co_ss + sy * co_sy + sx * co_sx
    scale = -1 / determinant if determinant != 0 else 0.0
    ds = scale * (co_ss * gs + co_sy * gy + co_sx * gx)
    dy = scale * (co_sy * gs + co_yy * gy + co_yx * gx)
    dx = scale * (co_sx * gs + co_yx * gy + co_xx * gx)
    return ds, dy, dx, centre + (gs * ds + gy * dy + gx * dx) / 2, (yy + xx) * (yy + xx) / co_ss


@compiled
def _step(position: int, offset: float, length: int) -> int:
    """The next sample towards the fitted extremum, if that is far off and there is room."""
    if offset > _STEP_OFFSET and position < length - 2:
        return position + 1
    if offset < -_STEP_OFFSET and position > 1:
        return position - 1
    return position
