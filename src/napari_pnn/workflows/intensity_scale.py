"""One scale of brightness for all images, because brightness is the signal."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_pnn.pnn.crops import full_scale
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import Cache, digest
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.images import read_pixels
from napari_pnn.workflows.parallel import on_all_cores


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


def study_full_scales(study: Study, progress: Progress = silent) -> dict[int, float]:
    """`full_scales` by image id, from all of the study's images."""
    cache, images = Cache(study.cache_folder), study.images()

    def brightest(among: list[Image]) -> list[float]:
        keys = {digest("brightest", *image.pixel_identity): image for image in among}
        known = cache.get(list(keys))
        due = [
            (key, study.file_of(image), image) for key, image in keys.items() if key not in known
        ]
        peaks = on_all_cores(
            lambda job: brightest_pixel(read_pixels(*job[1:])), due, progress, "Reading brightness"
        )
        fresh = {job[0]: {"value": np.array([peak])} for peak, job in zip(peaks, due, strict=True)}
        cache.put(fresh)
        return [float(entry["value"][0]) for entry in (known | fresh).values()]

    scales = full_scales(images, brightest, study.settings.bits)
    return {image.id: scale for image, scale in zip(images, scales, strict=True)}


def brightest_pixel(stack: np.ndarray) -> float:
    planes = (np.asarray(stack[z]) for z in range(len(stack)))
    return max(float(plane.max(where=np.isfinite(plane), initial=0)) for plane in planes)


def _container_bits(image: Image) -> int:
    return 8 * np.dtype(image.dtype).itemsize


def _declared(image: Image) -> float | None:
    known = image.bits <= 8 or image.bits < _container_bits(image)
    return 2.0**image.bits - 1 if known else None
