import warnings
from typing import Annotated, Any

import numpy as np
from optuna.distributions import IntDistribution
from pydantic import Field

from coinbench import Features, Forecaster, History, register


@register("arima")
class Arima(Forecaster):
    """darts ARIMA on log prices; with sentiment, ARIMAX."""

    uses_sentiment = "optional"
    deterministic = True

    p: Annotated[int, Field(ge=0, le=100)] = 1
    d: Annotated[int, Field(ge=0, le=2)] = 1
    q: Annotated[int, Field(ge=0, le=100)] = 0

    search_space = {"p": IntDistribution(0, 4), "q": IntDistribution(0, 2)}

    def min_bars(self, horizon: int) -> int:
        return 30 + self.p + self.q + horizon

    def fit(self, history: History, horizon: int) -> None:
        self.features = Features(history, columns=())
        self.varying = self.features(history).any(axis=0)
        self.first_close = history.bars["close"].iloc[0]
        # With sentiment each step has its own model, so that a long horizon does not blind the first step.
        lags = range(1, horizon + 1) if self.varying.any() else [horizon]
        self.models = {lag: self._fitted(history, lag) for lag in lags}

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        forecasts = np.empty((len(origins), max(self.models)))
        for lag in sorted(self.models, reverse=True):
            forecasts[:, :lag] = self._filtered(history, origins, lag)
        return np.asarray(self.first_close * np.exp(forecasts[:, :horizon] * self.features.return_scale))

    def _fitted(self, history: History, lag: int) -> Any:
        from darts import TimeSeries
        from darts.models import ARIMA

        regressors = self.regressors(history, lag)
        covariates = None if regressors is None else TimeSeries.from_values(regressors)
        with warnings.catch_warnings():
            # Near a random walk the likelihood is flat and statsmodels says so; validation judges the fit.
            warnings.filterwarnings("ignore", module="statsmodels")
            series = TimeSeries.from_values(self.levels(history))
            return ARIMA(self.p, self.d, self.q).fit(series, future_covariates=covariates)

    def _filtered(self, history: History, origins: np.ndarray, lag: int) -> np.ndarray:
        """One pass of the Kalman filter gives the state after every origin, which then steps forward."""
        fitted = self.models[lag].model
        levels = np.append(self.levels(history), np.full(lag, np.nan))
        system = fitted.model.clone(levels, exog=self.regressors(history, lag)).filter(fitted.params, return_ssm=True)

        offsets = np.broadcast_to(system.obs_intercept[0], levels.shape)
        states = system.predicted_state[:, origins + 1]
        forecasts = np.empty((len(origins), lag))
        for step in range(lag):
            forecasts[:, step] = system.design[0, :, 0] @ states + offsets[origins + 1 + step]
            states = system.transition[:, :, 0] @ states
        return forecasts

    def levels(self, history: History) -> np.ndarray:
        """Log prices in units of a typical return, so that the optimiser treats every coin alike."""
        return np.asarray(np.log(history.bars["close"] / self.first_close) / self.features.return_scale)

    def regressors(self, history: History, lag: int) -> np.ndarray | None:
        """Sentiment lagged by the step that is forecast, so that it is known at the origin."""
        if not self.varying.any():
            return None
        regressors = np.pad(self.features(history)[:, self.varying], ((lag, 0), (0, 0)))
        # The model differences its regressors along with the prices; summed, sentiment explains the returns.
        for _ in range(self.d):
            regressors = regressors.cumsum(axis=0)
        return regressors
