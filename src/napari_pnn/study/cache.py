"""Arrays that are slow to compute, kept in a folder that can be deleted at any time."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from zlib import crc32

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def digest(*inputs: object) -> str:
    """A short name for exactly these inputs."""
    return hashlib.blake2b(json.dumps(inputs).encode(), digest_size=12).hexdigest()


class Cache:
    """A cache that cannot be read or written only costs time, so it never raises.

    A damaged value counts as missing, and a damaged file is started afresh.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder / "arrays.sqlite"

    def get(self, keys: list[str]) -> dict[str, Arrays]:
        found = {}
        with self._despite_failure(), closing(self._connect()) as connection:
            rows = connection.execute(
                "SELECT key, value, checksum FROM results"
                " WHERE key IN (SELECT value FROM json_each(?))",
                [json.dumps(keys)],
            )
            for key, value, checksum in rows:
                if isinstance(value, bytes) and crc32(value) == checksum:
                    found[key] = safetensors.numpy.load(value)
        return found

    def put(self, entries: Mapping[str, Arrays]) -> None:
        with self._despite_failure(), closing(self._connect()) as connection, connection:
            for key, arrays in entries.items():
                packed = safetensors.numpy.save({n: a.copy("C") for n, a in arrays.items()})
                row = key, packed, crc32(packed)
                connection.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    @contextmanager
    def _despite_failure(self) -> Iterator[None]:
        with suppress(OSError):
            try:
                yield
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                    self._file.unlink()

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(exist_ok=True)
        connection = sqlite3.connect(self._file)
        try:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value, checksum)"
            )
        except sqlite3.Error:
            connection.close()  # Windows cannot delete a file that is open
            raise
        return connection
