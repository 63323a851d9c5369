"""The fusion paper's benchmark: forty sets, ten splits, both fitness measures."""

from collections.abc import Sequence

import pandas as pd

from evoensemble.studies._dataset import Dataset
from evoensemble.studies._rivals import RIVALS
from evoensemble.studies._runner import Workplace, open_ledger, run_methods
from evoensemble.studies._trial import Method, Protocol
from evoensemble.studies._variants import AVE, BEST, GPE, GPE_A, defaults, flips, variants


def run(datasets: Sequence[Dataset], n_runs: int, place: Workplace) -> pd.DataFrame:
    protocol, rivals = Protocol(), [Method(name) for name in RIVALS]
    methods = [*variants("paper"), *defaults("paper"), *rivals]
    flipped = [*variants("paper", (BEST, AVE, GPE_A, GPE)), *rivals]
    wanted = {dataset: [*methods, *flips(dataset, flipped)] for dataset in datasets}
    ledger = open_ledger("fusion", datasets, protocol, place)
    return run_methods(ledger, wanted, n_runs, protocol, place)
