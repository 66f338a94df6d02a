import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from napari_pnn import InputError, Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.points.review import revise
from tests.builders import blank_study


def run_sql(study, sql):
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.parametrize("moved", ["lab", "lab/study"], ids=["with its images", "alone"])
def test_a_moved_study_finds_its_images(tmp_path, moved):
    blank_study(tmp_path / "lab").close()
    target = tmp_path / "far" / "away" / moved
    target.parent.mkdir(parents=True)
    shutil.move(tmp_path / moved, target)
    with Study(tmp_path / "far/away/lab/study") as study:
        assert load_stack(study, study.images()[0]).shape == (8, 100, 100)


def test_a_changed_or_missing_image_is_noticed(spines):
    a, b = spines.images()
    write_tiff(spines.file_of(a), np.ones((8, 100, 100), np.uint8), 0.1, 1.0)
    spines.file_of(b).unlink()
    with pytest.raises(InputError, match=r"a\.tif.*changed"):
        load_stack(spines, a)
    with pytest.raises(InputError, match=r"b\.tif.*missing"):
        load_stack(spines, b)


def test_the_journal_is_one_that_is_safe_on_network_drives(spines):
    assert run_sql(spines, "PRAGMA journal_mode") == [("delete",)]


def test_a_study_from_a_newer_version_is_refused_untouched(spines):
    run_sql(spines, "PRAGMA user_version = 99")
    before = (spines.folder / "study.sqlite").read_bytes()
    with pytest.raises(InputError, match="newer"):
        Study(spines.folder)
    assert (spines.folder / "study.sqlite").read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_foreign_file_is_named(tmp_path, content):
    (tmp_path / "study.sqlite").write_bytes(content)
    with pytest.raises(InputError, match=r"study\.sqlite: it is not a napari-pnn study"):
        Study(tmp_path)


def test_a_study_is_never_overwritten(spines):
    with pytest.raises(InputError, match="already"):
        new_study(spines.folder, spines.image_folder, "nets")


@pytest.mark.parametrize(
    "damage",
    [
        "settings SET value = '{'",
        "facts SET value = '['",
        "images SET extras = 'x'",
        "points SET extras = '{1'",
        "edits SET changes = ''",
    ],
)
def test_damaged_json_names_the_study(spines, damage):
    revise(spines, spines.images()[0], add=[(1, 5, 5)])
    with closing(sqlite3.connect(spines.file)) as connection, connection:
        connection.execute(f"UPDATE {damage}")
    with pytest.raises(InputError, match=r"study\.sqlite: it is damaged"), Study(spines.file) as s:
        s.images(), s.points(), s.history.undo()
