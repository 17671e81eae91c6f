"""Checks that a fitted forecaster's forecasts do not depend on the data after their origin."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.history import PRICE_COLUMNS, History
from coinbench.intervals import show_time

SPREAD_CUTS = 5
NEIGHBOURS = 3
# As a share of a typical return: far above float32 rounding, and far below any gain worth having.
TOLERANCE = 1e-4
ABOVE_NOISE = 10

Predict = Callable[[History, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Leak:
    origin: pd.Timestamp
    difference: float
    """Between the logs of the two forecasts."""

    def __str__(self) -> str:
        change = f"moved by {100 * self.difference:.3g}%" if np.isfinite(self.difference) else "became undefined"
        return f"the forecast from {show_time(self.origin)} {change} when only later data was changed"


def choose_cuts(history: History, backtest: range) -> np.ndarray:
    """Origins spread over the backtest, and the last one before a gap ends, where a backward fill would show."""
    origins = np.array(backtest)
    cuts = [origins[np.linspace(0, len(origins) - 1, SPREAD_CUTS).round().astype(int)]]
    known = [history.observed] + ([] if history.sentiment is None else [history.sentiment.notna().all(axis=1)])
    for present in (column.to_numpy() for column in known):
        cuts.append(origins[~present[origins] & present[origins + 1]][:1])
    return np.unique(np.concatenate(cuts))


def audited(
    predict: Predict, history: History, origins: np.ndarray, cuts: Sequence[int]
) -> tuple[np.ndarray, Leak | None]:
    """The forecasts, and the largest leak at any cut. `predict` must start afresh, with the same seed, each time."""
    # Short calls around each cut are cheap. Every altered call comes first, so that none can recall the true future.
    calls = {cut: origins[np.abs(origins - cut) <= NEIGHBOURS] for cut in cuts}
    altered = {cut: _altered_forecasts(predict, history, cut, own) for cut, own in calls.items()}
    true = {cut: predict(history, own) for cut, own in calls.items()}
    forecasts = predict(history, origins)
    tolerances = {cut: TOLERANCE * _typical_return(history, cut) + 1e-12 for cut in cuts}

    def leaks(noise: float) -> Iterator[Leak]:
        for cut, own in calls.items():
            moved = np.max([_log_differences(true[cut], other) for other in altered[cut]], axis=0)[own <= cut]
            if moved.max() > tolerances[cut] + noise:
                yield Leak(history.bars.index[own[moved.argmax()]], float(moved.max()))

    # They stand for the scored call only if they agree with it. If not, that very call is audited.
    agree = (_log_differences(true[c], forecasts[np.isin(origins, calls[c])]).max() <= tolerances[c] for c in cuts)
    if not any(leaks(0.0)) and not all(agree):
        calls, true = dict.fromkeys(cuts, origins), dict.fromkeys(cuts, forecasts)
        altered = {cut: _altered_forecasts(predict, history, cut, origins) for cut in cuts}
    if not any(leaks(0.0)):
        return forecasts, None
    # A forecaster that ignores the seed differs even from itself, and only what stands far above that is a leak.
    repeats = [_log_differences(true[cut], predict(history, own)).max() for cut, own in calls.items() for _ in range(3)]
    return forecasts, max(leaks(ABOVE_NOISE * max(repeats)), key=lambda leak: leak.difference, default=None)


def _altered_forecasts(predict: Predict, history: History, cut: int, origins: np.ndarray) -> list[np.ndarray]:
    return [predict(alter_after(history, cut, direction), origins) for direction in (1, -1)]


def alter_after(history: History, cut: int, direction: int) -> History:
    """A history of the same shape in which every column differs after row `cut`, upward or downward."""
    generator = np.random.default_rng([int(cut), direction + 1])
    later, count = slice(cut + 1, None), len(history) - cut - 1
    altered = history.copy()

    # A jump and then a climb or a fall, so that the next move's sign and the series' extremes both change.
    level = direction * np.linspace(1, 5, count) + generator.normal(0, 0.02, count)
    close = history.bars["close"].to_numpy()[later] * np.exp(level)
    opening, rise, fall = (
        close * np.exp(generator.normal(0, 0.02, count)),
        *generator.uniform(1, 1.05, (2, count)),
    )
    prices = [opening, np.maximum(opening, close) * rise, np.minimum(opening, close) / fall, close]
    volume = (history.bars["volume"].to_numpy()[later] + generator.random(count)) * np.exp(level)
    bars = pd.DataFrame(dict(zip(PRICE_COLUMNS, prices, strict=True))).assign(volume=volume)
    altered.bars.iloc[later] = np.where(history.bars.iloc[later].notna(), bars[history.bars.columns], np.nan)
    altered.observed.iloc[later] = np.append(direction > 0, generator.random(count - 1) < 0.9)

    if altered.sentiment is not None:
        past = altered.sentiment.iloc[: cut + 1]
        drawn = [_drawn_from(past[column].dropna().to_numpy(), count, direction, generator) for column in past]
        altered.sentiment.iloc[later] = np.column_stack(drawn)
    return altered


def _drawn_from(past: np.ndarray, count: int, direction: int, generator: np.random.Generator) -> np.ndarray:
    """Values that the column has had, its extreme first, so that an honest forecaster meets nothing illegal."""
    if len(np.unique(past)) < 2:
        past = np.append(past, [0.0, 1.0])
    return np.append(past.max() if direction > 0 else past.min(), generator.choice(past, count - 1))


def _log_differences(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The largest difference in each row. A forecast that is undefined on one side only differs without bound."""
    with np.errstate(divide="ignore", invalid="ignore"):
        differences = np.nan_to_num(np.abs(np.log(other / one)), nan=np.inf, posinf=np.inf)
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.asarray(np.where(same, 0.0, differences).reshape(len(one), -1).max(axis=1))


def _typical_return(history: History, cut: int) -> float:
    return float(np.abs(np.diff(np.log(history.bars["close"].to_numpy()[: cut + 1]))).mean())
