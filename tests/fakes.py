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
    """One worker that runs each job inline, once the job's time has passed on `clock`.

    Parameters
    ----------
    seconds : dict
        By learner's name or by (name, fold): what a fit to all the rows takes. A job takes its
        share of that. Those not named take next to no time.
    ctrl_c_at : int
        The job, counted from 1, during which Ctrl-C is pressed. That job never ends.
    run : function of (job, workload)
        Gives each job's outcome, in place of the job itself.

    Attributes
    ----------
    started, stopped : list of (name, fold)
        The jobs that were begun, and those of them that were given up.
    """

    def __init__(self, seconds=None, *, ctrl_c_at=None, run=None):
        super().__init__(1)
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
    n_slots = 1

    def __init__(self, executor, workload, budget):
        self._executor, self._workload, self._budget = executor, workload, budget
        self._job, self._seconds, self._end = None, 0.0, 0.0

    def expect(self, seconds, n_jobs, seconds_left):
        pass

    def start(self, job):
        if self._job is not None:
            return False
        executor = self._executor
        executor.started.append(job.key)
        whole = executor.seconds.get(job.key, executor.seconds.get(job.learner.name, _INSTANT))
        self._job, self._seconds = job, whole * job.size(self._workload)
        self._end = executor.clock.now + self._seconds
        if len(executor.started) == executor.ctrl_c_at:
            self._end = float("inf")
            self._budget.interrupt()
        return True

    def stop(self, job):
        assert job is self._job
        self._executor.stopped.append(job.key)
        self._job = None

    def finished(self, timeout):
        if self._job is None:
            return []
        clock = self._executor.clock
        clock.now = min(clock.now + _POLL_SECONDS, self._end)
        assert clock.now < _FOR_EVER, f"the job {self._job.key} is never given up"
        if clock.now < self._end:
            return []
        job, self._job = self._job, None
        outcome = self._executor.run(job, self._workload)
        if isinstance(outcome, Fitted):
            outcome = replace(outcome, fit_seconds=self._seconds, predict_seconds=0.0)
        return [(job, outcome)]

    def close(self):
        assert self._job is None, "a job was left running"
