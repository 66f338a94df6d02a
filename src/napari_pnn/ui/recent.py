"""The studies that were opened last, remembered between launches."""

import json
from pathlib import Path

from qtpy.QtCore import QSettings

from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study, is_study

_MOST = 8


def studies(*kinds: Kind) -> list[Path]:
    """Newest first, and only those that are still there."""
    return [
        Path(path) for path, kind in _stored().items() if kind in kinds and is_study(Path(path))
    ]


def remember(study: Study) -> None:
    newest = {str(study.folder): study.kind}
    kept = list((newest | _stored() | newest).items())[:_MOST]
    _settings().setValue("recent", json.dumps(dict(kept)))


def _stored() -> dict[str, str]:
    return json.loads(_settings().value("recent", "{}"))


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "napari-pnn", "window")
