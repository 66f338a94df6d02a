"""Calibration and names as ImageJ and OME write them into a TIFF."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import tifffile

_MICRONS_PER_UNIT = {
    unit.casefold(): microns
    for microns, units in {
        1e-6: ("pm",),
        1e-4: ("Å", "angstrom"),
        1e-3: ("nm", "nanometer", "nanometre"),
        1.0: ("µm", "um", "micron", "micrometer", "micrometre"),
        1e3: ("mm", "millimeter", "millimetre"),
        1e4: ("cm", "centimeter", "centimetre"),
        1e6: ("m", "meter", "metre"),
        25400.0: ("inch", "inche", "in"),
    }.items()
    for unit in units
}
# Fiji turns a dpi tag into a calibration in inches or cm. Even 4,800 dpi is coarser than this.
_PAPER_UNITS = ("inch", "cm")
_FINEST_PAPER_UM = 5.0
# Microscopes write steps such as 1e-13 where there is none.
_SMALLEST_UM = 1e-5
_TIFFFILE_IMAGEJ_VERSION = "1.11a"


@dataclass(frozen=True)
class Metadata:
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None
    bits: int | None = None
    channel_names: tuple[str, ...] = ()


def ome_metadata(xml: str) -> list[Metadata]:
    """One item for each image whose pixels are in a TIFF, which is how tifffile counts series."""
    return [
        Metadata(
            x_um=_ome_size(pixels, "X"),
            y_um=_ome_size(pixels, "Y"),
            z_um=_ome_size(pixels, "Z"),
            bits=int(pixels.get("SignificantBits", 0)) or None,
            channel_names=tuple(c.get("Name", "") for c in pixels.iterfind("{*}Channel")),
        )
        for pixels in ElementTree.fromstring(xml).iterfind("{*}Image/{*}Pixels[{*}TiffData]")
    ]


def imagej_metadata(fields: Mapping[str, Any], page: tifffile.TiffPage) -> Metadata:
    unit = str(fields.get("unit", ""))
    x_um = _microns(_pixel_size(page, "XResolution"), unit)
    if x_um is None or (unit in _PAPER_UNITS and x_um > _FINEST_PAPER_UM):
        return Metadata(channel_names=_imagej_channel_names(fields))
    z_unit = str(fields.get("zunit", unit))
    # ImageJ itself leaves out a spacing of exactly 1; other writers leave out an unknown one.
    by_imagej = fields.get("ImageJ") != _TIFFFILE_IMAGEJ_VERSION
    unstated_spacing = 1 if by_imagej and _microns(1, z_unit) == 1 else None
    return Metadata(
        x_um=x_um,
        y_um=_microns(_pixel_size(page, "YResolution"), str(fields.get("yunit", unit))),
        z_um=_microns(fields.get("spacing", unstated_spacing), z_unit),
        channel_names=_imagej_channel_names(fields),
    )


def _ome_size(pixels: ElementTree.Element, axis: str) -> float | None:
    return _microns(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))


def _pixel_size(page: tifffile.TiffPage, tag: str) -> float | None:
    pixels, units = page.tags.valueof(tag, (0, 0))
    return units / pixels if pixels else None


def _microns(length: float | str | None, unit: str) -> float | None:
    """A length in µm, or None if it or its unit means nothing, as "pixel" does."""
    unescaped = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), unit)
    try:
        factor = _MICRONS_PER_UNIT[unescaped.strip().casefold().removesuffix("s")]
        microns = abs(float(length or 0)) * factor
    except (KeyError, ValueError):
        return None
    return microns if _SMALLEST_UM < microns < math.inf else None


def _imagej_channel_names(fields: Mapping[str, Any]) -> tuple[str, ...]:
    """ImageJ labels planes, not channels. Labels that repeat in every slice name the channels."""
    labels = fields.get("Labels")
    count = fields.get("channels", 1)
    if not isinstance(labels, list) or count == 1:
        return ()
    names = [label.partition("\n")[0] for label in labels]
    repeats = names == names[:count] * (len(names) // count)
    is_position = names[0].startswith("c:1/")  # As Bio-Formats labels planes.
    return tuple(names[:count]) if repeats and not is_position else ()
