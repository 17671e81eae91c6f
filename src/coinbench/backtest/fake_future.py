"""Makes up another future for a history, for the audit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.plugins.history import BAR_COLUMNS, History

WILD_STEP = 0.02


@dataclass(frozen=True)
class FakeFuture:
    cut: int
    """The last row that stays true."""
    direction: int
    """1 for a rise, -1 for a fall."""
    size: float | None = None
    """Of its moves, in typical returns. None is a jump and then a trend far beyond any price so far."""
    variant: int = 0
    """Picks its random noise."""


def typical_return(history: History, cut: int) -> float:
    return float(np.abs(np.diff(np.log(history.bars["close"].to_numpy()[: cut + 1]))).mean())


def with_future(history: History, future: FakeFuture) -> History:
    """A history of the same shape, whose rows after the cut owe nothing to the true ones."""
    generator = np.random.default_rng([int(future.cut), future.direction + 1, future.variant])
    first, count = future.cut + 1, len(history) - future.cut - 1
    bars, observed = history.bars[BAR_COLUMNS].to_numpy(copy=True), history.observed.to_numpy(copy=True)

    # A jump and then a climb or a fall, so that the next move's sign and the series' extremes both change.
    step = WILD_STEP if future.size is None else future.size * typical_return(history, future.cut)
    trend = np.linspace(1, 5, count) if future.size is None else 3 * step
    level = np.exp(future.direction * trend + generator.uniform(-step, step, count))
    close = history.bars["close"].iloc[future.cut] * level
    opening = close * np.exp(generator.uniform(-step, step, count))
    rise, fall = generator.uniform(1, 1 + step, (2, count))
    volume = (np.nan_to_num(history.bars["volume"].iloc[:first].mean()) + generator.random(count)) * level
    fake = [opening, np.maximum(opening, close) * rise, np.minimum(opening, close) / fall, close, volume]
    bars[first:] = np.where(np.isnan(bars[first:]), np.nan, np.column_stack(fake))
    observed[first:] = np.append(future.direction > 0, generator.random(count - 1) < 0.9)

    index, sentiment = history.bars.index, history.sentiment
    if sentiment is not None:
        values = sentiment.to_numpy(copy=True)
        for column in values.T:
            column[first:] = _drawn_from(column[:first], count, future.direction, generator)
        sentiment = pd.DataFrame(values, index, sentiment.columns)
    is_observed = pd.Series(observed, index, name=history.observed.name)
    return History(pd.DataFrame(bars, index, BAR_COLUMNS), is_observed, history.interval, sentiment)


def _drawn_from(past: np.ndarray, count: int, direction: int, generator: np.random.Generator) -> np.ndarray:
    """Values that the column has had, its extreme first, so that an honest forecaster meets nothing illegal."""
    past = past[~np.isnan(past)]
    if not len(past) or past.min() == past.max():
        past = np.append(past, [0.0, 1.0])
    return np.append(past.max() if direction > 0 else past.min(), generator.choice(past, count - 1))
