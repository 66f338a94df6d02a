"""What is remembered between launches: the studies opened last, and choices of view."""

import json
from pathlib import Path
from typing import TypeVar

from qtpy.QtCore import QSettings

from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study, is_study

Choice = TypeVar("Choice")

_MOST = 8


def studies(*kinds: Kind) -> list[Path]:
    """Newest first, and only those that are still there."""
    return [
        Path(path) for path, kind in _stored().items() if kind in kinds and is_study(Path(path))
    ]


def remember(study: Study) -> None:
    newest = {str(study.folder): study.kind}
    kept = list((newest | _stored() | newest).items())[:_MOST]
    choose("recent", dict(kept))


def chosen(name: str, default: Choice) -> Choice:
    return json.loads(_settings().value(name, json.dumps(default)))


def choose(name: str, choice: object) -> None:
    """Kept as JSON, because Qt would hand back False as the text "false"."""
    _settings().setValue(name, json.dumps(choice))


def _stored() -> dict[str, str]:
    return chosen("recent", {})


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "napari-pnn", "window")
