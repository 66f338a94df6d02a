"""Calibration and names as ImageJ, OME, Zeiss, MetaMorph and Aperio write them into a TIFF."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import tifffile

from napari_pnn.formats.images.source import Channel, acquisition, percent_passed
from napari_pnn.formats.images.units import microns

# Fiji turns a dpi tag into a calibration in inches or cm. Even 4,800 dpi is coarser than this.
_PAPER_UNITS = ("inch", "cm")
_FINEST_PAPER_UM = 5.0
_RESOLUTION_UNITS: dict[int, str] = {
    tifffile.RESUNIT.INCH: "inch",
    tifffile.RESUNIT.CENTIMETER: "cm",
}
_TIFFFILE_IMAGEJ_VERSION = "1.11a"


@dataclass(frozen=True)
class Metadata:
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None
    bits: int | None = None
    channels: tuple[Channel, ...] = ()
    is_shifted: bool = False  # signed values that are stored 32,768 too high


def ome_metadata(pixels: Element) -> Metadata:
    return Metadata(
        x_um=_ome_size(pixels, "X"),
        y_um=_ome_size(pixels, "Y"),
        z_um=_ome_size(pixels, "Z"),
        bits=int(pixels.get("SignificantBits", 0)) or None,
        channels=tuple(map(_ome_channel, pixels.iterfind("{*}Channel"))),
    )


def ome_plane_count(xml: str) -> int:
    """What the text claims for all its images together, even if it is no valid XML."""
    return sum(
        math.prod(map(int, re.findall(r"""\sSize[ZCT]\s*=\s*["']\s*(\d+)""", pixels)))
        for pixels in re.findall(r"<(?:\w+:)?Pixels\s[^<>]*", xml)
    )


def resolution_metadata(page: tifffile.TiffPage, unit: str = "", y_unit: str = "") -> Metadata:
    """From the standard tags, unless they are about paper."""
    unit = unit or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    x_um = microns(_pixel_size(page, "XResolution"), unit)
    if x_um is None or (unit in _PAPER_UNITS and x_um > _FINEST_PAPER_UM):
        return Metadata()
    return Metadata(x_um, microns(_pixel_size(page, "YResolution"), y_unit or unit))


def imagej_metadata(fields: Mapping[str, Any], page: tifffile.TiffPage) -> Metadata:
    unit = str(fields.get("unit", "pixel"))
    if unit == "um" and page.resolutionunit == tifffile.RESUNIT.CENTIMETER:
        # Micro-Manager writes this, and ImageJ then believes the tag.
        x_um, y_um = (microns(_pixel_size(page, f"{axis}Resolution"), "cm") for axis in "XY")
        sizes = Metadata(x_um, y_um)
    else:
        sizes = resolution_metadata(page, unit, str(fields.get("yunit", "")))
    z_unit = str(fields.get("zunit", unit))
    # ImageJ itself leaves out a spacing of exactly 1; other writers leave out an unknown one.
    by_imagej = fields.get("ImageJ") != _TIFFFILE_IMAGEJ_VERSION
    is_one = by_imagej and fields.get("slices", 1) > 1 and microns(1, z_unit) == 1
    function = tuple(fields.get(name) for name in ("cf", "c0", "c1"))
    return replace(
        sizes,
        z_um=sizes.x_um and microns(fields.get("spacing", 1 if is_one else None), z_unit),
        channels=_imagej_channels(fields),
        is_shifted=function == (0, -32768, 1) and page.dtype == "uint16",
    )


def other_metadata(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> Metadata:
    """MetaMorph's two kinds, Aperio's, or else only the standard tags."""
    if tiff.is_metaseries:
        return _metaseries_metadata(tiff)
    if stk := tiff.stk_metadata:
        unit = stk.get("CalibrationUnits", "") if stk.get("SpatialCalibration") else ""
        x_um, y_um = (microns(stk.get(f"{axis}Calibration"), unit) for axis in "XY")
        # The first plane's distance may be from anywhere.
        return Metadata(x_um, y_um, microns([0, *stk.get("ZDistance", ())][-1], "um"))
    if page.is_svs and (stated := re.search(r"\|MPP = ([\d.]+)", page.description)):
        return Metadata(microns(stated[1], "um"), microns(stated[1], "um"))
    return resolution_metadata(page)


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


def _metaseries_metadata(tiff: tifffile.TiffFile) -> Metadata:
    first = (tiff.metaseries_metadata or {}).get("PlaneInfo", {})
    unit = first.get("spatial-calibration-units", "") * first.get("spatial-calibration-state", 0)
    x_um, y_um = (microns(first.get(f"spatial-calibration-{axis}"), unit) for axis in "xy")
    heights = [
        float(stated[1])
        for page in tiff.pages[:2]
        if (stated := re.search(r'"z-position"[^<>]*value="([-\d.e]+)"', page.aspage().description))
    ]
    z_um = microns(heights[-1] - heights[0], "um") if heights else None
    return Metadata(x_um, y_um, z_um, channels=(Channel(str(first.get("_IllumSetting_", ""))),))


def _ome_channel(channel: Element) -> Channel:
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


def _ome_size(pixels: Element, axis: str) -> float | None:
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
