"""One scale of brightness for all images, because brightness is the signal.

A 16-bit file seldom says how many bits are in use. The depth of all such files is settled when
the study is first measured, and then stays, so that no later image can rescale the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from napari_pnn.pnn.crops import full_scale, usual_peak
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.outcome import some_of

_FACT = "full scales"
_STRIP_PIXELS = 2**24


def full_scales(study: Study, images: Sequence[Image], progress: Progress = silent) -> list[float]:
    """The grey value that maps to 255 in each image."""
    bits, settled = study.settings.bits, study.fact(_FACT) or {}
    if due := {image.dtype for image in images if not stated_scale(image, bits)} - set(settled):
        alike = [image for image in study.images() if image.dtype in due]
        peaks = _peaks(study, [image for image in alike if not stated_scale(image)], progress)
        if found := shared_scales(alike, {number: usual for number, (usual, _) in peaks.items()}):
            settled |= found
            study.record_fact(_FACT, settled, "Set the bit depth")
    # Where no file could be read, measuring will fail with the cause.
    return [stated_scale(image, bits) or settled.get(image.dtype, 1.0) for image in images]


def stated_scale(image: Image, bits: int | None = None) -> float | None:
    """By the `bits` that the user gave, or else by the file, if it tells."""
    container = 8 * np.dtype(image.dtype).itemsize
    if bits:
        return 2.0 ** min(bits, container) - 1
    return 2.0**image.bits - 1 if image.bits <= 8 or image.bits < container else None


def shared_scales(images: Sequence[Image], peaks: Mapping[int, float]) -> dict[str, float]:
    """By pixel type, from the usual peaks, by id, of the images that state no depth."""
    scales = {}
    for dtype in {image.dtype for image in images if image.id in peaks}:
        votes = (peaks.get(i.id, stated_scale(i)) for i in images if i.dtype == dtype)
        scales[dtype] = full_scale([v for v in votes if v is not None], np.dtype(dtype).kind == "f")
    return scales


def depth_warnings(study: Study, progress: Progress = silent) -> list[str]:
    """Name the files that do not fit the study's bit depth."""
    images = [image for image in study.images() if study.settings.bits or not stated_scale(image)]
    scales, peaks = full_scales(study, images, progress), _peaks(study, images, progress)
    deeper: list[str] = []
    speckled: list[str] = []
    for image, scale in zip(images, scales, strict=True):
        usual, highest = peaks.get(image.id, (0, 0))
        if highest > scale:
            names = deeper if usual > scale else speckled
            names.append(f"{image.name} reaches {highest:g} of {scale:g}")
    texts = {
        "Some images exceed the study's bit depth, so their nets count as saturated: {}. If the "
        "depth is wrong, set Bit depth in the settings for the whole study.": deeper,
        "A few pixels exceed the study's bit depth, and count as saturated: {}.": speckled,
    }
    return [text.format(some_of(names, 3)) for text, names in texts.items() if names]


def peaks_of(file: Path, image: Image) -> tuple[float, float]:
    stack = read_pixels(file, image)
    rows = max(_STRIP_PIXELS // image.width, 1)
    strips = product(range(image.planes), range(0, image.height, rows))
    return usual_peak(np.asarray(stack[z, top : top + rows]) for z, top in strips)


def _peaks(study: Study, images: Sequence[Image], progress: Progress) -> dict[int, list[float]]:
    """Without the images that cannot be read, which are reported when their nets are measured."""
    results = run_batch(study, _READING, list(map(Task, images)), [], progress)
    return {images[place].id: arrays["peaks"].tolist() for place, arrays in results}


def _read(file: Path, image: Image, _: Sequence[Any]) -> Iterator[Arrays]:
    yield {"peaks": np.array(peaks_of(file, image))}


_READING = Method("Reading the bit depth", 1, _read)
