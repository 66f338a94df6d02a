"""Extrema of one octave's differences of Gaussians (DoG), located to a fraction of a pixel.

DoG i is level i + 1 less level i, and extrema are sought in DoG 1 to 3. No DoG is stored. The last
level, which has the widest blur, is only ever needed beside a candidate, so is computed only there.
"""

import numpy as np

from napari_pnn.pnn.scale_space import Weights, compiled

_CANDIDATE_SHARE_OF_PEAK = 0.8
_ROUNDING_ERROR = 2e-4  # A flat image has differences up to this.
_MOST_FITS = 5
_STEP_OFFSET = 0.6
_LARGEST_OFFSET = 1.5


def find_extrema(
    levels: np.ndarray, top_kernel: Weights, peak: float, edge: float
) -> list[tuple[float, float, float]]:
    """Each one's y, x and DoG number, all fractional.

    `levels` (5, height, width) lacks the last level, which is its own last blurred by `top_kernel`.
    """
    marks = np.zeros(8 * (levels.shape[2] // 8 + 1), np.uint8)
    return _search(levels, top_kernel, peak, edge, marks, np.empty((3, 3, 3), np.float32))


@compiled
def _search(
    levels: np.ndarray,
    top_kernel: Weights,
    peak: float,
    edge: float,
    marks: np.ndarray,
    cube: np.ndarray,
) -> list[tuple[float, float, float]]:
    """Row by row, so that a candidate's neighbours are still in the processor's cache."""
    threshold = np.float32(max(_CANDIDATE_SHARE_OF_PEAK * peak, _ROUNDING_ERROR))
    eights = marks.view(np.uint64)
    columns = np.empty(len(marks), np.int64)
    found = []
    for y in range(1, levels.shape[1] - 1):
        for place in range(_row_extrema(levels, y, threshold, marks, eights, columns)):
            x = columns[place]
            for dog in range(1, 4):
                above = levels[dog + 1, y - 1, x] - levels[dog, y - 1, x]
                value = levels[dog + 1, y, x] - levels[dog, y, x]
                below = levels[dog + 1, y + 1, x] - levels[dog, y + 1, x]
                if not _stands_out(value, above, below, threshold):
                    continue
                finer = levels[dog, y, x] - levels[dog - 1, y, x]
                coarser = levels[min(dog + 2, len(levels) - 1), y, x] - levels[dog + 1, y, x]
                if not _stands_out(value, finer, coarser, threshold):
                    continue
                stays, extremum = _refine(levels, top_kernel, dog, y, x, peak, edge, cube)
                if stays:
                    found.append(extremum)
    return found


@compiled
def _row_extrema(
    levels: np.ndarray,
    y: int,
    threshold: np.float32,
    marks: np.ndarray,
    eights: np.ndarray,
    columns: np.ndarray,
) -> int:
    """List the `columns` where any DoG stands out within its row, and return how many."""
    # This loop sees every pixel, so it has no branches and compiles to vector code.
    for x in range(levels.shape[2]):
        passes = False
        for dog in range(1, 4):
            passes |= abs(levels[dog + 1, y, x] - levels[dog, y, x]) > threshold
        marks[x] = passes
    marks[0] = marks[levels.shape[2] - 1] = 0
    marked = count = 0
    for eight in range(len(eights)):  # Few are marked, so they are skipped eight at a time.
        if eights[eight]:
            for x in range(8 * eight, 8 * eight + 8):
                columns[marked] = x
                marked += marks[x]
    for place in range(marked):
        x, passes = max(columns[place], 1), False
        for dog in range(1, 4):
            left = levels[dog + 1, y, x - 1] - levels[dog, y, x - 1]
            value = levels[dog + 1, y, x] - levels[dog, y, x]
            right = levels[dog + 1, y, x + 1] - levels[dog, y, x + 1]
            passes |= _stands_out(value, left, right, threshold)
        columns[count] = x
        count += passes
    return count


@compiled
def _stands_out(value: float, before: float, after: float, threshold: np.float32) -> bool:
    """Written out, these are one instruction each, which `max` and `min` are not."""
    high = before if before > after else after
    low = before if before < after else after
    top = high if high > threshold else threshold
    bottom = low if low < -threshold else -threshold
    return bool((value > top) | (value < bottom))


@compiled
def _refine(
    levels: np.ndarray,
    top_kernel: Weights,
    dog: int,
    y: int,
    x: int,
    peak: float,
    edge: float,
    cube: np.ndarray,
) -> tuple[bool, tuple[float, float, float]]:
    """Whether a sample gives a keypoint, and its fitted y, x and DoG number."""
    _, height, width = levels.shape
    # Losing to a stored neighbour spares computing the last level.
    _read_stored(levels, dog, y, x, cube)
    if _is_extremum(cube):
        _read_last(levels, top_kernel, dog, y, x, cube)
    if not _is_extremum(cube):
        return False, (0.0, 0.0, 0.0)
    for fit in range(1, _MOST_FITS + 1):
        ds, dy, dx, value, edginess = _fit_quadratic(cube)
        next_y, next_x = _step(y, dy, height), _step(x, dx, width)
        if fit == _MOST_FITS or (next_y == y and next_x == x):
            break
        y, x = next_y, next_x
        _read_stored(levels, dog, y, x, cube)
        _read_last(levels, top_kernel, dog, y, x, cube)
    stays = (
        abs(value) > peak
        and 0 <= edginess < (edge + 1) ** 2 / edge
        and max(abs(ds), abs(dy), abs(dx)) < _LARGEST_OFFSET
        and 0 <= y + dy <= height - 1
        and 0 <= x + dx <= width - 1
        and dog + ds >= 0
    )
    return stays, (y + dy, x + dx, dog + ds)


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
    levels: np.ndarray, kernel: Weights, dog: int, y: int, x: int, cube: np.ndarray
) -> None:
    """Put the last DoG's values into `cube`, if it reaches that far."""
    count, height, width = levels.shape
    if dog + 2 < count:
        return
    top, radius = count - 1, len(kernel) - 1
    first, last = max(x - 1 - radius, 0), min(x + 1 + radius, width - 1)
    line = np.empty(last + 1 - first, np.float32)
    for j in range(3):
        row = y + j - 1
        for place in range(len(line)):
            column = np.uint64(first + place)  # Unsigned, it needs no test for wrapping around.
            total = kernel[0] * levels[top, row, column]
            for tap in range(1, radius + 1):
                above, below = max(row - tap, 0), min(row + tap, height - 1)
                total += kernel[tap] * (levels[top, above, column] + levels[top, below, column])
            line[place] = total
        for i in range(3):
            middle = x + i - 1 - first
            total = kernel[0] * line[middle]
            for tap in range(1, radius + 1):
                left, right = max(middle - tap, 0), min(middle + tap, len(line) - 1)
                total += kernel[tap] * (line[left] + line[right])
            cube[2, j, i] = total - levels[top, row, x + i - 1]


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
