"""QuPath's GeoJSON, in pixels from the image's corner, with planes from 0."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from napari_pnn.errors import InputError
from napari_pnn.formats.labels.label import Label, LabelFile, as_tag, centre_of

SUFFIXES = (".geojson", ".json")
_DECIMALS = 4


@dataclass(frozen=True)
class _Feature:
    geometry: shapely.Geometry
    plane: dict[str, int]
    name: str
    classification: str
    is_detection: bool

    def outlines(self) -> list[np.ndarray]:
        parts = shapely.get_parts(self.geometry)
        return [_outline(p) for p in parts if isinstance(p, shapely.Polygon) and not p.is_empty]


def is_geojson(path: Path, text: str) -> bool:
    starts_as_json = text.lstrip().startswith(("{", "[")) and '"geometry"' in text
    return starts_as_json or path.suffix.lower() in SUFFIXES


def read_labels(path: Path, text: str) -> LabelFile:
    """Points, the centres of detections, and annotated areas with their outlines."""
    file, features = LabelFile(path, [], can_hold_regions=True), _features(path, text)
    # QuPath leaves the first plane unsaid, so only other planes show that it saw a stack.
    is_stack = any("z" in feature.plane for feature in features)
    for row, feature in enumerate(features, start=1):
        is_outlined = feature.is_detection and feature.geometry.area > 0
        geometry = feature.geometry.centroid if is_outlined else feature.geometry
        if isinstance(geometry, shapely.Point | shapely.MultiPoint):
            places = (shapely.get_coordinates(geometry) - 0.5).round(_DECIMALS).tolist()
            labels = [Label(row, None, None, y, x) for x, y in places]
        else:
            labels = [centre_of(row, outline) for outline in feature.outlines()]
        if not labels:
            file.notes.append("Lines were left out.")
        for label in labels:
            label.z = feature.plane.get("z", 0) if is_stack else None
            label.time, label.tag = feature.plane.get("t"), as_tag(feature.classification)
            label.extras = {"name": feature.name} if feature.name else {}
        file.labels.extend(labels)
    return file


def read_areas(path: Path, text: str) -> list[tuple[str, np.ndarray]]:
    """The name and outline of each part of each annotated area."""
    return [
        (feature.name or feature.classification, outline)
        for feature in _features(path, text)
        if not feature.is_detection
        for outline in feature.outlines()
    ]


def geojson_text(
    points: Iterable[tuple[tuple[float, float, float], str]],
    regions: Iterable[tuple[str, np.ndarray]],
    *,
    is_stack: bool,
    time: int = 0,
) -> str:
    """From positions with their classes, an annotation for each plane and class, then the areas."""
    groups = defaultdict(list)
    for (z, y, x), name in points:
        groups[round(z), name].append((y, x))
    features = []
    for (z, name), places in sorted(groups.items()):
        geometry = mapping(shapely.MultiPoint(_from_corner(np.array(places))))
        if is_stack or time:
            geometry["plane"] = {"c": -1, "z": z, "t": time}
        features.append(_annotation(geometry, {"classification": {"name": name}} if name else {}))
    for name, outline in regions:
        # QuPath refuses an outline that crosses or touches itself.
        parts = shapely.get_parts(shapely.make_valid(shapely.Polygon(_from_corner(outline))))
        area = shapely.union_all([part for part in parts if part.area])
        if area.area:
            features.append(_annotation(mapping(area), {"name": name} if name else {}))
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"


def _annotation(geometry: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    properties = {"objectType": "annotation", **properties}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _from_corner(yx: np.ndarray) -> np.ndarray:
    return (yx[:, ::-1] + 0.5).round(_DECIMALS)


def _features(path: Path, text: str) -> list[_Feature]:
    """QuPath writes a collection, a list of features, or a single one."""
    try:
        content = json.loads(text)
        listed = content.get("features", [content]) if isinstance(content, dict) else content
        return list(_flattened(listed))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path}: is cut short, damaged or not GeoJSON") from error


def _flattened(features: list[dict[str, Any]]) -> Iterator[_Feature]:
    for feature in features:
        properties = feature.get("properties") or {}
        # Before 0.4 the kind was `object_type`, and before 0.3 the feature's id.
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        if kind != "root":
            geometry = shape(feature["geometry"])
            if not np.isfinite(shapely.get_coordinates(geometry)).all():
                raise ValueError("a coordinate is not a number")
            yield _Feature(
                geometry,
                {axis: int(at) for axis, at in feature["geometry"].get("plane", {}).items()},
                str(properties.get("name") or ""),
                _class_name(properties.get("classification")),
                kind in ("detection", "cell", "PathDetectionObject", "PathCellObject"),
            )
        yield from _flattened(properties.get("childObjects", []))


def _class_name(classification: dict[str, Any] | list[str] | str | None) -> str:
    if isinstance(classification, dict):
        classification = classification.get("name") or classification.get("names")
    return ": ".join(classification) if isinstance(classification, list) else classification or ""


def _outline(polygon: shapely.Polygon) -> np.ndarray:
    """As y, x in pixel centres. A slit without width leads to each hole and back."""
    shell = shapely.get_coordinates(polygon.exterior)
    holes = [np.vstack([shapely.get_coordinates(hole), shell[:1]]) for hole in polygon.interiors]
    return np.vstack([shell, *holes])[:-1, ::-1] - 0.5
