import pytest

from napari_pnn.cli import main


@pytest.fixture
def run(capsys):
    """Runs a command, checks its exit status and returns what it printed."""

    def run(*arguments, fails=False):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.err
        return printed.err if fails else printed.out

    return run
