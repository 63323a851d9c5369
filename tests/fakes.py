"""A clock and an executor for tests of time, which then neither wait nor depend on the machine."""

from dataclasses import replace

from evoensemble._budget import TimeBudget
from evoensemble.crossfit._executor import Executor
from evoensemble.crossfit._jobs import Fitted

_INSTANT = 1e-6
_POLL_SECONDS = 1.0
_FOR_EVER = 100_000


class FakeClock:
    """It stands still until `now` is set, unless each reading is to take `tick` seconds."""

    def __init__(self, tick=0.0):
        self.now, self.tick = 0.0, tick

    def __call__(self):
        self.now += self.tick
        return self.now


class FakeExecutor(Executor):
    """Workers that run each job inline, once the job's time has passed on `clock`.

    Parameters
    ----------
    seconds : dict
        By learner's name or by (name, fold): what a fit to all the rows takes. A job takes its
        share of that. Those not named take next to no time.
    ctrl_c_at : int
        The job, counted from 1, during which Ctrl-C is pressed. That job never ends.
    run : function of (job, workload)
        Gives each job's outcome, in place of the job itself.
    n_workers : int

    Attributes
    ----------
    started, stopped : list of (name, fold)
        The jobs that were begun, and those of them that were given up.
    """

    def __init__(self, seconds=None, *, ctrl_c_at=None, run=None, n_workers=1):
        super().__init__(1)
        self._n_workers = n_workers
        self.seconds, self.ctrl_c_at = seconds or {}, ctrl_c_at
        self.run = run or (lambda job, workload: job.run(workload))
        self.clock, self.started, self.stopped = FakeClock(), [], []

    def budget(self, seconds=None):
        return TimeBudget(seconds, self.clock)

    def folds_of(self, name):
        return [fold for each, fold in self.started if each == name]

    def open(self, workload, budget):
        return _FakeWorkers(self, workload, budget)


class _FakeWorkers:
    seconds_to_stop = 0

    def __init__(self, executor, workload, budget):
        self._executor, self._workload, self._budget = executor, workload, budget
        self.n_slots, self._running = executor.n_slots(), {}  # each job's end and seconds

    def expect(self, seconds, n_jobs, seconds_left):
        pass

    def start(self, job):
        if len(self._running) == self.n_slots:
            return False
        executor = self._executor
        executor.started.append(job.key)
        whole = executor.seconds.get(job.key, executor.seconds.get(job.learner.name, _INSTANT))
        seconds = whole * job.size(self._workload)
        self._running[job] = executor.clock.now + seconds, seconds
        if len(executor.started) == executor.ctrl_c_at:
            self._running[job] = float("inf"), seconds
            self._budget.interrupt()
        return True

    def stop(self, job):
        del self._running[job]
        self._executor.stopped.append(job.key)

    def finished(self, timeout):
        if not self._running:
            return []
        clock, job = self._executor.clock, min(self._running, key=self._running.get)
        end, seconds = self._running[job]
        clock.now = max(clock.now, min(clock.now + _POLL_SECONDS * bool(timeout), end))
        assert clock.now < _FOR_EVER, f"the job {job.key} is never given up"
        if clock.now < end:
            return []
        del self._running[job]
        outcome = self._executor.run(job, self._workload)
        if isinstance(outcome, Fitted):
            outcome = replace(outcome, fit_seconds=seconds, predict_seconds=0.0)
        return [(job, outcome)]

    def close(self):
        assert not self._running, "a job was left running"
