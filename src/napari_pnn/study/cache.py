"""Arrays that are slow to compute, kept in a folder that can be deleted at any time."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]
_BATCH = 100


def digest(*inputs: object) -> str:
    """A short name for exactly these inputs."""
    return hashlib.blake2b(json.dumps(inputs).encode(), digest_size=12).hexdigest()


class Cache:
    """A cache that cannot be read or written only costs time, so it never raises."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "arrays.sqlite"

    def get(self, keys: list[str]) -> dict[str, Arrays]:
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as connection:
            rows = connection.execute(
                "SELECT key, value FROM arrays WHERE key IN (SELECT value FROM json_each(?))",
                [json.dumps(keys)],
            )
            return {key: safetensors.numpy.load(value) for key, value in rows}
        return {}

    def put(self, entries: Mapping[str, Arrays]) -> None:
        with suppress(OSError, sqlite3.Error), closing(self._connect()) as connection, connection:
            for key, arrays in entries.items():
                packed = safetensors.numpy.save({n: a.copy("C") for n, a in arrays.items()})
                connection.execute("REPLACE INTO arrays VALUES (?, ?)", [key, packed])

    @contextmanager
    def writer(self) -> Iterator[Callable[[Mapping[str, Arrays]], None]]:
        """Like `put`, but in batches. What a cancelled job has computed is mostly kept."""
        waiting: dict[str, Arrays] = {}

        def keep(entries: Mapping[str, Arrays]) -> None:
            waiting.update(entries)
            if len(waiting) >= _BATCH:
                self.put(waiting)
                waiting.clear()

        try:
            yield keep
        finally:
            self.put(waiting)

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(exist_ok=True)
        connection = sqlite3.connect(self._file)
        connection.execute("CREATE TABLE IF NOT EXISTS arrays (key TEXT PRIMARY KEY, value BLOB)")
        return connection
