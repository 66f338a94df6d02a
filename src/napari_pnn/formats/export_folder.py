"""A folder that is exported into again and again, and never shows an old file as current."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from napari_pnn.formats.atomic import check_replaceable, explaining, replacing

OUTDATED = "outdated"
_MANIFEST = ".napari-pnn-export.json"
_RESULTS_MANIFEST = ".napari-pnn-results.json"
_DRAFT = ".napari-pnn-draft"


@dataclass
class Export:
    """Files are written to `draft`. Afterwards, `set_aside` names those that made way."""

    draft: Path
    set_aside: list[str] = field(default_factory=list)

    @property
    def remark(self) -> str:
        """For the end of a summary, with its leading space."""
        names = ", ".join(self.set_aside[:3]) + ", …" * (len(self.set_aside) > 3)
        return names and f" Moved the older {names} to {self.draft.parent / OUTDATED}."


def exported_files(folder: Path) -> list[Path]:
    return [folder / name for name in _read_manifest(folder, _MANIFEST)]


@contextmanager
def exporting_into(folder: Path, state: str, manifest: str = _MANIFEST) -> Iterator[Export]:
    """The draft's files join the folder together, once all are written and none is locked.

    `state` stands for the data. Earlier exports of another state, and files of the user's that
    would be overwritten, are moved to a subfolder and never deleted.
    """
    export = Export(folder / _DRAFT)
    shutil.rmtree(export.draft, ignore_errors=True)  # of an export that was cancelled
    try:
        with explaining(folder):
            export.draft.mkdir(parents=True)
        yield export
        _publish(folder, export, state, manifest)
    finally:
        shutil.rmtree(export.draft, ignore_errors=True)


def results_into(folder: Path) -> AbstractContextManager[Export]:
    """For an analysis, which replaces its own earlier files and leaves all others as they are."""
    return exporting_into(folder, "", _RESULTS_MANIFEST)


def _publish(folder: Path, export: Export, state: str, manifest: str) -> None:
    drafts = (file for file in export.draft.rglob("*") if file.is_file())
    new = {file.relative_to(export.draft).as_posix(): state for file in drafts}
    earlier = _read_manifest(folder, manifest)
    stale = [name for name, was in earlier.items() if was != state and name not in new]
    foreign = [name for name in new if name not in earlier]
    export.set_aside = [name for name in stale + foreign if (folder / name).is_file()]
    for name in (*new, *export.set_aside):
        check_replaceable(folder / name)
    shelf = folder / OUTDATED / datetime.now().strftime("%Y-%m-%d %H.%M.%S.%f")[:-3]
    for name in export.set_aside:
        _move(folder / name, shelf / f"{name}.old", about=folder / name)
    for name in new:
        _move(export.draft / name, folder / name, about=folder / name)
    current = {name: was for name, was in earlier.items() if was == state}
    with replacing(folder / manifest) as temporary:
        temporary.write_text(json.dumps(current | new, indent=0, sort_keys=True))


def _move(source: Path, target: Path, about: Path) -> None:
    with explaining(about):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def _read_manifest(folder: Path, manifest: str) -> dict[str, str]:
    """The state that each exported file shows. Names that lead out of the folder are ignored."""
    with suppress(OSError, ValueError, TypeError):
        listed = dict(json.loads((folder / manifest).read_bytes()))
        inside = folder.resolve()
        return {n: s for n, s in listed.items() if (folder / n).resolve().is_relative_to(inside)}
    return {}
