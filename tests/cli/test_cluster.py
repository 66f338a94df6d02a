"""A real Dask scheduler and two worker processes, on loopback."""

import shutil

import psutil
import pytest

from napari_pnn import Study, detect_study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.progress import silent
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.workflows.common import parallel
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.points import detection

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cohort(tmp_path):
    for seed in range(24):
        scene = simulate_dendrites(seed % 3, shape=(6, 160, 160), pixel_um=0.1, z_um=0.5)
        write_tiff(tmp_path / "images" / f"{seed}.tif", scene.stack[:, seed:], 0.1, 0.5)
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    return tmp_path / "study"


def found_in(folder):
    with Study(folder) as study:
        return [(point.image_id, *point.position, point.score) for point in study.points()]


def test_a_cluster_that_loses_a_worker_gives_what_one_computer_does(run, cohort, monkeypatch):
    local = shutil.copytree(cohort, cohort.with_name("local"))
    run("spines", "detect", local)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim, store = cluster.workers[0], detection.propose
        address = victim.worker_address

        def store_then_kill(study, image, *found):
            store(study, image, *found)
            if image.name == "2.tif":
                psutil.Process(victim.pid).kill()

        monkeypatch.setattr(detection, "propose", store_then_kill)
        run("spines", "detect", cohort, "--scheduler", cluster.scheduler_address)
        assert address not in cluster.scheduler.workers and cluster.scheduler.n_tasks >= 24
    assert found_in(cohort) == found_in(local) != []


def test_a_cancelled_batch_resumes_and_lists_what_failed(cohort):
    def cancel_halfway(fraction, message):
        if fraction >= 0.47:  # detecting takes 95% of the bar
            raise KeyboardInterrupt

    with Study(cohort) as study:
        with pytest.raises(KeyboardInterrupt):
            detect_study(study, progress=cancel_halfway)
        images = study.images()
        assert [bool(study.detection(image)) for image in images] == [True] * 12 + [False] * 12
        for broken in (images[0], images[20]):  # the first is done, so it is not read again
            study.file_of(broken).unlink()
        (problem,) = detect_study(study).problems
        assert "20.tif" in problem
        assert sum(bool(study.detection(image)) for image in images) == 23


def test_an_image_that_kills_the_workers_is_named_and_the_rest_go_on(spines, monkeypatch):
    def work(file, image, inputs):
        if file.name == "a.tif":
            raise distributed.KilledWorker("task", None, 3)  # as the scheduler reports it
        return [{}]

    monkeypatch.setattr(parallel, "is_on_cluster", lambda: True)
    problems, tasks = [], [Task(image) for image in spines.images()]
    done = dict(run_batch(spines, Method("Test", 1, work), tasks, problems, silent))
    assert list(done) == [1]
    assert len(problems) == 1 and "a.tif: the cluster's workers died" in problems[0]
