"""Makes up another future for a history, for the audit."""

import numpy as np
import pandas as pd

from coinbench.history import PRICE_COLUMNS, History


def typical_return(history: History, cut: int) -> float:
    return float(np.abs(np.diff(np.log(history.bars["close"].to_numpy()[: cut + 1]))).mean())


def alter_after(history: History, cut: int, direction: int, gentle: bool = False) -> History:
    """A history of the same shape whose rows after `cut` lead upward or downward, and owe nothing to the true ones."""
    generator = np.random.default_rng([int(cut), direction + 1])
    later, count = slice(cut + 1, None), len(history) - cut - 1
    altered, past = history.copy(), history.head(cut + 1)

    # A jump and then a climb or a fall, so that the next move's sign and the series' extremes both change.
    step = typical_return(history, cut) if gentle else 0.02
    trend = 3 * step if gentle else np.linspace(1, 5, count)
    level = np.exp(direction * trend + generator.uniform(-step, step, count))
    close = past.bars["close"].iloc[-1] * level
    opening, (rise, fall) = (
        close * np.exp(generator.uniform(-step, step, count)),
        generator.uniform(1, 1 + step, (2, count)),
    )
    prices = [opening, np.maximum(opening, close) * rise, np.minimum(opening, close) / fall, close]
    volume = (np.nan_to_num(past.bars["volume"].mean()) + generator.random(count)) * level
    bars = pd.DataFrame(dict(zip(PRICE_COLUMNS, prices, strict=True))).assign(volume=volume)
    altered.bars.iloc[later] = np.where(history.bars.iloc[later].notna(), bars[history.bars.columns], np.nan)
    altered.observed.iloc[later] = np.append(direction > 0, generator.random(count - 1) < 0.9)

    if altered.sentiment is not None and past.sentiment is not None:
        drawn = [
            _drawn_from(column.dropna().to_numpy(), count, direction, generator) for _, column in past.sentiment.items()
        ]
        altered.sentiment.iloc[later] = np.column_stack(drawn)
    return altered


def _drawn_from(past: np.ndarray, count: int, direction: int, generator: np.random.Generator) -> np.ndarray:
    """Values that the column has had, its extreme first, so that an honest forecaster meets nothing illegal."""
    if len(np.unique(past)) < 2:
        past = np.append(past, [0.0, 1.0])
    return np.append(past.max() if direction > 0 else past.min(), generator.choice(past, count - 1))
