"""The calibration that Leica, Prairie View, ThorImage and Micro-Manager keep beside their TIFFs."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from napari_pnn.formats.images.source import Source
from napari_pnn.formats.images.units import microns

LEICA_FOLDER = "MetaData"
_THORIMAGE_FILE = "Experiment.xml"
_LEICA_AXES = {"1": "X", "2": "Y", "3": "Z"}
_SUMMARY_BYTES = 2**20


class _Sidecar(NamedTuple):
    width: int
    x_um: float | None
    y_um: float | None
    z_um: float | None
    is_time_series: bool = False  # the files' last number counts frames, not planes


def leica_axes(image: Element) -> dict[str, tuple[int, float | None]]:
    """The number of samples along X, Y and Z, and their spacing in µm."""
    axes = {}
    description = image.find(".//ImageDescription")
    for axis in () if description is None else description.iter("DimensionDescription"):
        count = int(axis.get("NumberOfElements", 0))
        if count > 1 and (name := _LEICA_AXES.get(axis.get("DimID", ""))):
            # The length runs from the first sample to the last.
            step = float(axis.get("Length", 0)) / (count - 1)
            axes[name] = count, microns(step, axis.get("Unit", ""))
    return axes


def with_sidecar(source: Source, file: Path, name: str) -> Source:
    """Only where the sidecar describes these very pixels: they may have been scaled since."""
    sidecar = None
    with suppress(OSError, ElementTree.ParseError, ValueError, LookupError):
        if "_Cycle" in file.name:
            sidecar = _prairie(ElementTree.parse(file.with_name(f"{name}.xml")).getroot())
        elif file.name.startswith("Chan"):
            sidecar = _thorimage(ElementTree.parse(file.with_name(_THORIMAGE_FILE)).getroot())
        elif file.name.startswith("img_"):
            sidecar = _micromanager(file.with_name("metadata.txt"))
        elif not source.x_um:
            sidecar = _leica(file.parent / LEICA_FOLDER / f"{name}.xml", source)
    if sidecar is None or sidecar.width != source.width:
        return source
    if sidecar.x_um:
        source = replace(source, x_um=sidecar.x_um, y_um=sidecar.y_um)
    source = replace(source, z_um=sidecar.z_um or source.z_um)
    return _as_time_series(source) if sidecar.is_time_series and source.planes > 1 else source


def is_preview(path: Path) -> bool:
    """The small pictures and projections that two-photon programs save with each stack."""
    if path.name in ("References", "MIP"):
        return any(path.parent.glob("*_Cycle*.tif"))
    is_thor = path.name == "jpeg" or re.fullmatch(r"Chan[A-D]_Preview\.tif", path.name)
    return bool(is_thor) and path.with_name(_THORIMAGE_FILE).is_file()


def _leica(file: Path, source: Source) -> _Sidecar | None:
    axes = leica_axes(ElementTree.parse(file).getroot())
    (width, x_um), (height, y_um), (planes, z_um) = (axes.get(axis, (1, None)) for axis in "XYZ")
    if height != source.height:
        return None
    return _Sidecar(width, x_um, y_um, z_um if planes == source.planes else None)


def _prairie(scan: Element) -> _Sidecar:
    def values(key: str, axis: str = "") -> list[str]:
        """Written as `PVStateValue` since version 5.2, and as `Key` before."""
        new = f".//PVStateValue[@key='{key}']" + f"/IndexedValue[@index='{axis}']" * bool(axis)
        old = f".//Key[@key='{key}{'_' * bool(axis)}{axis}']"
        return [one.get("value", "") for one in scan.findall(new) or scan.findall(old)[:2]]

    x_um, y_um, z_um = (
        microns(next(iter(values("micronsPerPixel", f"{axis}Axis")), None), "um") for axis in "XYZ"
    )
    # Each lists all the devices that move the focus.
    heights = [sum(map(float, one.split(","))) for one in values("positionCurrent", "ZAxis")]
    if z_um is None and len(heights) > 1:
        z_um = microns(round(heights[1] - heights[0], 6), "um")
    is_timed = scan.findall("Sequence")[0].get("type") == "TSeries Timed Element"
    return _Sidecar(int(values("pixelsPerLine")[0]), x_um, y_um, z_um, is_timed)


def _thorimage(experiment: Element) -> _Sidecar:
    scan, stage = (experiment.findall(tag)[0].attrib for tag in ("LSM", "ZStage"))

    def pixel_um(side: str, axis: str) -> float | None:
        """`pixelSizeUM` comes last, as some releases put another quantity there."""
        from_field = float(scan.get(f"{side}UM", 0)) / max(1, int(scan[f"pixel{axis}"]))
        stated = scan.get(f"pixel{side.title()}UM") or from_field or scan.get("pixelSizeUM")
        return microns(stated, "um")

    z_um = microns(stage.get("stepSizeUM"), "um")
    return _Sidecar(int(scan["pixelX"]), pixel_um("width", "X"), pixel_um("height", "Y"), z_um)


def _micromanager(file: Path) -> _Sidecar:
    """Its JSON lists every plane, and is left open if the acquisition was stopped."""
    with file.open(errors="replace") as text:
        start = text.read(_SUMMARY_BYTES)

    def first(key: str) -> str:
        return next(iter(re.findall(rf'"{key}": *"?(-?[\d.]+)', start)), "0")

    pixel_um = microns(first("PixelSize_?[uU]m"), "um")
    return _Sidecar(int(first("Width")), pixel_um, pixel_um, microns(first("z-step_um"), "um"))


def _as_time_series(source: Source) -> Source:
    return replace(
        source,
        times=source.times * source.planes,
        planes=1,
        plane=lambda time, _, channel: source.plane(*divmod(time, source.planes), channel),
        levels=(),
    )
