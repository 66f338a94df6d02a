"""Whether dendrites are bright on dark, or dark on light as in a Golgi stain.

`images.read_pixels` inverts the second kind, so that all else sees bright dendrites.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study, require_spines
from napari_pnn.workflows.cohort.images import read_as_recorded
from napari_pnn.workflows.common.outcome import counted


def with_contrast(file: Path, image: Image, dark_on_light: bool | None) -> Image:
    """The image with the user's choice or, if there is none, with what its pixels show."""
    from napari_pnn.spines.contrast import is_dark_on_light

    if dark_on_light is None:
        dark_on_light = is_dark_on_light(read_as_recorded(file, image), image.pixel_um)
    return replace(image, dark_on_light=dark_on_light)


def set_contrast(study: Study, dark_on_light: bool) -> None:
    """For all the study's images, and those that join it. What was detected becomes outdated."""
    require_spines(study)
    words = "dark on light" if dark_on_light else "bright on dark"
    with study.history.edit(f"Read the images as {words}", ActionKind.RULE) as edit:
        edit.set(dark_on_light=dark_on_light)
        for image in study.images():
            edit.update(image, dark_on_light=dark_on_light)


def contrast_remark(images: Sequence[Image]) -> str:
    count = sum(image.dark_on_light for image in images)
    return f" Read {counted(count, 'image')} as dark on light." if count else ""
