"""Finding, describing and reading images."""

from napari_pnn.formats.images.files import find_images, fingerprint, image_name, image_path
from napari_pnn.formats.images.plane_names import sets_at, without_tags
from napari_pnn.formats.images.readers import SUFFIXES, format_of
from napari_pnn.formats.images.reading import list_series, read_lazily, read_stack, read_thumbnails
from napari_pnn.formats.images.series import Series, choose_channel, choose_series, choose_time
from napari_pnn.formats.images.tiff import write_tiff

__all__ = [
    "SUFFIXES",
    "Series",
    "choose_channel",
    "choose_series",
    "choose_time",
    "find_images",
    "fingerprint",
    "format_of",
    "image_name",
    "image_path",
    "list_series",
    "read_lazily",
    "read_stack",
    "read_thumbnails",
    "sets_at",
    "without_tags",
    "write_tiff",
]
