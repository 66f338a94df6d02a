from pathlib import Path

import numpy as np
import pytest

from napari_pnn.errors import InputError
from napari_pnn.formats.images import find_images, fingerprint


def test_images_are_found_in_natural_order_without_clutter(tmp_path):
    wanted = ["ko/M2/2.png", "ko/M2/10.JPG", "ko/m10/1.ome.tiff", "WT/a.TIF"]
    clutter = ["ko/._2.png", ".trash/1.png", "WT/notes.txt", "study/study.sqlite", "study/c/1.png"]
    for name in clutter + wanted[::-1]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "WT/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in wanted]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: there is no such folder"):
        find_images(tmp_path / "absent")


@pytest.mark.parametrize(("size", "changed"), [(200_001, 1), (20_000_000, 100_000)])
def test_the_fingerprint_follows_the_content_and_not_the_name(tmp_path, size, changed):
    content = np.random.default_rng(0).bytes(size)
    middle = size // 2
    edits = {
        "copy": content,
        "middle": content[:middle] + bytes(changed) + content[middle + changed :],
        "end": content[:-1] + bytes([content[-1] ^ 1]),
    }
    (tmp_path / "original").write_bytes(content)
    for name, edited in edits.items():
        (tmp_path / name).write_bytes(edited)
        assert (fingerprint(tmp_path / name) == fingerprint(tmp_path / "original")) == (
            name == "copy"
        )


def test_the_search_of_a_drive_names_what_it_cannot_read_and_goes_on(tmp_path, monkeypatch):
    names = ["$RECYCLE.BIN/S-1/$R1.tif", "#recycle/a.tif", "locked/a.tif", "m1/a.dv", "m1/b.tif"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    list_folder, problems = Path.iterdir, []

    def refuse(folder):
        if folder.name == "locked":
            raise PermissionError(13, "Access is denied")
        return list_folder(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert find_images(tmp_path, problems=problems) == [tmp_path / "m1/b.tif"]
    assert "locked: cannot be read" in problems[0] and "a.dv" in problems[1] and len(problems) == 2
