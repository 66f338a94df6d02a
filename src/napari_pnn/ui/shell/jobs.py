"""The job runner. Long work runs in another process, so the window never freezes, cancelling
is immediate, and torch is never imported beside Qt."""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qtpy.QtCore import QObject, QProcess, Signal

from napari_pnn.errors import InputError
from napari_pnn.workflows.common import worker


@dataclass(frozen=True, eq=False)
class Job:
    """A call of `function(*args, **kwargs, progress=...)`, and what to do afterwards."""

    title: str
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    on_done: Callable[[Any], None] = lambda result: None
    on_error: Callable[[Exception], None] = lambda error: None
    only_latest: bool = False  # a newer job of the same title makes this one pointless


class JobRunner(QObject):
    """Runs jobs one after another. The process stays, so that imports are paid for once."""

    changed = Signal()
    relayed = Signal(object)
    """The arguments with which the running job has called its `worker.RELAY`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.current: Job | None = None
        self.fraction = 0.0
        self.message = ""
        self._waiting: deque[Job] = deque()
        self._process: QProcess | None = None

    @property
    def is_busy(self) -> bool:
        return self.current is not None

    def submit(self, job: Job) -> None:
        if job.only_latest:
            self._waiting = deque(other for other in self._waiting if other.title != job.title)
        self._waiting.append(job)
        self._start_next()

    def cancel(self) -> None:
        """Drop the running job and those that wait. Their callbacks are never called."""
        self._waiting.clear()
        if self.current:
            self._end_process()
            self.current = None
            self.changed.emit()

    def close(self) -> None:
        self._waiting.clear()
        self.current = None
        self._end_process()

    def _start_next(self) -> None:
        if self.current or not self._waiting:
            return
        job = self._waiting.popleft()
        (self._process or self._start_process()).write(
            worker.pack((job.function, job.args, job.kwargs))
        )
        self.current, self.fraction, self.message = job, 0.0, job.title
        self.changed.emit()

    def _start_process(self) -> QProcess:
        process = self._process = QProcess(self)
        process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        process.readyReadStandardOutput.connect(self._read_reports)
        process.finished.connect(self._on_death)
        # -P: a stray numpy.py in the user's folder must not be imported.
        process.start(sys.executable, ["-P", "-m", worker.__name__])
        return process

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.blockSignals(True)
            process.kill()
            process.waitForFinished()
            process.deleteLater()

    def _read_reports(self) -> None:
        while self._process is not None and self._process.canReadLine():
            kind, content = worker.unpack(bytes(self._process.readLine()))
            if kind == "progress":
                self.fraction, self.message = content
                self.changed.emit()
            elif kind == "relayed":
                self.relayed.emit(content)
            else:
                self._finish(content, failed=kind == "failed")

    def _on_death(self, *_: object) -> None:
        self._end_process()
        cause = "The work stopped unexpectedly, perhaps for lack of memory. Finished work is saved."
        self._finish(InputError(cause), failed=True)

    def _finish(self, result: Any, *, failed: bool) -> None:
        job, self.current = self.current, None
        if job is None:
            return
        try:
            if not (job.only_latest and any(other.title == job.title for other in self._waiting)):
                (job.on_error if failed else job.on_done)(result)
        finally:
            self._start_next()
            self.changed.emit()
