import warnings
from typing import Annotated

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
        from darts import TimeSeries
        from darts.models import ARIMA

        self.lag = horizon
        self.features = Features(history, columns=())
        self.varying = self.features(history).any(axis=0)
        self.first_close = history.bars["close"].iloc[0]

        regressors = self.regressors(history)
        covariates = None if regressors is None else TimeSeries.from_values(regressors)
        self.model = ARIMA(self.p, self.d, self.q)
        with warnings.catch_warnings():
            # Near a random walk the likelihood is flat and statsmodels says so; validation judges the fit.
            warnings.filterwarnings("ignore", module="statsmodels")
            self.model.fit(TimeSeries.from_values(self.levels(history)), future_covariates=covariates)

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        """One pass of the Kalman filter gives the state after every origin, which then steps forward."""
        fitted = self.model.model
        levels = np.append(self.levels(history), np.full(self.lag, np.nan))
        system = fitted.model.clone(levels, exog=self.regressors(history)).filter(fitted.params, return_ssm=True)

        offsets = np.broadcast_to(system.obs_intercept[0], levels.shape)
        states = system.predicted_state[:, origins + 1]
        forecasts = np.empty((len(origins), horizon))
        for step in range(horizon):
            forecasts[:, step] = system.design[0, :, 0] @ states + offsets[origins + 1 + step]
            states = system.transition[:, :, 0] @ states
        return np.asarray(self.first_close * np.exp(forecasts * self.features.return_scale))

    def levels(self, history: History) -> np.ndarray:
        """Log prices in units of a typical return, so that the optimiser treats every coin alike."""
        return np.asarray(np.log(history.bars["close"] / self.first_close) / self.features.return_scale)

    def regressors(self, history: History) -> np.ndarray | None:
        """Sentiment lagged by the horizon, so that every step's regressor is known at the origin."""
        if not self.varying.any():
            return None
        regressors = np.pad(self.features(history)[:, self.varying], ((self.lag, 0), (0, 0)))
        # The model differences its regressors along with the prices; summed, sentiment explains the returns.
        for _ in range(self.d):
            regressors = regressors.cumsum(axis=0)
        return regressors
