"""Progress and complaints in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from napari_pnn.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left. It shows only in a terminal, and only for work that lasts."""
    layout = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
    with tqdm(total=1.0, bar_format=layout, disable=None, leave=False, delay=0.5) as bar:

        def report(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield report


def complain(message: str) -> None:
    print(f"napari-pnn: {message}", file=sys.stderr)
