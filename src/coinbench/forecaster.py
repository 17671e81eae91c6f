"""The base class of every forecaster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, cast, get_origin, get_type_hints

import numpy as np
from optuna.distributions import BaseDistribution
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from coinbench.config import explain
from coinbench.errors import unknown
from coinbench.history import History

PRUNING_CURVE = "validation_loss"


class TrialPruned(BaseException):
    """Ends a weak trial. It is no Exception, so that a forecaster's own handlers let it through."""


@dataclass
class Monitor:
    """Collects a fit's loss curves, and prunes it once its best loss so far is above that epoch's threshold."""

    thresholds: tuple[float, ...] = ()
    curves: dict[str, list[float]] = field(default_factory=dict)

    def record(self, losses: Mapping[str, float]) -> None:
        for name, loss in losses.items():
            self.curves.setdefault(name, []).append(float(loss))
        if PRUNING_CURVE in losses:
            curve = self.curves[PRUNING_CURVE]
            if len(curve) <= len(self.thresholds) and min(curve) > self.thresholds[len(curve) - 1]:
                raise TrialPruned


class Forecaster:
    """Write `fit`, and either `predict` or the batched `predict_many`.

    A class attribute with a type and a default, such as `window: int = 30`, is a parameter: a suite can fix it,
    and `search_space` can tune it.
    """

    search_space: ClassVar[Mapping[str, BaseDistribution]] = {}
    uses_sentiment: ClassVar[str] = "never"
    """One of `never`, `optional` (it runs with and without) and `required`."""
    twin: ClassVar[str | None] = None
    """The forecaster that stands for this one without sentiment, where sentiment is required."""
    members: ClassVar[tuple[str, ...]] = ()
    """Makes this the mean of other forecasters' forecasts. `NAME:none` takes a member without sentiment."""
    uses_source: ClassVar[bool] = False
    """Whether `fit` needs another coin, as `history.source`."""
    deterministic: ClassVar[bool] = False
    """Whether the seed makes no difference, so that one fit serves all seeds."""

    def __init__(self, **params: Any) -> None:
        vars(self).update(checked_params(type(self), params))
        self.seed = 0
        self.monitor = Monitor()

    def min_bars(self, horizon: int) -> int:
        """The fewest bars that `fit` can work with."""
        return 1

    def fit(self, history: History, horizon: int) -> None:
        """Learns from the past."""

    def predict(self, history: History, horizon: int) -> np.ndarray:
        """The next `horizon` closes."""
        if type(self).predict_many is Forecaster.predict_many:
            raise NotImplementedError(f"{type(self).__name__} must define predict or predict_many")
        return np.asarray(self.predict_many(history, np.array([len(history) - 1]), horizon)[0])

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        """One row of `horizon` closes for each origin, a row position. It may use no bar after that origin."""
        return np.array([np.ravel(self.predict(history.head(origin + 1), horizon)) for origin in origins])

    def report(self, **losses: float) -> None:
        """Records one epoch's losses. Reporting a `validation_loss` lets the tuner prune a weak trial."""
        self.monitor.record(losses)


def checked_params(forecaster: type[Forecaster], given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter: the given values, checked against their types, and the defaults of the rest."""
    model = _parameter_model(cast(type, forecaster))
    for name in given:
        if name not in model.model_fields:
            raise ValueError(unknown("parameter", name, model.model_fields))
    try:
        return dict(model.model_validate(given))
    except ValidationError as error:
        raise ValueError(explain(error)) from None


@cache
def _parameter_model(forecaster: type) -> type[BaseModel]:
    hints = get_type_hints(forecaster, include_extras=True)
    fields: dict[str, Any] = {
        name: (hint, getattr(forecaster, name))
        for name, hint in hints.items()
        if hasattr(forecaster, name)
        and not (name.startswith("_") or hasattr(Forecaster, name) or ClassVar in (hint, get_origin(hint)))
    }
    settings = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, protected_namespaces=())
    return create_model(forecaster.__name__, __config__=settings, **fields)
