"""How long a job will still take."""

import math
import time

_SETTLING_S = 2.0


class JobClock:
    """Times a job from its first real progress, so that start-up does not skew the estimate."""

    def __init__(self) -> None:
        self._job: object = None
        self._start = (0.0, 0.0)

    def time_left(self, job: object, fraction: float) -> str:
        if job is not self._job or not self._start[1]:
            self._job, self._start = job, (time.monotonic(), fraction)
        elapsed, done = time.monotonic() - self._start[0], fraction - self._start[1]
        if elapsed < _SETTLING_S or done <= 0:
            return f"{fraction:.0%}"
        seconds = elapsed / done * (1 - fraction)
        return f"{math.ceil(seconds)} s left" if seconds < 90 else f"{seconds / 60:.0f} min left"
