import warnings
from typing import TYPE_CHECKING

import numpy as np

from coinbench import Features, Forecaster, History, register

if TYPE_CHECKING:
    from arch.univariate.base import ARCHModelResult

# The mean, omega, alpha, beta and degrees of freedom, for returns with a variance of 1.
TYPICAL = np.array([0.0, 0.05, 0.1, 0.85, 5.0])
SIMULATED_PATHS = 20_000


@register("garch")
class Garch(Forecaster):
    """GARCH(1,1) with a constant mean and Student's t errors, fitted by arch: the yardstick for quantiles."""

    deterministic = True

    def min_bars(self, horizon: int) -> int:
        return 30

    def fit(self, history: History, horizon: int) -> None:
        self.return_scale = Features(history).return_scale
        returns = self._returns(history)
        # A price that never moves has no likelihood to maximise.
        fitted = _most_likely(returns) if returns.any() else None
        self.mean, self.omega, self.alpha, self.beta, self.freedom = TYPICAL if fitted is None else fitted.params
        self.first_variance = 1.0 if fitted is None else np.asarray(fitted.conditional_volatility)[0] ** 2

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        drift = self.mean * self.return_scale * np.arange(1, horizon + 1)
        return np.asarray(history.bars["close"].to_numpy()[origins, None] * np.exp(drift))

    def predict_quantiles(self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray) -> np.ndarray:
        spread = self.return_scale * self._spread(self._next_variance(history)[origins], horizon)
        centre = self.predict_many(history, origins, horizon)
        return np.asarray(centre[..., None] * np.exp(spread[..., None] * self._unit_quantiles(horizon, levels)))

    def _returns(self, history: History) -> np.ndarray:
        """Between observed bars, in units of a typical return, so that the optimiser treats every coin alike."""
        return np.asarray(np.diff(np.log(history.bars["close"][history.observed])) / self.return_scale)

    def _next_variance(self, history: History) -> np.ndarray:
        """For each bar. arch's own filter takes its start and its bounds from the whole series, which is look-ahead."""
        from scipy.signal import lfilter

        news = self.omega + self.alpha * (self._returns(history) - self.mean) ** 2
        variance = lfilter([1], [1, -self.beta], np.append(self.first_variance, news))
        return np.asarray(variance[(history.observed.to_numpy().cumsum() - 1).clip(0)])

    def _spread(self, next_variance: np.ndarray, horizon: int) -> np.ndarray:
        """The standard deviation of the return up to each step."""
        variances = [next_variance]
        for _ in range(horizon - 1):
            variances.append(self.omega + (self.alpha + self.beta) * variances[-1])
        return np.asarray(np.sqrt(np.column_stack(variances).cumsum(axis=1)))

    def _unit_quantiles(self, horizon: int, levels: np.ndarray) -> np.ndarray:
        """Of the return up to each step, over its spread. A sum of steps has no closed form, so it is simulated."""
        from scipy import stats

        errors = stats.t(self.freedom, scale=np.sqrt(1 - 2 / self.freedom))
        evenly_drawn = errors.ppf((np.arange(SIMULATED_PATHS) + 0.5) / SIMULATED_PATHS)
        generator, quantiles = np.random.default_rng(0), []
        total, variance = np.zeros(SIMULATED_PATHS), np.ones(SIMULATED_PATHS)
        for step, spread in enumerate(self._spread(np.ones(1), horizon)[0]):
            shock = np.sqrt(variance) * generator.permutation(evenly_drawn)
            total, variance = total + shock, self.omega + self.alpha * shock**2 + self.beta * variance
            quantiles.append(np.quantile([total, -total], levels) / spread if step else errors.ppf(levels))
        return np.array(quantiles)


def _most_likely(returns: np.ndarray) -> "ARCHModelResult | None":
    """The better of two starts. Without clusters the likelihood is flat, and the optimiser can run off."""
    from arch import arch_model

    model = arch_model(returns, dist="t", rescale=False)
    # arch changes the process's warning filters, and this puts them back. It passes over a start that is out of bounds.
    with warnings.catch_warnings(action="ignore"):
        fits = [model.fit(starting_values=start, disp="off", show_warning=False) for start in (None, TYPICAL)]
    return max((fit for fit in fits if fit.convergence_flag == 0), key=lambda fit: fit.loglikelihood, default=None)
