"""The base class of every forecaster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
from optuna.distributions import BaseDistribution

from coinbench.base.errors import unknown
from coinbench.plugins.history import History
from coinbench.plugins.losses import SQUARED
from coinbench.plugins.parameters import Configurable, checked_params

SENTIMENT_USES = ("never", "optional", "required")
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
    """The base class of every forecaster. Write `fit`, and either `predict` or the batched `predict_many`.

    A class attribute with a type and a default, such as `window: int = 30`, is a parameter: a suite can fix it,
    and `search_space` can tune it.

    Args:
        **params: Values for those parameters.

    Attributes:
        search_space: An Optuna distribution for each parameter to tune.
        uses_sentiment: "never", "optional" (it runs with and without) or "required".
        twin: Where sentiment is required, the forecaster that stands for this one without it.
        members: Makes this the mean of other forecasters. `NAME:none` takes a member without sentiment.
        uses_source: Whether `fit` needs another coin, as `history.source`.
        deterministic: Whether the seed makes no difference, so that one fit serves all seeds.
        requires: Optional libraries by import name, each with the command that installs it. Without one, it is skipped.
        listed_by_default: Whether it runs in a suite that lists no forecasters.
        seed: Set before `fit`. Seed your own random generators with it.
    """

    search_space: ClassVar[Mapping[str, BaseDistribution]] = {}
    uses_sentiment: ClassVar[str] = "never"
    twin: ClassVar[str | None] = None
    members: ClassVar[tuple[str, ...]] = ()
    uses_source: ClassVar[bool] = False
    deterministic: ClassVar[bool] = False
    requires: ClassVar[Mapping[str, str]] = {}
    listed_by_default: ClassVar[bool] = True
    _seeds_torch: ClassVar[bool] = False
    _loss_name: str = SQUARED.name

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
                example = "IntDistribution(1, 5)"
                raise ValueError(f"search_space: {tuned}: should be an Optuna distribution, such as {example}")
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
        """The fewest bars that `fit` can work with, to forecast `horizon` bars ahead."""
        return 1

    def fit(self, history: History, horizon: int) -> None:
        """Learns from the past.

        Args:
            history: The bars, and any sentiment, up to the first origin.
            horizon: How many bars ahead it will be asked to forecast.
        """

    def predict(self, history: History, horizon: int) -> np.ndarray:
        """The next closes, as prices.

        Args:
            history: Everything up to the origin, which is its last bar.
            horizon: How many closes to give.
        """
        if type(self).predict_many is Forecaster.predict_many:
            raise NotImplementedError(f"{type(self).__name__} must define predict or predict_many")
        return np.asarray(self.predict_many(history, np.array([len(history) - 1]), horizon)[0])

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The closes after many origins at once, shaped (origins, horizon). It is audited for look-ahead.

        Args:
            history: All the bars, later ones too. A forecast may use none after its own origin.
            origins: The row positions to forecast from, in order.
            horizon: How many closes to give for each.
        """
        return np.array([np.ravel(self.predict(history.head(origin + 1), horizon)) for origin in origins])

    def predict_quantiles(
        self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray
    ) -> np.ndarray | None:
        """Optional: quantiles of the closes, shaped (origins, horizon, levels). With None, past errors give them.

        Args:
            history: As for `predict_many`.
            origins: As for `predict_many`.
            horizon: As for `predict_many`.
            levels: The quantiles' levels, from 0.05 to 0.95.
        """
        return None

    def report(self, **losses: float) -> None:
        """Records one epoch of training, for the curves in MLflow.

        Args:
            **losses: By any names. One named `validation_loss` lets the tuner prune a weak trial.
        """
        self.monitor.record(losses)
