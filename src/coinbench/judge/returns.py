"""One cell's forecasts at one step, as arrays of log returns, with the losses and the figures that follow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.backtest.metrics import OUTPUT_COLUMNS, placebo_changes
from coinbench.plugins.losses import LOSSES, NO_CHANGE, SQUARED, Loss


@dataclass(frozen=True, eq=False)
class Returns:
    """The last axis of each array is the targets'."""

    origins: pd.DatetimeIndex
    targets: pd.DatetimeIndex
    closes: np.ndarray
    """The actual ones."""
    actual: np.ndarray
    forecast: np.ndarray
    """By seed."""
    losses: Mapping[Loss, np.ndarray]
    """By seed. Without quantiles there is no pinball loss."""
    placebo_losses: Mapping[Loss, np.ndarray]
    """By placebo copy of the feed, as means over the seeds."""
    placebo_handicaps: Mapping[Loss, np.ndarray]
    """As one row: how much more the placebos' forecasts would lose if neither they nor the real ones knew anything."""
    breaches: np.ndarray | None
    """The share of seeds whose lowest quantile the return fell below, and then whose highest it rose above."""

    def __getitem__(self, chosen: np.ndarray) -> "Returns":
        def cut(losses: Mapping[Loss, np.ndarray]) -> dict[Loss, np.ndarray]:
            return {loss: own[:, chosen] for loss, own in losses.items()}

        series = self.origins[chosen], self.targets[chosen], self.closes[chosen], self.actual[chosen]
        breaches = None if self.breaches is None else self.breaches[:, chosen]
        losses = cut(self.losses), cut(self.placebo_losses), cut(self.placebo_handicaps)
        return Returns(*series, self.forecast[:, chosen], *losses, breaches)

    def errors(self) -> dict[str, float]:
        """Each is computed for each seed, and then averaged."""
        relative = np.expm1(self.forecast - self.actual)
        misses, return_rmse = self.closes * relative, np.sqrt(self.losses[SQUARED].mean(axis=1))
        # Where the price never moves, naive has no error to improve on.
        skill = 1 - return_rmse / (np.sqrt(np.mean(self.actual**2)) or np.nan)
        mse = np.mean(misses**2, axis=1)
        by_seed = {"skill": skill, "return_rmse": return_rmse, "rmse": np.sqrt(mse), "mse": mse}
        by_seed |= {"mae": np.abs(misses), "mape": 100 * np.abs(relative)}
        spread = float(pd.Series(skill).std())
        return {name: float(own.mean()) for name, own in by_seed.items()} | {"skill_sd": spread}

    def trailing_sizes(self, half_life: float) -> np.ndarray:
        """For each target, an average of the sizes of the returns before it, which starts from the mean of all."""
        sizes = np.abs(self.actual)
        return np.asarray(pd.Series(np.append(sizes.mean(), sizes[:-1])).ewm(halflife=half_life, adjust=False).mean())

    def direction_accuracy(self) -> float:
        """The share of calls that were right, where both the forecast and the price moved."""
        called = (np.abs(self.forecast) > NO_CHANGE) & (self.actual != 0)
        right = called & (np.sign(self.forecast) == np.sign(self.actual))
        calling = called.any(axis=1)
        if not (calling.any() and np.isfinite(self.forecast).all()):
            return np.nan
        return float(np.mean(right.sum(axis=1)[calling] / called.sum(axis=1)[calling]))


def returns_by_step(forecasts: pd.DataFrame | None, with_placebos: pd.DataFrame | None = None) -> dict[int, Returns]:
    """`with_placebos` has the same rows as they were stored."""
    if forecasts is None:
        return {}
    changes = None if with_placebos is None else placebo_changes(with_placebos)
    return {
        step: _returns(forecasts.iloc[rows], None if changes is None else changes[:, rows])
        for step, rows in forecasts.groupby("horizon").indices.items()
    }


def score(forecasts: pd.DataFrame) -> pd.DataFrame:
    """The errors at each step."""
    steps = returns_by_step(forecasts)
    return pd.DataFrame([{"targets": len(own.actual), **own.errors()} for own in steps.values()], list(steps))


def _returns(rows: pd.DataFrame, placebo_changes: np.ndarray | None) -> Returns:
    seeds = rows["seed"].nunique()
    ratios = rows.reindex(columns=["actual", *OUTPUT_COLUMNS]).to_numpy() / rows[["origin_close"]].to_numpy()
    logs = np.log(np.where((ratios > 0) & np.isfinite(ratios), ratios, np.nan)).reshape(seeds, -1, ratios.shape[1])
    actual, outputs = logs[0, :, 0].copy(), logs[..., 1:]

    possible = [loss for loss in LOSSES.values() if not loss.needs_quantiles or np.isfinite(outputs).all()]

    def scored(by: Callable[..., np.ndarray], own: np.ndarray) -> np.ndarray:
        return by(own[..., 0], own[..., 1:], actual)

    losses, placebo_losses, handicaps = {loss: scored(loss.by_target, outputs) for loss in possible}, {}, {}
    if placebo_changes is not None and np.isfinite(placebo_changes).all():
        # Quantiles that come from past errors move with the point forecast.
        placebos = outputs + placebo_changes.reshape(len(placebo_changes), seeds, len(actual), -1)
        for loss in possible:
            placebo_losses[loss] = scored(loss.by_target, placebos).mean(axis=1)
            extra = scored(loss.by_chance, placebos) - scored(loss.by_chance, outputs)
            handicaps[loss] = extra.mean(axis=(0, 1))[None]
    breaches = np.mean([actual < outputs[..., 1], actual > outputs[..., -1]], axis=1)
    first_seed = rows[: len(actual)]
    return Returns(
        origins=pd.DatetimeIndex(first_seed["origin"]),
        targets=pd.DatetimeIndex(first_seed["target"]),
        closes=first_seed["actual"].to_numpy(),
        actual=actual,
        forecast=outputs[..., 0].copy(),
        losses=losses,
        placebo_losses=placebo_losses,
        placebo_handicaps=handicaps,
        breaches=breaches if np.isfinite(outputs).all() else None,
    )
