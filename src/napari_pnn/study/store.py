"""A study: a folder with one SQLite file, its models, and a cache that can be deleted."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from natsort import natsorted

from napari_pnn.detector.rescoring import rescore, unpack
from napari_pnn.errors import InputError
from napari_pnn.study.cache import digest
from napari_pnn.study.database import Database, quoted
from napari_pnn.study.history import ActionKind, History, R
from napari_pnn.study.ratings import Rounds
from napari_pnn.study.records import (
    OVER_SHAFT,
    Detection,
    Image,
    ImportedLabel,
    Kind,
    Point,
    Position,
    Record,
    Role,
    Shape,
)
from napari_pnn.study.settings import Rule, Settings

STUDY_FILE = "study.sqlite"
_ANY_COPY = "study*.sqlite"
_DETECTION_METHOD = 1
"""Raise it when a model's detections change, so that the stored ones count as outdated."""
_NOT_REMOVED = "image_id NOT IN (SELECT id FROM images WHERE removed)"
Section = TypeVar("Section")


@dataclass(frozen=True)
class Tally:
    """How far the review of one image has come."""

    accepted: int = 0
    rejected: int = 0
    undecided: int = 0


def is_study(path: Path) -> bool:
    """A study's folder, its file, or a sync service's copy of that file."""
    return (path / STUDY_FILE).is_file() or (path.match(_ANY_COPY) and path.is_file())


class Study:
    """Reads come from here and always from the file; changes go through `history.edit`."""

    def __init__(self, path: str | Path) -> None:
        folder = Path(path).resolve()
        if not is_study(folder):
            raise InputError(f"{path}: not a study (a study is a folder that holds {STUDY_FILE})")
        self.file = folder if folder.is_file() else folder / STUDY_FILE
        self.folder = self.file.parent
        self._database = Database(self.file)
        self.history = History(self._database)
        self.rounds = Rounds(self._database, self.history)
        self.kind = Kind(self.fact("kind"))
        self._images: dict[tuple[Any, ...], Image] = {}
        self._image_folders: tuple[list[str], list[Path]] = [], []  # as stored, and resolved

    @classmethod
    def create(cls, folder: Path, kind: Kind, image_folder: Path) -> Self:
        """An empty study. An existing one is never overwritten."""
        refuse_existing(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot make this folder ({error.strerror})") from error
        facts = {"kind": kind, "image_folder": _ways_to(image_folder.resolve(), folder.resolve())}
        # Defaults are written down, so that a release with other ones changes no study.
        Database.create(folder / STUDY_FILE, {"facts": facts, "settings": asdict(Settings())})
        return cls(folder)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        """Handed to a worker process, a study opens its own connection there."""
        return type(self), (self.file,)

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads in this block agree with each other, whatever another process writes."""
        return self._database.transaction(writing=False)

    def sync_warning(self) -> str:
        """When two computers change a synced study, the service keeps one's work in a copy."""
        copies = sorted(file.name for file in self.folder.glob(_ANY_COPY) if file != self.file)
        if not copies:
            return ""
        return (
            f"{', '.join(copies)} lies beside this study's {self.file.name}, and may hold "
            "edits from another computer. Open that file to export them, and then move it away."
        )

    @property
    def models_folder(self) -> Path:
        return self.folder / "models"

    @property
    def cache_folder(self) -> Path:
        return self.folder / "cache"

    @property
    def image_folder(self) -> Path:
        first = self._select(Image, "ORDER BY removed, id LIMIT 1")
        return self._folder_holding(first[0].path if first else "")

    def move_image_folder(self, folder: Path) -> None:
        ways = _ways_to(folder.resolve(), self.folder)
        self.record_fact("image_folder", ways, "Relink the image folder")

    def file_of(self, image: Image) -> Path:
        return self._folder_holding(image.path) / image.path

    @property
    def settings(self) -> Settings:
        return self.settings_for(Settings)

    def rule(self, role: Role = Role.PRIMARY) -> Rule:
        return self.settings.rule(role)

    def settings_for(self, section: type[Section]) -> Section:
        """The settings that a dataclass names. `Edit.set` changes them."""
        stored = dict(map(tuple, self._database.query("SELECT id, value FROM settings")))
        names = (field.name for field in fields(section))  # type: ignore[arg-type]
        return section(
            **{name: self._database.decode(stored[name]) for name in names if name in stored}
        )

    def images(self) -> list[Image]:
        """In the natural order of their names. Only rows that have changed are decoded again."""
        present = self._database.query("SELECT * FROM images WHERE NOT removed")
        rows = {tuple(row): row for row in present}
        if rows.keys() != self._images.keys():
            order = natsorted(rows, key=lambda values: rows[values]["name"])
            with self._database.in_plain_words():
                self._images = {v: self._images.get(v) or Image.from_row(rows[v]) for v in order}
        return list(self._images.values())

    def removed_images(self) -> list[Image]:
        return self._select(Image, "WHERE removed ORDER BY id")

    def image(self, image_id: int) -> Image:
        return self._select(Image, "WHERE id = ?", image_id)[0]

    def points(self, image: Image | None = None, role: Role = Role.PRIMARY) -> list[Point]:
        if image is None:
            return self._points(f"WHERE role = ? AND {_NOT_REMOVED} ORDER BY id", role)
        return self._points("WHERE image_id = ? AND role = ? ORDER BY id", image.id, role)

    def decided_points(self, image: Image, role: Role = Role.PRIMARY) -> list[Point]:
        decided = "WHERE image_id = ? AND role = ? AND status != 'proposed' ORDER BY id"
        return self._points(decided, image.id, role)

    def accepted_values(self, *columns: str) -> list[tuple[Any, ...]]:
        """Those columns of all accepted spines or nets, without the cost of a record for each."""
        accepted = f"WHERE status = 'accepted' AND role = 'primary' AND {_NOT_REMOVED} ORDER BY id"
        rows = self._database.query(f"SELECT {quoted(columns)} FROM points {accepted}")
        return list(map(tuple, rows))

    def points_with_ids(self, ids: Iterable[int]) -> list[Point]:
        """Of any role."""
        among = "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return self._points(among, json.dumps(list(ids)))

    def points_near(
        self, image: Image, y: float, x: float, reach_px: float, role: Role = Role.PRIMARY
    ) -> list[Point]:
        """Those in a square around a place, on any plane."""
        near = "WHERE image_id = ?1 AND abs(y - ?2) <= ?4 AND abs(x - ?3) <= ?4 AND role = ?5"
        return self._points(near, image.id, y, x, reach_px, role)

    def imported_labels(self, image: Image | None = None) -> list[ImportedLabel]:
        return self.records(ImportedLabel, image)

    def detection(self, image: Image, role: Role = Role.PRIMARY) -> Detection | None:
        """The last one, even if it is outdated."""
        runs = self._select(Detection, "WHERE image_id = ? AND role = ?", image.id, role)
        return runs[0] if runs else None

    def detection_key(self, image: Image, role: Role, model: str | None) -> str:
        """All that a detection depends on. The rest of the rule is applied as it is read."""
        return digest(_DETECTION_METHOD, image.stained(role).key, model)

    def is_detected(self, image: Image, role: Role = Role.PRIMARY) -> bool:
        """Whether the study's model has seen the image with its present pixels and calibration."""
        inputs = "SELECT key, model, pixel_um, z_um FROM detections WHERE image_id = ? AND role = ?"
        for key, *format_1_key in self._database.query(inputs, image.id, role):
            model = self.rule(role).model
            if key:
                return bool(key == self.detection_key(image, role, model))
            return format_1_key == [model, image.pixel_um, image.z_um]
        return False

    def is_outdated(self, image: Image, role: Role = Role.PRIMARY) -> bool:
        """Whether it was detected, but with other inputs than the present ones."""
        was_detected = "SELECT 1 FROM detections WHERE image_id = ? AND role = ?"
        return bool(self._database.query(was_detected, image.id, role)) and not self.is_detected(
            image, role
        )

    def scored_proposals(self, image: Image, role: Role = Role.PRIMARY) -> np.ndarray | None:
        """Rows of z, y, x and score under the study's rule, whatever the threshold and whatever
        people made of them. None unless `is_detected`."""
        if not self.is_detected(image, role) or (run := self.detection(image, role)) is None:
            return None
        rule, found = self.rule(role), np.reshape(run.found, (-1, 4)).astype(float)
        if rule.learned and not run.key:
            return None  # It has no features to apply the rule to.
        found[:, 3] = rescore(found[:, 3], unpack(run.features, len(found)), rule.learned)
        return found if rule.over_shaft else np.delete(found, run.over_shaft, axis=0)

    def automatic_positions(self, image: Image, role: Role = Role.PRIMARY) -> list[Position] | None:
        """The automatic count: those of the `scored_proposals` that pass the threshold."""
        if (found := self.scored_proposals(image, role)) is None:
            return None
        threshold = self.rule(role).threshold
        return [(z, y, x) for z, y, x, score in found.tolist() if score >= threshold]

    def shapes(self, role: str, image: Image | None = None) -> list[Shape]:
        return [shape for shape in self.records(Shape, image) if shape.role == role]

    def records(self, kind: type[R], image: Image | None = None) -> list[R]:
        """All records of a kind, on one image or in the whole study, oldest first."""
        if image is None:
            is_on_images = any(field.name == "image_id" for field in fields(kind))
            return self._select(kind, f"WHERE {_NOT_REMOVED} " * is_on_images + "ORDER BY id")
        return self._select(kind, "WHERE image_id = ? ORDER BY id", image.id)

    def count_by_image(self, kind: type[Record], **values: object) -> Counter[int]:
        """How many records of a kind have these values, without the cost of reading them."""
        matching = " AND ".join(f'"{column}" = ?' for column in values)
        sql = f"SELECT image_id, count(*) FROM {kind.table} WHERE {matching} GROUP BY image_id"
        return Counter(dict(map(tuple, self._database.query(sql, *values.values()))))

    def tallies(self, image: Image | None = None, role: Role = Role.PRIMARY) -> dict[int, Tally]:
        """By image id; images without points are left out."""
        rule = self.rule(role)
        rows = self._database.query(
            "SELECT image_id, sum(status = 'accepted'), sum(status = 'rejected'),"
            " sum(is_open AND NOT is_rescored AND (score IS NULL OR score >= ?1)),"
            " group_concat(score, ' ') FILTER (WHERE is_open AND is_rescored),"
            " group_concat(features, '') FILTER (WHERE is_open AND is_rescored)"
            " FROM (SELECT *, model IS ?2 AND ?3 AND features != '' AS is_rescored,"
            "  status = 'proposed' AND excluded = '' AND (?4 OR NOT over_shaft) AS is_open"
            f"  FROM points WHERE role = ?5 AND {'image_id = ?6' if image else _NOT_REMOVED})"
            " GROUP BY image_id",
            *(rule.threshold, rule.model, bool(rule.learned), rule.over_shaft, role),
            *([image.id] if image else []),
        )
        tallies = {}
        for image_id, accepted, rejected, undecided, scores, features in rows:
            if scores:
                own = np.array(scores.split(), float)
                new = rescore(own, unpack(features, len(own)), rule.learned)
                undecided += int((new >= rule.threshold).sum())
            tallies[image_id] = Tally(accepted, rejected, undecided)
        return tallies

    def fact(self, name: str) -> Any:
        stored = self._database.value("SELECT value FROM facts WHERE name = ?", name)
        return None if stored is None else self._database.decode(stored)

    def record_fact(self, name: str, value: object, action: str) -> None:
        with self._database.transaction():
            self._database.insert("facts", {"name": name, "value": json.dumps(value)}, replace=True)
            self.history.log(action, ActionKind.AUTOMATIC)

    def _select(self, kind: type[R], clause: str = "", *values: object) -> list[R]:
        rows = self._database.query(f"SELECT * FROM {kind.table} {clause}", *values)
        with self._database.in_plain_words():
            return [kind.from_row(row) for row in rows]

    def _points(self, clause: str, *values: object) -> list[Point]:
        """Points as the study's rule has them. Rows keep the network's own scores, so that a new
        rule, or its undo, reaches every point at once."""
        query = f"SELECT * FROM points {clause}"
        rows, settings = list(map(dict, self._database.query(query, *values))), self.settings
        for role in Role:
            rule = settings.rule(role)
            own = [row for row in rows if row["role"] == role]
            for row in own:
                if row["over_shaft"] and not rule.over_shaft:
                    row["excluded"] = row["excluded"] or OVER_SHAFT
            if rule.learned:
                _apply_learned(rule, [r for r in own if r["features"] and r["model"] == rule.model])
        with self._database.in_plain_words():
            return list(map(Point.from_row, rows))

    def _folder_holding(self, path: str) -> Path:
        if self._image_folders[0] != (ways := self.fact("image_folder")):
            self._image_folders = ways, [(self.folder / way).resolve() for way in ways]
        folders = self._image_folders[1]
        return next((folder for folder in folders if (folder / path).exists()), folders[0])


def _apply_learned(rule: Rule, rows: list[dict[str, Any]]) -> None:
    features = unpack("".join(row["features"] for row in rows), len(rows))
    scores = rescore(np.array([row["score"] for row in rows]), features, rule.learned)
    label = rule.label
    for row, score in zip(rows, scores.tolist(), strict=True):
        row.update(score=score, model=label)


def require_spines(study: Study) -> None:
    if study.kind is not Kind.SPINES:
        raise InputError(f"{study.folder}: this is a study of nets, not of spines")


def require_nets(study: Study) -> None:
    if study.kind is Kind.SPINES:
        raise InputError(f"{study.folder}: this is a study of spines, not of nets")


def refuse_existing(folder: Path) -> None:
    if is_study(folder):
        raise InputError(f"{folder}: there is a study here already; open it or choose another name")


def _ways_to(target: Path, start: Path) -> list[str]:
    """Relative, for a study that moves with its images, and absolute, for one that moves alone."""
    if target.drive != start.drive:
        return [target.as_posix()]
    return [Path(os.path.relpath(target, start)).as_posix(), target.as_posix()]
