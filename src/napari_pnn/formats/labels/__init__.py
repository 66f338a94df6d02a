"""Point labels from other programs' files, and back into them."""

from napari_pnn.formats.labels.label import Choices, Label, LabelFile
from napari_pnn.formats.labels.reading import (
    SUFFIXES,
    TABLE_SUFFIXES,
    find_label_files,
    read_label_file,
)

__all__ = [
    "SUFFIXES",
    "TABLE_SUFFIXES",
    "Choices",
    "Label",
    "LabelFile",
    "find_label_files",
    "read_label_file",
]
