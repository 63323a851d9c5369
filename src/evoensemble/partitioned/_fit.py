"""A fusion fit on a table in partitions, from top to bottom.

partitions -draw-> sample -fit_fusion-> Model -deal-> bags -waves-> Model
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoensemble._budget import TimeBudget
from evoensemble._errors import InputError, notify
from evoensemble._process_wide import one_thread
from evoensemble._progress import Progress
from evoensemble._warning_filters import ignoring
from evoensemble.data._dataset import Dataset
from evoensemble.data._limits import MAX_CLASSES
from evoensemble.learners._cost import cost_of
from evoensemble.metrics._summary import RefitFacts
from evoensemble.model._model import Model
from evoensemble.partitioned._dealing import Dealer, deal, notices_of
from evoensemble.partitioned._growth import Growth, growth_of, wave_size
from evoensemble.partitioned._recalibration import in_proportion, recalibrated, with_table_shares
from evoensemble.partitioned._sample import TableSample, draw_sample
from evoensemble.partitioned._table import PartitionedTable, table_to_fit
from evoensemble.partitioned._workers import give_notices, results, shared, workers
from evoensemble.training._choosing import learners_named
from evoensemble.training._fusion import Fusion, fit_fusion
from evoensemble.training._options import FusionOptions, whole_number
from evoensemble.training._profiling import with_profile
from evoensemble.training._refitting import noted

_SEARCH_SHARE = 0.6  # of the time that is left once the sample is drawn
_LEAST_HELD = 50


def fit_table(
    given: tuple[Any, Any, Any, Any],
    options: FusionOptions,
    budget: TimeBudget,
    progress: Progress,
    *,
    numeric: bool,
) -> Fusion:
    """For the arguments of an estimator's `fit`."""
    table = table_to_fit(*given)
    with workers(options.n_jobs) as client:
        sample = sample_for(client, table, options)
        sample = sample.plain() if numeric else sample
        dataset = _dataset_of(sample, options, numeric=numeric)
        return fit_partitions(client, sample, dataset, options, budget, progress)


def sample_for(client: Any, table: PartitionedTable, options: FusionOptions) -> TableSample:
    if isinstance(options.cv, Iterable):
        raise InputError("the search runs on a sample, so cv cannot list the table's own rows")
    size = options.sample_rows
    size = None if size is None else whole_number("sample_rows", size, 100)
    return draw_sample(client, table, size, options.draw_seed())


def _dataset_of(sample: TableSample, options: FusionOptions, *, numeric: bool) -> Dataset:
    """For an estimator, whose X is every column without a role."""
    table, frame, weights = sample.table, sample.frame, sample.weights()
    if table.weight is not None:
        weights = sample.lottery.weights(frame) * (1 if weights is None else weights)
    return Dataset.from_arrays(
        frame.drop(columns=[name for name in (table.target, table.weight, table.group) if name]),
        frame[table.target],
        weights,
        None if table.group is None else frame[table.group].to_numpy(object),
        tidy=not options.prefit,
        text=options.text_columns(),
        numeric=numeric,
        **options.weighing,
    )


def fit_partitions(
    client: Any,
    sample: TableSample,
    dataset: Dataset,
    options: FusionOptions,
    budget: TimeBudget,
    progress: Progress,
) -> Fusion:
    """`dataset` holds the sample."""
    if sample.is_whole:
        return fit_fusion(dataset, options, budget, progress)
    if sample.drawn.counts is None and not dataset.target.numeric:
        raise InputError(f"the target has more than the limit of {MAX_CLASSES:,} classes")
    with ignoring("the time limit was overrun"):  # only its share was
        model, scores = fit_fusion(dataset, options, budget.share(_SEARCH_SHARE), progress)
    dealer = Dealer.of(sample, dataset, model)
    learners = [] if options.prefit else learners_named(model, options, list(model.predictors))
    found = (growth_of(each, model.predictors[each.name], dataset, dealer) for each in learners)
    growths, seen = list(filter(None, found)), dict.fromkeys(model.predictors, len(dataset))
    try:
        if growths and not _teach(client, sample, dealer, growths, budget, progress):
            notify("there was no time left for all the rows outside the sample")
    except InputError as error:  # the search is done, and its model is sound
        notify(f"stopped learning from the rows outside the sample: {error}")
    for growth in growths:
        if growth.n_rows and (grown := _with(model, growth, options.checked_latency())):
            model, seen[growth.name] = grown, len(dataset) + growth.n_rows

    if sample.bars:
        model = with_table_shares(model, scores)
    if grown_ones := [each for each in growths if seen[each.name] > len(dataset)]:
        with one_thread():
            model = recalibrated(model, dealer, grown_ones[0].held)

    n_rows = sample.drawn.n_labelled
    note = f" The estimate is that of a sample, {len(dataset):,} of the table's {n_rows:,} rows."
    most_seen = max(seen.values(), default=len(dataset))
    facts: RefitFacts = {**(model.summary.refit or {}), "rows_seen": most_seen}
    model = replace(model, summary=replace(noted(model.summary, note), refit=facts))
    notify(_rows_seen(len(dataset), n_rows, seen))
    dataset = in_proportion(dataset, sample) if sample.bars else dataset
    model = with_profile(model, dataset, budget) if not budget.expired() else model
    budget.report_overrun()
    return Fusion(model, scores)


def _teach(
    client: Any,
    sample: TableSample,
    dealer: Dealer,
    growths: Sequence[Growth],
    budget: TimeBudget,
    progress: Progress,
) -> bool:
    """False if the time ran out. The learners keep the waves that they had by then."""
    if budget.expired():
        return False
    bags, dealt = deal(client, sample, dealer)
    reports, n_partitions = list[Any](), len(dealt)
    while dealt:  # one by one, so that no worker has to hold or send them all at once
        if (report := results(client, [dealt.pop(0)], budget)) is None:
            return False
        reports += report
        progress("reading partitions", len(reports), n_partitions)
    give_notices(notices_of(reports))
    if np.count_nonzero((held := np.concatenate([r.held for r in reports]))[:, -1]) < _LEAST_HELD:
        return True  # nothing could be judged
    del reports
    with one_thread():
        for growth in growths:
            growth.hold(held)
        for first in range(0, len(bags), size := wave_size(len(bags))):
            wave, lessons = range(first, min(first + size, len(bags))), {}
            for growth in growths:
                if lesson := growth.lesson(wave):
                    call = shared(client, growth.on_bags(lesson))
                    lessons[growth] = [
                        client.submit(_lesson, call, bags[at], at, pure=False) for at in wave
                    ]
            for growth, futures in lessons.items():
                if (taught := results(client, futures, budget)) is None:
                    return False
                growth.learn(taught)
            bags[first : wave.stop] = [None] * len(wave)
            progress("learning from bags", wave.stop, len(bags))
    return True


def _lesson(call: Any, bag: np.ndarray, number: int) -> Any:
    return call(bag, number)


def _with(model: Model, growth: Growth, max_latency: float | None) -> Model | None:
    members = tuple(
        member._replace(predictor=growth.predictor()) if member.name == growth.name else member
        for member in model.members
    )
    if max_latency and sum(cost_of(m.predictor).microseconds for m in members) > 1e3 * max_latency:
        notify(f"{growth.name} keeps its fit to the sample, to stay within max_latency")
        return None
    return replace(model, members=members)


def _rows_seen(n_sampled: int, n_rows: int, seen: dict[str, int]) -> str:
    names = defaultdict(list)
    for name, count in seen.items():
        names[count].append(name)
    parts = [f"; {', '.join(names[count])} saw {count:,}" for count in sorted(names, reverse=True)]
    start = f"the search and the estimate used a sample of {n_sampled:,} of {n_rows:,} rows"
    if max(names, default=0) > n_sampled:
        parts[0] += " (up to a tenth is held out, to judge each step)"
    return start + "".join(parts)
