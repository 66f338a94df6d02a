"""One scale of brightness for all images, because brightness is the signal."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.pnn.crops import full_scale
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Cache, digest
from napari_pnn.study.census import NetCensus
from napari_pnn.study.records import Image
from napari_pnn.study.store import STUDY_FILE, Study
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.parallel import on_all_cores


def full_scales(
    images: Sequence[Image], brightest: Callable[[list[Image]], list[float]], bits: int | None
) -> list[float]:
    """The grey value that maps to 255 in each image.

    A 16-bit file seldom says how many bits are in use. All such files then share the depth that
    holds the `brightest` pixel among them.
    """
    if bits:
        return [2.0 ** min(bits, _container_bits(image)) - 1 for image in images]
    shared = {}
    for dtype in {image.dtype for image in images if _declared(image) is None}:
        alike = [image for image in images if image.dtype == dtype]
        peaks = brightest([image for image in alike if _declared(image) is None])
        peak = max(*peaks, *(_declared(image) or 0 for image in alike))
        shared[dtype] = full_scale(peak, np.dtype(dtype).kind == "f")
    return [_declared(image) or shared[image.dtype] for image in images]


def study_full_scales(
    study: Study, images: Sequence[Image], progress: Progress = silent
) -> list[float]:
    """`full_scales` for some of a study's images, on the scale that all of them share."""

    def brightest(among: list[Image]) -> list[float]:
        return [_brightest_in_study(study, among[0].dtype, progress)]

    return full_scales(images, brightest, study.settings.bits)


def brightest_pixel(stack: np.ndarray) -> float:
    planes = (np.asarray(stack[z]) for z in range(len(stack)))
    return max(float(plane.max(where=np.isfinite(plane), initial=0)) for plane in planes)


def _brightest_in_study(study: Study, dtype: str, progress: Progress) -> float:
    """Remembered for as long as the study has the same images. Unreadable ones are tried again."""
    cache, saved = Cache(study.cache_folder), (study.folder / STUDY_FILE).stat().st_mtime_ns
    key = digest("brightest of all", dtype, _images_of(study.folder, study.history.revision, saved))
    if known := cache.get([key]).get(key):
        peak, due = known["peak"].item(), [study.image(n) for n in known["unread"].tolist()]
    else:
        alike = [image for image in study.images() if image.dtype == dtype]
        peak = max((_declared(image) or 0.0 for image in alike), default=0.0)
        due = [image for image in alike if _declared(image) is None]
    if due:
        peaks = _brightest_by_image(study, due, progress)
        peak = max([peak, *peaks.values()])
        unread = [image.id for image in due if image.id not in peaks]
        cache.put({key: {"peak": np.array([peak]), "unread": np.array(unread, int)}})
    return peak


@lru_cache(maxsize=1)
def _images_of(folder: Path, revision: int, saved: int) -> str:
    """A digest of a study's images. It is taken once after an edit, not at every step."""
    with Study(folder) as study:
        return digest(study.records(NetCensus)[0].images)


def _brightest_by_image(study: Study, images: list[Image], progress: Progress) -> dict[int, float]:
    """Without the images that cannot be read, which are reported when their nets are measured."""
    cache = Cache(study.cache_folder)
    keys = {image.id: digest("brightest", *image.pixel_identity) for image in images}
    known = cache.get(list(keys.values()))
    due = {keys[image.id]: image for image in images if keys[image.id] not in known}
    jobs = [(study.file_of(image), image) for image in due.values()]
    with cache.writer() as keep:
        peaks = on_all_cores(_read_brightest, jobs, progress, "Reading brightness")
        for key, peak in zip(due, peaks, strict=True):
            if peak is not None:
                keep(fresh := {key: {"value": np.array([peak])}})
                known |= fresh
    return {number: known[key]["value"].item() for number, key in keys.items() if key in known}


def _read_brightest(job: tuple[Path, Image]) -> float | None:
    try:
        return brightest_pixel(read_pixels(*job))
    except InputError:
        return None


def _container_bits(image: Image) -> int:
    return 8 * np.dtype(image.dtype).itemsize


def _declared(image: Image) -> float | None:
    known = image.bits <= 8 or image.bits < _container_bits(image)
    return 2.0**image.bits - 1 if known else None
