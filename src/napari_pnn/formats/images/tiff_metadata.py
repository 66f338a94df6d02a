"""Calibration and names as ImageJ, OME and Zeiss LSM write them into a TIFF."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import tifffile

from napari_pnn.formats.images.source import Channel, acquisition, percent_passed
from napari_pnn.formats.images.units import microns

# Fiji turns a dpi tag into a calibration in inches or cm. Even 4,800 dpi is coarser than this.
_PAPER_UNITS = ("inch", "cm")
_FINEST_PAPER_UM = 5.0
_TIFFFILE_IMAGEJ_VERSION = "1.11a"


@dataclass(frozen=True)
class Metadata:
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None
    bits: int | None = None
    channels: tuple[Channel, ...] = ()


def ome_metadata(xml: str) -> list[Metadata]:
    """One item for each image whose pixels are in a TIFF, which is how tifffile counts series."""
    return [
        Metadata(
            x_um=_ome_size(pixels, "X"),
            y_um=_ome_size(pixels, "Y"),
            z_um=_ome_size(pixels, "Z"),
            bits=int(pixels.get("SignificantBits", 0)) or None,
            channels=tuple(map(_ome_channel, pixels.iterfind("{*}Channel"))),
        )
        for pixels in ElementTree.fromstring(xml).iterfind("{*}Image/{*}Pixels[{*}TiffData]")
    ]


def ome_plane_count(xml: str) -> int:
    """What the text claims for all its images together, even if it is no valid XML."""
    return sum(
        math.prod(map(int, re.findall(r"""\sSize[ZCT]\s*=\s*["']\s*(\d+)""", pixels)))
        for pixels in re.findall(r"<(?:\w+:)?Pixels\s[^<>]*", xml)
    )


def imagej_metadata(fields: Mapping[str, Any], page: tifffile.TiffPage) -> Metadata:
    unit = str(fields.get("unit", ""))
    x_um = microns(_pixel_size(page, "XResolution"), unit)
    if x_um is None or (unit in _PAPER_UNITS and x_um > _FINEST_PAPER_UM):
        return Metadata(channels=_imagej_channels(fields))
    z_unit = str(fields.get("zunit", unit))
    # ImageJ itself leaves out a spacing of exactly 1; other writers leave out an unknown one.
    by_imagej = fields.get("ImageJ") != _TIFFFILE_IMAGEJ_VERSION
    unstated_spacing = 1 if by_imagej and microns(1, z_unit) == 1 else None
    return Metadata(
        x_um=x_um,
        y_um=microns(_pixel_size(page, "YResolution"), str(fields.get("yunit", unit))),
        z_um=microns(fields.get("spacing", unstated_spacing), z_unit),
        channels=_imagej_channels(fields),
    )


def lsm_metadata(fields: Mapping[str, Any]) -> Metadata:
    tracks = [t for t in fields.get("ScanInformation", {}).get("Tracks", ()) if t.get("Acquire")]
    channels = tuple(
        Channel(
            detector.get("DyeName") or detector.get("ChannelName", ""),
            acquisition(
                laser=sum(line.get("Power", 0) for line in track.get("IlluminationChannels", ())),
                gain=detector.get("DetectorGainFirst"),
                offset=detector.get("AmplifierOffsFirst"),
            ),
        )
        for track in tracks
        for detector in track.get("DetectionChannels", ())
        if detector.get("Acquire")
    )
    if len(channels) != fields["DimensionChannels"]:  # a spectral scan, or channels made later
        channels = tuple(map(Channel, fields.get("ChannelColors", {}).get("ColorNames", ())))
    depths = [c.get("BitsPerSample", 0) for track in tracks for c in track.get("DataChannels", ())]
    x_um, y_um, z_um = (microns(fields[f"VoxelSize{axis}"], "m") for axis in "XYZ")
    return Metadata(x_um, y_um, z_um, max(depths, default=None), channels)


def _ome_channel(channel: ElementTree.Element) -> Channel:
    settings = {part.tag.rpartition("}")[2]: part.attrib for part in channel}
    detector = settings.get("DetectorSettings", {})
    return Channel(
        channel.get("Name", ""),
        acquisition(
            laser=percent_passed(settings.get("LightSourceSettings", {}).get("Attenuation")),
            gain=detector.get("Voltage") or detector.get("Gain"),
            offset=detector.get("Offset"),
        ),
    )


def _ome_size(pixels: ElementTree.Element, axis: str) -> float | None:
    return microns(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))


def _pixel_size(page: tifffile.TiffPage, tag: str) -> float | None:
    pixels, units = page.tags.valueof(tag, (0, 0))
    return units / pixels if pixels else None


def _imagej_channels(fields: Mapping[str, Any]) -> tuple[Channel, ...]:
    """ImageJ labels planes, not channels. Labels that repeat in every slice name the channels."""
    labels = fields.get("Labels")
    count = fields.get("channels", 1)
    if not isinstance(labels, list) or count == 1:
        return ()
    names = [label.partition("\n")[0] for label in labels]
    repeats = names == names[:count] * (len(names) // count)
    is_position = names[0].startswith("c:1/")  # As Bio-Formats labels planes.
    return tuple(map(Channel, names[:count])) if repeats and not is_position else ()
