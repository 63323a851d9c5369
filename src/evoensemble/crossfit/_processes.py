"""Worker processes that can be killed singly, ignore Ctrl-C and never outlive their parent.

A pool of joblib's offers none of the three.
"""

import atexit
import mmap
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import cloudpickle

from evoensemble.crossfit._code import LoadedCode
from evoensemble.crossfit._jobs import DIED, Dropped, Job, Outcome, Workload, is_built_in

START_UP_SECONDS = 2.0  # roughly, for a worker to import the numeric stack
_SPARE_SECONDS = 60.0  # for which an idle worker waits for another fit
_MAPPED_BYTES = 100_000
_ALIGNMENT = 64
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from evoensemble.crossfit._processes import serve; serve()"
)


@dataclass(frozen=True)
class MappedWorkload:
    """A table whose large arrays lie in one temporary file, which all the workers map."""

    content: bytes
    path: str | None = None
    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, workload: Workload) -> "MappedWorkload":
        workload, arrays = replace(workload), list[memoryview]()  # without what it has cached

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _MAPPED_BYTES:
                return True
            arrays.append(buffer.raw())
            return False

        mapped = cls(cloudpickle.dumps(workload, protocol=5, buffer_callback=is_small))
        if not arrays:
            return mapped
        try:
            handle, path = tempfile.mkstemp(prefix="evoensemble-")
            mapped, spans = replace(mapped, path=path), []
            with os.fdopen(handle, "wb") as stream:
                for array in arrays:
                    stream.write(bytes(-stream.tell() % _ALIGNMENT))
                    spans.append((stream.tell(), stream.tell() + array.nbytes))
                    stream.write(array)
        except OSError:  # with no room for the file, each worker needs a copy after all
            mapped.remove()
            return cls(cloudpickle.dumps(workload))
        return replace(mapped, spans=tuple(spans))

    def load(self) -> Workload:
        if self.path is None:
            return pickle.loads(self.content)
        with Path(self.path).open("rb") as stream:
            # Copy on write, because Numba would compile its kernels again for read-only arrays.
            view = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.content, buffers=[view[a:b] for a, b in self.spans])

    def remove(self) -> None:
        if self.path is not None:
            with suppress(OSError):
                Path(self.path).unlink()


class Process:
    """Its methods but `kill` wait for an answer, so each is called from a thread."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        self._surroundings, self._timer = _surroundings(), threading.Timer(0, bool)
        self._code: LoadedCode | None = LoadedCode()  # None if it cannot be told
        _ALL.add(self)

    @classmethod
    def spare(cls) -> "Process | None":
        """One left by an earlier fit, which has no start-up before it."""
        with _LOCK:
            while _SPARE:
                (process := _SPARE.pop())._timer.cancel()
                if process._is_as_good_as_new():
                    return process
                process.kill()
        return None

    def load(self, workload: MappedWorkload) -> Dropped | None:
        return self._ask(workload)

    def run(self, job: Job) -> Outcome:
        if self._code is not None and not is_built_in(job.learner):
            try:
                self._code.add(job.learner)
            except Exception:
                self._code = None
        return self._ask(job)

    def release(self) -> None:
        if self._ask(None) is DIED:
            self.kill()
            return
        self._timer = threading.Timer(_SPARE_SECONDS, self._retire)
        self._timer.daemon = True
        with _LOCK:
            _SPARE.append(self)
            self._timer.start()

    def kill(self) -> None:
        _ALL.discard(self)
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe and pipe.close()

    def _is_as_good_as_new(self) -> bool:
        if self._process.poll() is None and self._surroundings == _surroundings():
            with suppress(Exception):
                return self._code is not None and self._code.is_current()
        return False

    def _retire(self) -> None:
        with _LOCK:
            if self in _SPARE:
                _SPARE.remove(self)
                self.kill()

    def _ask(self, request: Any) -> Any:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            content = cloudpickle.dumps(request)
        except Exception as error:
            return Dropped.by(error)
        try:
            _send(self._process.stdin, content)
            content = _receive(self._process.stdout)
        except (OSError, EOFError, ValueError):
            return DIED
        try:
            return pickle.loads(content)
        except Exception as error:
            return Dropped.by(error)


_LOCK = threading.Lock()
_ALL: set[Process] = set()
_SPARE: list[Process] = []


def _surroundings() -> tuple[Any, ...]:
    return os.getpid(), os.path.realpath(os.curdir), tuple(sys.path)


@atexit.register
def _kill_all() -> None:
    for process in list(_ALL):
        if process._surroundings[0] == os.getpid():
            process.kill()


def _send(pipe: IO[bytes], content: bytes) -> None:
    pipe.write(len(content).to_bytes(8))
    pipe.write(content)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    header = pipe.read(8)
    content = pipe.read(int.from_bytes(header))
    if len(header) < 8 or len(content) < int.from_bytes(header):
        raise EOFError
    return content


def serve() -> None:
    """A worker's life: a table, jobs on it, then None, and perhaps the same again."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(nowhere := os.open(os.devnull, os.O_RDWR), 0)
    if hasattr(os, "register_at_fork"):  # a learner's own children must not hide this one's death
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, answers.fileno()))
    os.dup2(2, 1)  # what a learner prints must not pass for an answer
    inbox = queue.SimpleQueue[bytes]()
    mapped, workload = MappedWorkload(b""), None

    def leave() -> None:
        mapped.remove()  # the parent is gone, and cannot
        os._exit(0)

    def listen() -> None:
        with suppress(OSError, EOFError):
            while True:
                inbox.put(_receive(requests))
        leave()

    threading.Thread(target=listen, daemon=True).start()
    import evoensemble.learners._pools  # noqa: F401  so that imports do not count as a job's time

    while True:
        try:
            request, answer = pickle.loads(inbox.get()), None
            if isinstance(request, MappedWorkload):
                mapped, workload = request, request.load()
            elif request is None:
                mapped, workload = MappedWorkload(b""), None
            else:
                answer = request.run(workload)
            content = cloudpickle.dumps(answer)
        except Exception as error:
            content = cloudpickle.dumps(Dropped.by(error))
        try:
            _send(answers, content)
        except OSError:
            leave()
