"""The calibration in Leica's XML, which LIF files hold and exports keep in a MetaData folder."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from napari_pnn.formats.images.source import Source
from napari_pnn.formats.images.units import microns

METADATA_FOLDER = "MetaData"
_AXES = {"1": "X", "2": "Y", "3": "Z"}


def leica_axes(image: ElementTree.Element) -> dict[str, tuple[int, float | None]]:
    """The number of samples along X, Y and Z, and their spacing in µm."""
    axes = {}
    description = image.find(".//ImageDescription")
    for axis in () if description is None else description.iter("DimensionDescription"):
        count = int(axis.get("NumberOfElements", 0))
        if count > 1 and (name := _AXES.get(axis.get("DimID", ""))):
            # The length runs from the first sample to the last.
            step = float(axis.get("Length", 0)) / (count - 1)
            axes[name] = count, microns(step, axis.get("Unit", ""))
    return axes


def with_exported_calibration(source: Source, folder: Path, name: str) -> Source:
    """Only where the XML describes these very pixels: they may have been scaled since."""
    if source.x_um:
        return source
    try:
        axes = leica_axes(ElementTree.parse(folder / METADATA_FOLDER / f"{name}.xml").getroot())
    except (OSError, ElementTree.ParseError, ValueError):
        return source
    (width, x_um), (height, y_um), (planes, z_um) = (axes.get(axis, (1, None)) for axis in "XYZ")
    if (height, width) != (source.height, source.width):
        return source
    return replace(source, x_um=x_um, y_um=y_um, z_um=z_um if planes == source.planes else None)
