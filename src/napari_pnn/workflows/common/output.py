"""The one way out: every file that a user asks for is written through here.

A hidden list in the folder holds the hash of each file that was written. Only such a file,
unchanged, is ever replaced, and only by the same job of the same study. Anything else in the
way is moved to a subfolder, and nothing is deleted.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from napari_pnn.formats.atomic import check_replaceable, explaining, replacing
from napari_pnn.formats.tables import write_csv

if TYPE_CHECKING:
    import pandas as pd

    from napari_pnn.study.store import Study

OUTDATED = "outdated"
_MANIFEST = ".napari-pnn-export.json"


@dataclass
class Output:
    """What is written to `draft` appears at `path` when the block ends without an error."""

    path: Path
    draft: Path
    set_aside: list[str] = field(default_factory=list)

    def write_tables(self, tables: Mapping[str, pd.DataFrame]) -> None:
        """Each as `NAME.csv`."""
        for name, table in tables.items():
            write_csv(self.draft / f"{name}.csv", table)

    @property
    def remark(self) -> str:
        """What had to make way, for the end of a summary, with its leading space."""
        names = ", ".join(self.set_aside[:3]) + ", …" * (len(self.set_aside) > 3)
        folder = self.path if self.path.is_dir() else self.path.parent
        return names and f" Moved the older {names} to {folder / OUTDATED}."


@dataclass(frozen=True)
class _Entry:
    """What the folder's list says of a file."""

    job: str = "export"
    study: str = ""
    state: str | None = None
    sha256: str = ""


@contextmanager
def output_folder(
    out: str | Path, job: str, study: Study, *, state: str | None = None
) -> Iterator[Output]:
    """Files that join the folder `out` together, once all are written and none is locked.

    `job` names the set, such as "spines". Its earlier files that are not written again are set
    aside, lest they pass for current ones, unless they were written with the same `state`.
    """
    folder = Path(out)
    with _drafts(folder, job) as drafts:
        output = Output(folder, drafts)
        with explaining(folder):
            yield output
        output.set_aside = _publish(drafts, _Entry(job, _name_of(study), state))


@contextmanager
def output_file(out: str | Path, study: Study | None = None) -> Iterator[Output]:
    """A single file, for which `draft` is the file to write."""
    file = Path(out)
    check_replaceable(file)
    target = file.resolve()
    with _drafts(target.parent, target.name) as drafts:
        output = Output(file, drafts / target.name)
        with explaining(file):
            yield output
        output.set_aside = _publish(drafts, _Entry(target.name, _name_of(study)))


def written_files(folder: Path) -> set[Path]:
    """The files in and below a folder that were written with it as the `output_folder`."""
    return {folder / name for name, entry in _read_manifest(folder).items() if entry.job != name}


@contextmanager
def _drafts(folder: Path, job: str) -> Iterator[Path]:
    drafts = folder / f".napari-pnn-draft-{_short_hash(job)}"
    shutil.rmtree(drafts, ignore_errors=True)  # of a run that was cancelled
    try:
        with explaining(folder):
            drafts.mkdir(parents=True)
        yield drafts
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _publish(drafts: Path, run: _Entry) -> list[str]:
    """Move the drafts into the folder that holds them, and name what had to make way."""
    folder = drafts.parent
    new = {
        file.relative_to(drafts).as_posix(): replace(run, sha256=_hash(file))
        for file in sorted(drafts.rglob("*"))
        if file.is_file()
    }
    earlier = _read_manifest(folder)
    stale = {
        name
        for name, was in earlier.items()
        if was.job == run.job and (run.state is None or replace(was, sha256="") != run)
    }
    in_the_way = [name for name in sorted(stale | set(new)) if (folder / name).is_file()]
    for name in (*new, *in_the_way):
        check_replaceable(folder / name)

    def can_be_replaced(name: str) -> bool:
        present = replace(run, sha256=_hash(folder / name))
        is_own = name in earlier and replace(earlier[name], state=run.state) == present
        return name in new and (is_own or present == new[name])

    set_aside = [name for name in in_the_way if not can_be_replaced(name)]
    shelf = folder / OUTDATED / datetime.now().strftime("%Y-%m-%d %H.%M.%S.%f")[:-3]
    for name in set_aside:
        # The ending keeps a later import, or a search for images, from taking it for current.
        _move(folder / name, shelf / f"{name}.old", about=folder / name)
    for name in new:
        _move(drafts / name, folder / name, about=folder / name)
    current = {name: was for name, was in earlier.items() if name not in stale} | new
    with replacing(folder / _MANIFEST) as temporary:
        temporary.write_text(json.dumps(current, default=asdict, indent=0, sort_keys=True))
    return set_aside


def _move(source: Path, target: Path, about: Path) -> None:
    with explaining(about):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def _read_manifest(folder: Path) -> dict[str, _Entry]:
    """Names that lead out of the folder are ignored, and so is a damaged list."""
    with suppress(OSError, ValueError, TypeError):
        inside = folder.resolve()
        return {
            # The first release listed its exports without a hash.
            name: _Entry() if isinstance(entry, str) else _Entry(**entry)
            for name, entry in dict(json.loads((folder / _MANIFEST).read_bytes())).items()
            if (folder / name).resolve().is_relative_to(inside)
        }
    return {}


def _name_of(study: Study | None) -> str:
    """A hash, because results are passed on and a path may name a group or a person."""
    return _short_hash(str(study.folder.resolve())) if study else ""


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _hash(file: Path) -> str:
    with explaining(file), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
