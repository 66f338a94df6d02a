import sqlite3
from contextlib import closing

import numpy as np
import pytest

from napari_pnn.progress import silent
from napari_pnn.study.cache import Cache
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.common.batches import Method, Task, run_batch


@pytest.mark.parametrize(
    "damage", ["x'00ff'", "'text'", "substr(value, 1, length(value) - 1) || x'01'"]
)
def test_a_damaged_value_counts_as_missing(tmp_path, damage):
    cache = Cache(tmp_path)
    cache.put({"a": {"v": np.arange(3)}, "b": {"v": np.arange(2)}})
    with closing(sqlite3.connect(tmp_path / "arrays.sqlite")) as connection, connection:
        connection.execute(f"UPDATE results SET value = CAST({damage} AS BLOB) WHERE key = 'a'")
    assert list(cache.get(["a", "b"])) == ["b"]


def test_a_damaged_file_is_started_afresh(tmp_path):
    (tmp_path / "arrays.sqlite").write_bytes(b"not a database" * 100)
    cache = Cache(tmp_path)
    assert cache.get(["a"]) == {}
    cache.put({"a": {"v": np.arange(3)}})
    assert cache.get(["a"])["a"]["v"].tolist() == [0, 1, 2]


def test_a_batch_computes_again_only_what_has_other_inputs(spines):
    computed = []

    def work(file, image, inputs):
        computed.extend((file.name, one) for one in inputs)
        return [{"v": np.array([one * image.pixel_um])} for one in inputs]

    def run(*numbers):
        computed.clear()
        tasks = [Task(image, one) for image in spines.images() for one in numbers]
        found = dict(run_batch(spines, Method("Test", 1, work, 2), tasks, [], silent))
        return [found[place]["v"].item() for place in range(len(tasks))], sorted(computed)

    assert run(1, 2, 3)[0] == pytest.approx([0.1, 0.2, 0.3] * 2)
    assert run(3, 4)[1] == [("a.tif", 4), ("b.tif", 4)]
    first, second = spines.images()
    calibrate(spines, [first], pixel_um=0.5)
    assert run(1) == (pytest.approx([0.5, 0.1]), [("a.tif", 1)])
    with spines.file_of(second).open("ab") as file:
        file.write(b"changed")
    assert run(1)[1] == [("b.tif", 1)]
