"""The process in which the window's long work runs: `python -m napari_pnn.workflows.common.worker`.

Jobs arrive on standard input, and reports leave on standard output, a line each. Both ends
are this program, so pickles are safe here. A job is cancelled by killing the process, which
loses nothing, as every write is atomic.
"""

import os
import pickle
import sys
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Literal

from napari_pnn.errors import InputError

Report = tuple[Literal["progress", "relayed", "done", "failed"], Any]
RELAY = ...
"""As a job's keyword argument, this stands for a callback whose calls reach the window."""
_SECONDS_BETWEEN_REPORTS = 0.05


def pack(message: object) -> bytes:
    return b64encode(pickle.dumps(message)) + b"\n"


def unpack(line: bytes) -> Any:
    return pickle.loads(b64decode(line))


def serve(jobs: BinaryIO, reports: BinaryIO) -> None:
    def send(report: Report) -> None:
        reports.write(pack(report))
        reports.flush()

    for line in jobs:
        send(_outcome_of(line, send))


def _outcome_of(line: bytes, send: Callable[[Report], None]) -> Report:
    last_time, last_message = 0.0, ""

    def progress(fraction: float, message: str) -> None:
        nonlocal last_time, last_message
        if message != last_message or time.monotonic() - last_time > _SECONDS_BETWEEN_REPORTS:
            last_time, last_message = time.monotonic(), message
            send(("progress", (fraction, message)))

    def relay(*arguments: object) -> None:
        send(("relayed", arguments))

    try:
        function, args, kwargs = unpack(line)
        kwargs |= {name: relay for name, value in kwargs.items() if value is RELAY}
        return "done", function(*args, **kwargs, progress=progress)
    except InputError as error:
        return "failed", error
    except MemoryError:
        return "failed", InputError("There is not enough memory for this. Close other programs.")
    except Exception:
        return "failed", RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    # Whatever a library prints must not end up among the reports.
    private_stdout = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(BrokenPipeError):  # the window has gone
        serve(sys.stdin.buffer, private_stdout)
