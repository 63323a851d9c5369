import math
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evoensemble import EvoensembleWarning, InputError
from evoensemble._budget import TimeBudget, stopwatch
from tests.fakes import FakeClock


@pytest.fixture
def clock():
    clock = FakeClock()
    clock.now = 1000.0
    return clock


def ready(seconds=None):
    budget = TimeBudget(seconds, FakeClock())
    budget.can_finish_now()
    return budget


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("seconds", [0, -1, math.nan, True, "60"])
def test_a_limit_must_be_a_positive_number(seconds):
    with pytest.raises(InputError, match="time_limit must be a positive number"):
        TimeBudget(seconds)


@pytest.mark.parametrize("seconds", [100, np.int64(100), np.float32(100)])
def test_a_limit_runs_from_when_it_is_made(seconds, clock):
    budget, elapsed = TimeBudget(seconds, clock), stopwatch(clock)
    clock.now += 30
    assert (budget.limited, budget.seconds, budget.remaining(), elapsed()) == (True, 100, 70, 30)
    assert [budget.expired(needed) for needed in (0, 69, 71)] == [False, False, True]
    clock.now += 80
    assert (budget.remaining(), budget.expired(), budget.interrupted) == (0, True, False)


@pytest.mark.parametrize("seconds", [None, math.inf])
def test_no_limit_has_no_limited_part(seconds, clock):
    budget = TimeBudget(seconds, clock)
    parts = [budget, budget.share(0), budget.reserve(math.inf), budget.at_least(1)]
    clock.now += 1e9
    for part in parts:
        assert (part.limited, part.remaining(), part.expired(math.inf)) == (False, math.inf, False)
    assert budget.at_most(5).remaining() == budget.lasting(5).remaining() == 5


@pytest.mark.parametrize(
    ("step", "amount", "seconds"),
    [
        ("share", 0.25, 20),
        ("reserve", 30, 50),
        ("reserve", 90, 0),
        ("reserve", -10, 90),
        ("at_most", 10, 10),
        ("at_most", 500, 80),
        ("at_least", 10, 80),
        ("at_least", 500, 500),
        ("lasting", 10, 10),
        ("lasting", 500, 500),
    ],
)
def test_a_part_is_of_the_time_that_is_left(step, amount, seconds, clock):
    budget = TimeBudget(100, clock)
    clock.now += 20
    part = getattr(budget, step)(amount)
    assert (part.remaining(), budget.remaining()) == (seconds, 80)
    clock.now += seconds
    assert part.expired()


def test_a_share_of_a_limit_that_has_passed_has_passed(clock):
    budget = TimeBudget(10, clock)
    clock.now += 20
    assert budget.share(0.5).expired()
    assert budget.at_least(3).remaining() == 3


@pytest.mark.parametrize("seconds", [None, 100])
def test_ctrl_c_expires_every_part_but_the_uninterrupted(seconds):
    budget = ready(seconds)
    parts, spared = [budget, budget.share(0.5), budget.reserve(1)], budget.uninterrupted()
    budget.lasting(5).interrupt()
    for part in (*parts, budget.at_least(5)):
        assert (part.interrupted, part.expired(), part.remaining()) == (True, True, 0)
    assert spared.remaining() == budget.uninterrupted().remaining() == (seconds or math.inf)


def test_ctrl_c_aborts_until_there_is_a_model_and_the_second_time():
    budget = TimeBudget()
    with pytest.raises(KeyboardInterrupt):
        budget.interrupt()
    assert not budget.interrupted
    budget.lasting(5).can_finish_now()
    budget.interrupt()
    with pytest.raises(KeyboardInterrupt):
        budget.interrupt()


@pytest.mark.parametrize(
    ("limit", "late", "noticed"), [(5, 0.9, False), (5, 2, True), (100, 9, False), (100, 11, True)]
)
def test_only_a_real_overrun_is_reported(limit, late, noticed, clock):
    budget = TimeBudget(limit, clock)
    clock.now += limit + late
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", EvoensembleWarning)
        budget.report_overrun()
    assert [f"overrun by {late} s" in str(each.message) for each in notices] == [True] * noticed


def test_the_block_finishes_and_then_ctrl_c_is_raised():
    budget, events = ready(), []

    def work():
        with budget.finishing_early(lambda: events.append("heard")):
            ctrl_c()
            events.append("finished")

    with pytest.raises(KeyboardInterrupt, match="can be used"):
        work()
    assert events == ["heard", "finished"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_command_can_end_without_raising_but_not_after_a_second_ctrl_c():
    with (budget := ready()).finishing_early(then_raise=False):
        ctrl_c()
    assert budget.interrupted
    with pytest.raises(KeyboardInterrupt), budget.finishing_early(then_raise=False):
        ctrl_c()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_handler_of_the_programs_own_is_left_alone():
    heard = []
    before = signal.signal(signal.SIGINT, handler := lambda *_: heard.append(True))
    try:
        with (budget := ready()).finishing_early():
            ctrl_c()
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert (heard, budget.interrupted) == ([True], False)


def test_another_thread_leaves_ctrl_c_alone():
    def handler_in_block():
        with ready().finishing_early():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(handler_in_block).result() is signal.default_int_handler
