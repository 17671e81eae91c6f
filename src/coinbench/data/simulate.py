"""A made-up coin whose sentiment has a known effect."""

import numpy as np
import pandas as pd

from coinbench.data.spec import Simulation

LAST_DAY = "2023-12-31"


def simulate(simulation: Simulation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Daily bars on a geometric random walk, and a daily score that is correlated with the next day's return."""
    generator = np.random.default_rng(simulation.seed)
    mood, surprise, upper, lower, activity = generator.normal(size=(5, simulation.days))
    for day in range(1, simulation.days if simulation.persistence else 0):
        mood[day] = simulation.persistence * mood[day - 1] + np.sqrt(1 - simulation.persistence**2) * mood[day]
    if simulation.fat_tails:
        surprise = _clustered(generator.standard_t(4, simulation.days) / np.sqrt(2))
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


def _clustered(shocks: np.ndarray) -> np.ndarray:
    """GARCH(1,1) with a variance of 1 in the long run, and weights like those of daily crypto returns."""
    surprises, variance = np.empty_like(shocks), 1.0
    for day, shock in enumerate(shocks):
        surprises[day] = np.sqrt(variance) * shock
        variance = 0.05 + 0.1 * surprises[day] ** 2 + 0.85 * variance
    return surprises
