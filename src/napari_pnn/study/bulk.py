"""Inserting very many records in one edit, so that the study is not held for long."""

from collections.abc import Sequence
from itertools import chain

from napari_pnn.study.database import quoted
from napari_pnn.study.history import Change, Columns, Edit
from napari_pnn.study.records import Record

_ROWS_A_STATEMENT = 500


def insert_all(edit: Edit, kind: type[Record], rows: Sequence[Columns]) -> range:
    """As `Edit.insert` for each row, and gives their ids.

    The rows have `image_id`, and all other columns but `id` in the same order.
    """
    database = edit._database
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        batch = rows[start : start + _ROWS_A_STATEMENT]
        slots = ", ".join([f"({', '.join('?' * len(batch[0]))})"] * len(batch))
        values = chain.from_iterable(row.values() for row in batch)
        database.query(f"INSERT INTO {kind.table} ({quoted(batch[0])}) VALUES {slots}", *values)
    # Nobody else writes during an edit, so the new ids follow each other.
    end = database.value("SELECT last_insert_rowid()") + 1
    ids = range(end - len(rows), end)
    edit.changes += [Change(kind.table, n, None, row) for n, row in zip(ids, rows, strict=True)]
    edit.image_ids.update(row["image_id"] for row in rows)
    return ids
