"""Finding, describing and reading images."""

from napari_pnn.formats.images.files import find_images, fingerprint
from napari_pnn.formats.images.reading import SUFFIXES, list_series, read_stack
from napari_pnn.formats.images.series import Series, choose_channel, choose_series
from napari_pnn.formats.images.tiff import write_tiff

__all__ = [
    "SUFFIXES",
    "Series",
    "choose_channel",
    "choose_series",
    "find_images",
    "fingerprint",
    "list_series",
    "read_stack",
    "write_tiff",
]
