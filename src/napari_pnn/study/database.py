"""The SQLite file: its format version, its transactions, and its failures in plain words."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from napari_pnn.errors import InputError, StorageError
from napari_pnn.formats.atomic import replacing

APPLICATION_ID = int.from_bytes(b"nPNN")
FORMAT = 2
"""The folder `schema/format-N` holds the statements that take format N - 1 to N."""

_WAIT_FOR_OTHER_WRITER_S = 30
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_READONLY: "it is read-only; copy the study to a folder that you can write to",
    sqlite3.SQLITE_READONLY_DBMOVED: "it was moved or replaced while open; open it again",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened for writing; check the folder's permissions",
    sqlite3.SQLITE_BUSY: "another program is holding it; close that one and try again",
    sqlite3.SQLITE_IOERR: "the drive is full or no longer answers",
    sqlite3.SQLITE_NOTADB: "it is not a napari-pnn study",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a backup",
}


class Database:
    """One connection. Several processes may each hold one: SQLite makes them take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.in_plain_words():
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_FOR_OTHER_WRITER_S, isolation_level=None
            )
        try:
            self._prepare()
        except InputError:
            self.close()
            raise

    @staticmethod
    def create(path: Path, values: Mapping[str, Mapping[str, object]]) -> None:
        """Write a study that holds only these named values, by table. It appears whole or not."""
        schema = "".join(_statements_since(0))
        with replacing(path) as draft, closing(sqlite3.connect(draft)) as connection:
            connection.executescript(f"BEGIN; {schema}PRAGMA application_id = {APPLICATION_ID};")
            for table, named in values.items():
                rows = [(name, json.dumps(value)) for name, value in named.items()]
                connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
            connection.commit()

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *values: object) -> list[Any]:
        with self.in_plain_words():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def decode(self, stored: str) -> Any:
        with self.in_plain_words():
            return json.loads(stored)

    def insert(self, table: str, row: Mapping[str, object], *, replace: bool = False) -> int:
        columns, slots = quoted(row), ", ".join("?" * len(row))
        verb = "REPLACE" if replace else "INSERT"
        self.query(f"{verb} INTO {table} ({columns}) VALUES ({slots})", *row.values())
        return self.value("SELECT last_insert_rowid()")

    def insert_all(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Rows that have the same columns, in the same order."""
        if rows:
            sql = (
                f"INSERT INTO {table} ({quoted(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
            )
            with self.in_plain_words():
                self._connection.executemany(sql, (tuple(row.values()) for row in rows))

    def update(self, table: str, key: object, columns: Mapping[str, object]) -> None:
        assignments = ", ".join(f'"{column}" = ?' for column in columns)
        self.query(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), key)

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All of the block is on disk when it ends, or none of it. Nested blocks join the outer."""
        if self._connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE" if writing else "BEGIN")
        try:
            yield
            self.query("COMMIT")
        finally:
            self._connection.rollback()

    def _prepare(self) -> None:
        self._connection.row_factory = sqlite3.Row
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise StorageError(self.path, _CAUSES[sqlite3.SQLITE_NOTADB])
        # The default rollback journal stays, because WAL is unsafe on network drives.
        self.query("PRAGMA synchronous = FULL")
        self.query("PRAGMA foreign_keys = ON")
        if self.value("PRAGMA user_version") > FORMAT:
            raise StorageError(self.path, "a newer napari-pnn wrote it; update to open it")
        if self.value("PRAGMA user_version") < FORMAT:
            with self.transaction():
                for statement in _statements_since(self.value("PRAGMA user_version")):
                    self.query(statement)

    @contextmanager
    def in_plain_words(self) -> Iterator[None]:
        """Around whatever reads the file, or decodes what was read."""
        try:
            yield
        except json.JSONDecodeError as error:
            raise StorageError(self.path, _CAUSES[sqlite3.SQLITE_CORRUPT]) from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if cause := _CAUSES.get(code) or _CAUSES.get(code & 0xFF):  # exact, or of its family
                raise StorageError(self.path, cause) from error
            raise


def _statements_since(stored_format: int) -> Iterator[str]:
    """One at a time, because running a whole script would end the transaction."""
    for number in range(stored_format + 1, FORMAT + 1):
        folder = files(__package__) / "schema" / f"format-{number}"
        for part in sorted(folder.iterdir(), key=lambda part: part.name):
            statement = ""
            for line in part.read_text(encoding="utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    yield statement
                    statement = ""
        yield f"PRAGMA user_version = {number};"


def quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
