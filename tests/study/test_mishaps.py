"""Disks fill up, folders are locked, and sync services meddle. No edit may be lost to them."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from napari_pnn import InputError, Study
from napari_pnn.workflows.points import review
from tests.builders import blank_study, state

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")


def add_one(study, x=3):
    return review.revise(study, study.images()[0], add=[(1, 2, x)])


@contextmanager
def as_an_ordinary_user():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@posix_only
def test_a_full_disk_refuses_the_edit_and_keeps_the_others(spines):
    import resource

    add_one(spines)
    before, limits = state(spines), resource.getrlimit(resource.RLIMIT_FSIZE)
    many = [(1, y, x) for y in range(0, 99, 4) for x in range(0, 99, 4)]
    resource.setrlimit(resource.RLIMIT_FSIZE, (spines.file.stat().st_size, limits[1]))
    try:
        with pytest.raises(InputError, match=r"study\.sqlite: .*full"):
            review.revise(spines, spines.images()[0], add=many)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert state(spines) == before
    add_one(spines, x=50)
    assert len(spines.points()) == 2


@posix_only
def test_a_read_only_study_can_be_read_and_says_why_it_cannot_be_changed():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with blank_study(folder) as study:
            add_one(study)
        for path in (folder, study.folder, study.file):
            path.chmod(0o555)
        with as_an_ordinary_user(), Study(study.folder) as locked:
            with pytest.raises(InputError, match="read-only"):
                add_one(locked, x=50)
            assert len(locked.points()) == 1


def test_a_study_that_is_open_twice_keeps_the_edits_of_both(spines):
    def click_away(y):
        with Study(spines.folder) as own:
            for x in range(25):
                review.revise(own, own.images()[0], add=[(1, y, x)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(click_away, [10, 80]))
    assert {p.position for p in spines.points()} == {(1, y, x) for y in (10, 80) for x in range(25)}


def test_a_sync_services_copy_is_pointed_out_and_opens(spines):
    copy = shutil.copy(spines.file, spines.folder / "study (conflicted copy).sqlite")
    with Study(copy) as theirs:
        add_one(theirs)
    assert "conflicted copy" in spines.sync_warning()
    assert spines.points() == []


@posix_only
def test_a_file_replaced_while_open_takes_no_edit_into_the_void(spines):
    Path(shutil.copy(spines.file, spines.folder / "download")).replace(spines.file)
    with pytest.raises(InputError, match="replaced while open"):
        add_one(spines)


@pytest.mark.skipif(sys.platform != "linux", reason="forks after importing torch")
def test_200_kills_lose_nothing_that_was_reported_done(tmp_path):
    command = [sys.executable, Path(__file__).with_name("crashes.py"), tmp_path, "200"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 20, "the kills should fall among the work, and not all before it"
