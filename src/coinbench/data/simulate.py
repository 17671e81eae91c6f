"""A made-up coin whose sentiment has a known effect."""

import numpy as np
import pandas as pd

from coinbench.data.spec import Simulation

LAST_DAY = "2023-12-31"


def simulate(simulation: Simulation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Daily bars on a geometric random walk, and a daily score that is correlated with the next day's return."""
    mood, surprise, upper, lower, activity = np.random.default_rng(simulation.seed).normal(size=(5, simulation.days))
    correlation, volatility = simulation.correlation, simulation.volatility
    returns = volatility * (correlation * np.append(0, mood[:-1]) + np.sqrt(1 - correlation**2) * surprise)
    close = simulation.price * np.exp(returns.cumsum())
    opening = np.append(simulation.price, close[:-1])

    days = pd.date_range(end=LAST_DAY, periods=simulation.days, tz="UTC", name="time", unit="us")
    bars = {
        "open": opening,
        "high": np.maximum(opening, close) * np.exp(volatility * np.abs(upper) / 2),
        "low": np.minimum(opening, close) * np.exp(-volatility * np.abs(lower) / 2),
        "close": close,
        "volume": 1000 * np.exp(0.3 * activity + 0.3 * np.abs(returns) / volatility),
    }
    return pd.DataFrame(bars, days), pd.DataFrame({"score": mood / 4}, days)
