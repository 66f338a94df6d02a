import os
import time

import pytest

from napari_pnn import InputError
from napari_pnn.ui.shell.jobs import Job, JobRunner


def add(a, b, progress):
    print("chatter that is no report")
    return a + b


def hang(progress):
    progress(0.5, "stuck")
    time.sleep(600)


def fail(error, progress):
    raise error


def die(progress):
    os._exit(1)


@pytest.fixture
def runner(qapp, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
    runner = JobRunner()
    yield runner
    runner.close()


def ending_of(runner, qtbot, function, *args):
    endings = []
    runner.submit(Job("job", function, args, on_done=endings.append, on_error=endings.append))
    qtbot.waitUntil(lambda: bool(endings), timeout=60_000)
    return endings[0]


def test_a_job_that_never_yields_can_be_cancelled(runner, qtbot):
    runner.submit(Job("hang", hang, on_done=pytest.fail, on_error=pytest.fail))
    qtbot.waitUntil(lambda: runner.message == "stuck", timeout=60_000)
    runner.cancel()
    assert ending_of(runner, qtbot, add, 1, 2) == 3


def test_every_kind_of_failure_is_reported_and_the_next_job_runs(runner, qtbot):
    assert str(ending_of(runner, qtbot, fail, InputError("a.tif: bad"))) == "a.tif: bad"
    assert "CUDA out of memory" in str(
        ending_of(runner, qtbot, fail, RuntimeError("CUDA out of memory"))
    )
    assert "stopped unexpectedly" in str(ending_of(runner, qtbot, die))
    assert ending_of(runner, qtbot, add, 1, 2) == 3
