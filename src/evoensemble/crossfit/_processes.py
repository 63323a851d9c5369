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
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from typing import IO, Any

import cloudpickle

from evoensemble.crossfit import _channel
from evoensemble.crossfit._code import LoadedCode
from evoensemble.crossfit._jobs import DIED, Dropped, Job, Outcome, Workload, is_built_in

START_UP_SECONDS = 2.0  # roughly, for a worker to import the numeric stack
_SPARE_SECONDS = 60.0  # for which an idle worker waits for another fit
_MAPPED_BYTES = 100_000
_ALIGNMENT = 64
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[2:]; "
    "from evoensemble.crossfit._processes import serve; serve(int(sys.argv[1]))"
)


@dataclass(frozen=True)
class MappedWorkload:
    """A table whose large arrays lie in one temporary file, which all the workers map.

    The file has no name, so nothing is left of it however the processes end.
    """

    content: bytes
    file: IO[bytes] | None = None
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
        spans = []
        try:
            with ExitStack() as on_failure:
                file = on_failure.enter_context(tempfile.TemporaryFile())
                for array in arrays:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append((file.tell(), file.tell() + array.nbytes))
                    file.write(array)
                file.flush()
                on_failure.pop_all()
        except OSError:  # with no room for the file, each worker needs a copy after all
            return cls(cloudpickle.dumps(workload))
        return cls(mapped.content, file, tuple(spans))

    def load(self) -> Workload:
        if self.file is None:
            return pickle.loads(self.content)
        # Copy on write, because Numba would compile its kernels again for read-only arrays.
        view = memoryview(mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.content, buffers=[view[a:b] for a, b in self.spans])

    def close(self) -> None:
        if self.file is not None:
            self.file.close()


class Process:
    """Its methods but `kill` wait for an answer, so each is called from a thread."""

    def __init__(self) -> None:
        # Not stdin and stdout, which any code that runs as Python starts may use.
        self._connection, theirs = Pipe()
        self._in_use = threading.Lock()
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the current folder's modules from hiding the standard library's.
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                **_channel.bequeath(theirs),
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
        return self._ask(replace(workload, file=None), workload.file)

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
        with self._in_use:
            self._connection.close()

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

    def _ask(self, request: Any, file: IO[bytes] | None = None) -> Any:
        try:
            content = cloudpickle.dumps(request)
        except Exception as error:
            return Dropped.by(error)
        try:
            with self._in_use:
                _channel.send(self._connection, content, file, self._process.pid)
                content = self._connection.recv_bytes()
        except (OSError, EOFError, ValueError, RuntimeError):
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


def serve(handle: int) -> None:
    """A worker's life: a table, jobs on it, then None, and perhaps the same again."""
    connection = _channel.inherit(handle)
    os.dup2(2, 1)  # what a learner prints is shown, but not among a command's results
    inbox = queue.SimpleQueue[tuple[bytes, IO[bytes] | None]]()
    workload = None

    def listen() -> None:
        try:
            while True:
                inbox.put(_channel.receive(connection))
        finally:
            os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    import evoensemble.learners._pools  # noqa: F401  so that imports do not count as a job's time

    while True:
        content, file = inbox.get()
        try:
            request, answer = pickle.loads(content), None
            if isinstance(request, MappedWorkload):
                workload = replace(request, file=file).load()
            elif request is None:
                workload = None
            else:
                answer = request.run(workload)
            content = cloudpickle.dumps(answer)
        except Exception as error:
            content = cloudpickle.dumps(Dropped.by(error))
        if file is not None:
            file.close()
        try:
            connection.send_bytes(content)
        except OSError:
            os._exit(0)
