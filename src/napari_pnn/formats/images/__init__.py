"""Finding, describing and reading images."""

from napari_pnn.formats.images.files import (
    files_of,
    find_images,
    fingerprint,
    image_name,
    image_path,
    stamp,
)
from napari_pnn.formats.images.plane_files import sets_at, without_tags
from napari_pnn.formats.images.readers import SUFFIXES, format_of, is_zarr
from napari_pnn.formats.images.reading import (
    PYRAMID_ABOVE_PX,
    list_series,
    read_pyramid,
    read_stack,
    read_thumbnails,
)
from napari_pnn.formats.images.series import (
    PLANES,
    Series,
    choose_channel,
    choose_series,
    choose_time,
)
from napari_pnn.formats.images.tiff import write_tiff

__all__ = [
    "PLANES",
    "PYRAMID_ABOVE_PX",
    "SUFFIXES",
    "Series",
    "choose_channel",
    "choose_series",
    "choose_time",
    "files_of",
    "find_images",
    "fingerprint",
    "format_of",
    "image_name",
    "image_path",
    "is_zarr",
    "list_series",
    "read_pyramid",
    "read_stack",
    "read_thumbnails",
    "sets_at",
    "stamp",
    "without_tags",
    "write_tiff",
]
