"""The log of who changed what, and the undo and redo that come from it.

An edit is a list of row changes, so whatever is stored through `Edit` can be undone without
code of its own. Each image has its own line of edits: a batch job or a colleague working on
other images does not get between a user and their last click. A study-wide edit is a barrier
across all lines, because it may have changed any image.
"""

import getpass
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from napari_pnn.study.database import Database, quoted
from napari_pnn.study.records import Image, Point, Record

R = TypeVar("R", bound=Record)
Columns = dict[str, Any]
_LONGEST_QUICK_EDIT = 2**20  # characters; past them, reading the points afresh is quicker


class ActionKind(StrEnum):
    """What a log entry is, for telling what was done blind."""

    DECISION = "decision"  # a person's judgement of what is on an image
    RULE = "rule"  # a study-wide choice that changes the numbers: model, threshold, settings
    AUTOMATIC = "automatic"  # the program's own work, which knows nothing of groups
    IMPORT = "import"  # labels made elsewhere
    RATING = "rating"  # a rater's work, which is always blind
    SETUP = "setup"  # images, animals, calibration, blinding


class Change(NamedTuple):
    """One row's change. `before` is None for a new row, and `after` for a deleted one."""

    table: str
    key: int | str
    before: Columns | None
    after: Columns | None

    def inverse(self) -> "Change":
        return self._replace(before=self.after, after=self.before)

    def apply(self, database: Database) -> None:
        if self.after is None:
            database.query(f"DELETE FROM {self.table} WHERE id = ?", self.key)
        elif self.before is None:
            database.insert(self.table, {**self.after, "id": self.key})
        else:
            database.update(self.table, self.key, self.after)


@dataclass(frozen=True)
class Step:
    """An edit, as undo and redo see it. `image_id` is None where it is study-wide."""

    id: int
    action: str
    image_id: int | None
    turn: int
    was_blind: bool
    kind: str


class Edit:
    """The only way to change images, points and settings: it notes what it overwrites."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.changes: list[Change] = []
        self.image_ids: set[int | None] = set()

    def insert(self, record: R) -> R:
        columns = record.to_columns(vars(record))
        del columns["id"]
        record = replace(record, id=self._database.insert(record.table, columns))
        self._note(Change(record.table, record.id, None, columns), _image_id(record))
        return record

    def insert_all(self, kind: type[Record], rows: Sequence[Columns]) -> range:
        """Very many records at once, so that the study is not held for long. Gives their ids.

        The rows have `image_id`, and all other columns but `id` in the same order.
        """
        self._database.insert_all(kind.table, rows)
        # Nobody else writes during an edit, so the new ids follow each other.
        end = self._database.value("SELECT last_insert_rowid()") + 1
        ids = range(end - len(rows), end)
        self.changes += [Change(kind.table, n, None, row) for n, row in zip(ids, rows, strict=True)]
        self.image_ids.update(row["image_id"] for row in rows)
        return ids

    def update(self, record: Record, **values: object) -> None:
        self._overwrite(record.table, record.id, record.to_columns(values), _image_id(record))

    def delete(self, record: Record) -> None:
        for row in self._database.query(f"SELECT * FROM {record.table} WHERE id = ?", record.id):
            self._make(Change(record.table, record.id, dict(row), None), _image_id(record))

    def set(self, **settings: object) -> None:
        for name, value in settings.items():
            columns = {"value": json.dumps(value)}
            if self._database.query("SELECT 1 FROM settings WHERE id = ?", name):
                self._overwrite("settings", name, columns, None)
            else:
                self._make(Change("settings", name, None, columns), None)

    def _overwrite(self, table: str, key: int | str, after: Columns, image_id: int | None) -> None:
        # The record in hand may be older than its row, so the row says what to go back to.
        for row in self._database.query(f"SELECT {quoted(after)} FROM {table} WHERE id = ?", key):
            if dict(row) != after:
                self._make(Change(table, key, dict(row), after), image_id)

    def _make(self, change: Change, image_id: int | None) -> None:
        change.apply(self._database)
        self._note(change, image_id)

    def _note(self, change: Change, image_id: int | None) -> None:
        self.changes.append(change)
        self.image_ids.add(image_id)


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def points_changed_since(self, revision: int) -> set[int] | None:
        """The ids of the points that were edited, or None if more than that has happened."""
        rows = self._database.query(
            "SELECT CASE WHEN length(changes) < ? THEN changes END"
            " FROM log LEFT JOIN edits ON turn = log.id WHERE log.id > ?",
            _LONGEST_QUICK_EDIT,
            revision,
        )
        if any(stored is None for (stored,) in rows):
            return None
        changes = [
            Change(*change) for (stored,) in rows for change in self._database.decode(stored)
        ]
        only_points = all(change.table == Point.table for change in changes)
        return {int(change.key) for change in changes} if only_points else None

    @property
    def revision(self) -> int:
        """A number that grows with every logged action, by any process."""
        return self._database.value("SELECT max(id) FROM log") or 0

    def entries(self) -> list[dict[str, Any]]:
        """The whole log: time, author, action, kind, blind and, where it concerns one, image."""
        return [
            dict(row)
            for row in self._database.query(
                "SELECT log.time, author, action, kind, blind, images.name AS image FROM log"
                " LEFT JOIN edits USING (id) LEFT JOIN images ON images.id = image_id"
                " ORDER BY log.id"
            )
        ]

    def log(self, action: str, kind: str = ActionKind.SETUP) -> int:
        entry = {
            "time": now(),
            "author": _author(),
            "action": action,
            "kind": kind,
            "blind": kind == ActionKind.RATING or self._is_blind(),
        }
        return self._database.insert("log", entry)

    @contextmanager
    def edit(
        self, action: str, kind: ActionKind = ActionKind.DECISION, *, undoable: bool = True
    ) -> Iterator[Edit]:
        """One step of undo. It is on disk when the block ends; if the block raises, none of it."""
        with self._database.transaction():
            edit = Edit(self._database)
            yield edit
            if edit.changes:
                entry = self.log(action, kind)
                if undoable:
                    self._push(entry, edit)

    def last_decided_image(self, *, undone: bool = False) -> int | None:
        """Where this user last decided something, or last undid that. None if it was study-wide."""
        own = "AND kind = ? AND author = ?"
        step = self._last("undone" if undone else "done", own, ActionKind.DECISION, _author())
        return step.image_id if step else None

    def undo(self, image_id: int | None = None) -> Step | None:
        """Undo that image's last edit or, past a study-wide edit, the study's last."""
        with self._database.transaction():
            if step := self._next("done", image_id):
                for change in reversed(self.changes(step)):
                    change.inverse().apply(self._database)
                self._turn(step, "undone", "Undo")
            return step

    def redo(self, image_id: int | None = None) -> Step | None:
        with self._database.transaction():
            if step := self._next("undone", image_id):
                for change in self.changes(step):
                    change.apply(self._database)
                self._turn(step, "done", "Redo")
            return step

    def changes(self, step: Step) -> list[Change]:
        stored = self._database.value("SELECT changes FROM edits WHERE id = ?", step.id)
        return [Change(*change) for change in self._database.decode(stored)]

    def _is_blind(self) -> bool:
        return (
            self._database.value("SELECT value FROM settings WHERE id = 'counting_blind'") == "true"
        )

    def _push(self, entry: int, edit: Edit) -> None:
        image_id = next(iter(edit.image_ids)) if len(edit.image_ids) == 1 else None
        # What was undone cannot be redone on top of a new edit to the same image.
        abandon = "UPDATE edits SET state = 'abandoned' WHERE state = 'undone'"
        if image_id is None or self._last("undone", "AND image_id IS NULL"):
            self._database.query(abandon)
        else:
            self._database.query(f"{abandon} AND image_id = ?", image_id)
        row = {"id": entry, "image_id": image_id, "state": "done", "turn": entry}
        self._database.insert("edits", {**row, "changes": json.dumps(edit.changes)})

    def _next(self, state: str, image_id: int | None) -> Step | None:
        own = self._last(state, "AND image_id = ?", image_id)
        barrier = self._last(state, "AND image_id IS NULL")
        if own and (barrier is None or own.turn > barrier.turn):
            step: Step | None = own
        else:
            step = self._last(state) if barrier or image_id is None else None
        # What was done in the open may name a file, or be remembered with its image.
        return None if step and self._is_blind() and not step.was_blind else step

    def _last(self, state: str, condition: str = "", *values: object) -> Step | None:
        rows = self._database.query(
            "SELECT id, action, image_id, turn, blind, kind FROM edits JOIN log USING (id)"
            f" WHERE state = ? {condition} ORDER BY turn DESC LIMIT 1",
            state,
            *values,
        )
        return Step(*rows[0]) if rows else None

    def _turn(self, step: Step, state: str, verb: str) -> None:
        entry = self.log(f"{verb}: {step.action}", step.kind)
        self._database.update("edits", step.id, {"state": state, "turn": entry})


def _author() -> str:
    with suppress(KeyError, OSError):  # an account without a name, as in some containers
        return getpass.getuser()
    return "unknown"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _image_id(record: Record) -> int:
    return record.id if isinstance(record, Image) else vars(record)["image_id"]
