"""A command's fit as the estimator that `load` will make of it."""

from evoensemble.model._model import Model
from evoensemble.storage._stored import StoredEstimator
from evoensemble.training._options import Options


def stored_fit(model: Model, options: Options) -> StoredEstimator:
    unknown = options.weighing if model.target.numeric else {}  # no regressor takes these
    settings = {name: value for name, value in vars(options).items() if name not in unknown}
    return StoredEstimator.of(model, settings)
