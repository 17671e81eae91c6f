"""The base class of every forecaster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
from optuna.distributions import BaseDistribution

from coinbench.errors import unknown
from coinbench.history import History
from coinbench.parameters import Configurable, checked_params

SENTIMENT_USES = ("never", "optional", "required")
QUANTILE_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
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


class Forecaster(Configurable):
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
    requires: ClassVar[Mapping[str, str]] = {}
    """Optional libraries by their import name, each with the command that installs it. Without one, it is skipped."""
    listed_by_default: ClassVar[bool] = True
    """Whether it runs in a suite that lists no forecasters."""
    _seeds_torch: ClassVar[bool] = False

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self.seed = 0
        self.monitor = Monitor()

    @classmethod
    def check_declarations(cls) -> None:
        if cls.uses_sentiment not in SENTIMENT_USES:
            raise ValueError(f"uses_sentiment: {unknown('value', str(cls.uses_sentiment), SENTIMENT_USES)}")
        parameters = checked_params(cls, {})
        for tuned, values in cls.search_space.items():
            if not isinstance(values, BaseDistribution):
                raise ValueError(
                    f"search_space: {tuned}: should be an Optuna distribution, such as IntDistribution(1, 5)"
                )
        if isinstance(cls.members, str):
            raise ValueError(f"members: should be a tuple of names, such as ({cls.members!r},)")
        for tuned in cls.search_space.keys() - parameters.keys():
            raise ValueError(f"search_space: {unknown('parameter', tuned, parameters)} (a parameter needs a type)")

    @classmethod
    def lacking(cls) -> str | None:
        """Which optional library is not installed, if any."""
        absent = (f"it needs {module}: {command}" for module, command in cls.requires.items() if not find_spec(module))
        return next(absent, None)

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

    def predict_quantiles(
        self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray
    ) -> np.ndarray | None:
        """Optional: quantiles of the close, shaped (origins, horizon, levels). Otherwise past errors give them."""
        return None

    def report(self, **losses: float) -> None:
        """Records one epoch's losses. Reporting a `validation_loss` lets the tuner prune a weak trial."""
        self.monitor.record(losses)
