"""The base class that turns a darts model into a forecaster."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from coinbench.base.console import quietly
from coinbench.plugins import darts_draws
from coinbench.plugins.features import Features
from coinbench.plugins.forecaster import Forecaster
from coinbench.plugins.history import History


class DartsForecaster(Forecaster):
    """Turns a darts model into a forecaster. Write `build`.

    A model that can forecast a new series is fitted once. Any other is fitted anew at each origin.
    One with a likelihood is scored by its mean and its own quantiles.

    Args:
        target: What the model sees: "return" for log returns or "level" for log prices, in units of a typical return.
        context: How many bars up to an origin it is given to forecast from.
    """

    target: Literal["return", "level"] = "return"
    context: PositiveInt = 256

    def build(self, horizon: int) -> Any:
        """An unfitted darts model for `horizon` steps. If `self.has_covariates`, it must take past or future ones."""
        raise NotImplementedError(f"{type(self).__name__} must define build")

    def min_bars(self, horizon: int) -> int:
        return 30 + 2 * horizon

    def fit(self, history: History, horizon: int) -> None:
        self.features, self.horizon = Features(history, columns=()), horizon
        self.varying = self.features(history).any(axis=0)
        self.has_covariates = bool(self.varying.any())
        with quietly():
            self.model = self.build(horizon)
            getattr(self.model, "trainer_params", {}).update(enable_model_summary=False, enable_progress_bar=False)
            if self.model.supports_transferable_series_prediction:
                series, covariates = self._stretch(history, len(history) - 1, len(history))
                self.model.fit(series, **covariates, verbose=False)

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        means = [draws.mean(axis=1) for draws in self._returns(history, origins, horizon)]
        return np.asarray(history.bars[["close"]].to_numpy()[origins] * np.exp(np.column_stack(means)))

    def predict_quantiles(
        self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray
    ) -> np.ndarray | None:
        if self.model.likelihood is None:
            return None
        quantiles = [np.quantile(draws, levels, axis=1).T for draws in self._returns(history, origins, horizon)]
        return np.asarray(history.bars["close"].to_numpy()[origins, None, None] * np.exp(np.stack(quantiles, axis=1)))

    def _returns(self, history: History, origins: np.ndarray, horizon: int) -> Iterator[np.ndarray]:
        """Step by step, draws of the log return from each origin. A model without a likelihood has just one."""
        stretches = [self._stretch(history, origin, self.context) for origin in origins]
        forecasts = self._forecasts(horizon, stretches, darts_draws.options(self.model, horizon))
        last = np.array([series.values()[-1] for series, _ in stretches], dtype=float)
        returns = np.zeros(1)
        for draws in darts_draws.by_step(self.model, forecasts):
            returns = returns + draws if self.target == "return" else draws - last
            yield returns * self.features.return_scale

    def _forecasts(self, horizon: int, stretches: list[tuple[Any, dict[str, Any]]], options: dict[str, Any]) -> Any:
        from darts.models.forecasting.forecasting_model import GlobalForecastingModel

        with quietly():
            if isinstance(self.model, GlobalForecastingModel) and self.model.supports_transferable_series_prediction:
                covariates = {kind: [own[kind] for _, own in stretches] for kind in stretches[0][1]}
                pasts = [series for series, _ in stretches]
                return self.model.predict(horizon, pasts, **covariates, **options, verbose=False)
            return [self._predict_one(horizon, *stretch, options) for stretch in stretches]

    def _predict_one(self, horizon: int, series: Any, covariates: dict[str, Any], options: dict[str, Any]) -> Any:
        if self.model.supports_transferable_series_prediction:
            return self.model.predict(horizon, series=series, **covariates, **options)
        return self.model.untrained_model().fit(series, **covariates).predict(horizon, **covariates, **options)

    def _stretch(self, history: History, origin: int, bars: int) -> tuple[Any, dict[str, Any]]:
        """The series and the covariates of the bars up to an origin."""
        from darts import TimeSeries

        first = max(0, origin + 1 - bars)
        closes = history.bars["close"].to_numpy()
        returns = np.diff(np.log(closes[max(0, first - 1) : origin + 1]), prepend=np.log(closes[: int(first == 0)]))
        values = returns / self.features.return_scale
        series = TimeSeries.from_values((values if self.target == "return" else values.cumsum()).astype(np.float32))
        if not self.has_covariates:
            return series, {}
        sentiment = self.features(history.head(origin + 1).tail(len(values)))[:, self.varying].astype(np.float32)
        if self.model.supports_past_covariates:
            return series, {"past_covariates": TimeSeries.from_values(sentiment)}
        if not self.model.supports_future_covariates:
            kind = type(self.model).__name__
            raise ValueError(f"this {kind} takes no covariates; build one that does if has_covariates")
        # A future covariate is read at the target's own bar, so it is lagged by the horizon.
        return series, {"future_covariates": TimeSeries.from_values(np.pad(sentiment, ((self.horizon, 0), (0, 0))))}

    def __getstate__(self) -> dict[str, Any]:
        # A darts network leaves its weights out when it is copied or pickled.
        return vars(self) | {"network": getattr(vars(self).get("model"), "model", None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        network = state.pop("network")
        vars(self).update(state)
        if network is not None:
            self.model.model = network
