"""Rank correlations, on which the audits of the data rest. Ranks make them blind to units and to outliers."""

import numpy as np
import pandas as pd


def standard_ranks(values: np.ndarray | pd.Series) -> np.ndarray:
    """Ranks with a mean of 0 and a variance of 1. A missing value is 0, and so is all of a constant series."""
    ranks = pd.Series(np.asarray(values, dtype=float)).rank()
    return np.asarray(((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0))


def paired_ranks(one: pd.Series, other: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The standard ranks of two series on one index, in the rows where both have a value."""
    both = one.notna() & other.notna()
    return standard_ranks(one[both]), standard_ranks(other[both])


def correlation(one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Of two series with a mean of 0, with a standard error that allows for clusters of volatility."""
    size = np.sqrt((one @ one) * (other @ other))
    if not size > 1e-9:
        return 0.0, np.inf
    return float(one @ other / size), float(np.linalg.norm(one * other) / size)


def lagged(values: np.ndarray, bars: int) -> np.ndarray:
    """The value so many bars earlier, or later if negative, and 0 beyond the ends."""
    return np.asarray(pd.Series(values).shift(bars, fill_value=0.0))


def unexplained(values: np.ndarray, causes: list[np.ndarray]) -> np.ndarray:
    """What a linear regression on the causes leaves over."""
    inputs = np.column_stack(causes)
    return np.asarray(values - inputs @ np.linalg.lstsq(inputs, values)[0])
