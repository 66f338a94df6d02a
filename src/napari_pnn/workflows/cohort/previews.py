"""Small pictures to choose a series, a channel or a time point by."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import Series, read_thumbnails

ALL = "all"
"""In place of a series or a time point: each of them, as an image of its own."""

_MOST_PREVIEWS = 48
_SIDE = 128


class PreviewedChoiceError(MissingChoiceError):
    """`previews` are 8-bit pictures of the first choices, and `details` a line on each."""

    previews: Sequence[np.ndarray] = ()
    details: Sequence[str] = ()
    may_be_planes = False


@contextmanager
def with_previews(file: Path, among: Sequence[Series], wanted: bool) -> Iterator[None]:
    """Illustrate a choice that the block leaves open."""
    try:
        yield
    except MissingChoiceError as error:
        if not (wanted and error.choices):
            raise
        shown = PreviewedChoiceError(*error.args)
        numbers, first = range(min(len(error.choices), _MOST_PREVIEWS)), among[0]
        shown.may_be_planes = error.option != "series" and first.planes == 1
        if error.option == "series":
            places = [(n, 0, 0) for n in numbers]
            shown.details = [_size(series) for series in among]
        elif error.option == "channel":
            places = [(first.index, n, 0) for n in numbers]
        else:
            places = [(first.index, 0, n) for n in numbers]
        with suppress(InputError):  # the question stands without them
            shown.previews = list(
                map(_stretched, read_thumbnails(file, places, _SIDE, first.planes_from))
            )
        raise shown from error


def _size(series: Series) -> str:
    return f"{series.width} × {series.height}" + f" × {series.planes}" * (series.planes > 1)


def display_range(plane: np.ndarray) -> tuple[float, float]:
    """Black and white levels that a few hot pixels do not set."""
    stride = max(1, max(plane.shape) // 512)
    sample = np.nan_to_num(plane[::stride, ::stride], posinf=0, neginf=0)
    low, high = np.percentile(sample, [1, 99.9]).tolist()
    return low, high if high > low else max(low + 1, float(sample.max()))


def _stretched(pixels: np.ndarray) -> np.ndarray:
    return np.interp(np.nan_to_num(pixels), display_range(pixels), (0, 255)).astype(np.uint8)
