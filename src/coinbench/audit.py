"""Checks that a fitted forecaster's forecasts do not depend on the data after their origin."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.alteration import alter_after, typical_return
from coinbench.history import History
from coinbench.intervals import show_time

SPREAD_CUTS = 5
NEIGHBOURS = 3
# As a share of a typical return: far above float32 rounding, and far below any gain worth having.
TOLERANCE = 1e-4
DRAWS = 10
ABOVE_NOISE = 5

Predict = Callable[[History, np.ndarray, int], np.ndarray]
"""Starts afresh at each call. The number picks its random draws, and 0 is the seed's own."""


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
    """The forecasts, and a leak if there is one at any cut."""
    # Short calls around each cut are cheap. Every altered call comes first, so that none can recall the true future.
    calls = {cut: origins[np.abs(origins - cut) <= NEIGHBOURS] for cut in cuts}
    probes = _probes(predict, history, calls)
    true = {cut: predict(history, own, 0) for cut, own in calls.items()}
    forecasts = predict(history, origins, 0)
    leak = _leak(predict, history, probes, true)

    # They stand for the scored call only if they agree with it. If not, that very call is audited.
    gaps = {cut: np.abs(_log_changes(true[cut], forecasts[np.isin(origins, own)])).max() for cut, own in calls.items()}
    if leak is None and any(gap > _tolerance(history, cut) for cut, gap in gaps.items()):
        probes = _probes(predict, history, dict.fromkeys(cuts, origins))
        leak = _leak(predict, history, probes, dict.fromkeys(cuts, forecasts))
    return forecasts, leak


@dataclass(frozen=True, eq=False)
class _Probe:
    """The forecasts from some origins, on a history that is altered after the cut."""

    cut: int
    direction: int
    gentle: bool
    origins: np.ndarray
    forecasts: np.ndarray


def _probes(predict: Predict, history: History, calls: Mapping[int, np.ndarray]) -> list[_Probe]:
    return [_probe(predict, history, cut, direction, own) for cut, own in calls.items() for direction in (1, -1)]


def _probe(predict: Predict, history: History, cut: int, direction: int, origins: np.ndarray) -> _Probe:
    # An honest forecaster may refuse a move that no market has made, and is then given an ordinary one.
    with suppress(Exception):
        return _Probe(cut, direction, False, origins, predict(alter_after(history, cut, direction), origins, 0))
    return _Probe(cut, direction, True, origins, predict(alter_after(history, cut, direction, True), origins, 0))


def _leak(predict: Predict, history: History, probes: list[_Probe], true: Mapping[int, np.ndarray]) -> Leak | None:
    moves = {
        probe: np.abs(_log_changes(true[probe.cut], probe.forecasts))[probe.origins <= probe.cut] for probe in probes
    }
    for probe in sorted(probes, key=lambda probe: -moves[probe].max()):
        moved = moves[probe] > _tolerance(history, probe.cut)
        if moved.any() and (leaking := moved & _moves_whatever_the_draw(predict, history, probe)).any():
            sizes = np.where(leaking, moves[probe], 0).max(axis=1)
            return Leak(history.bars.index[probe.origins[sizes.argmax()]], float(sizes.max()))
    return None


def _moves_whatever_the_draw(predict: Predict, history: History, probe: _Probe) -> np.ndarray:
    """Later data can change which random numbers an honest sampler gets. A leak moves it one way under every draw."""
    altered, origins = alter_after(history, probe.cut, probe.direction, probe.gentle), probe.origins
    draws = range(1, DRAWS + 1)
    changes = np.array([_log_changes(predict(history, origins, n), predict(altered, origins, n)) for n in draws])
    changes = changes[:, origins <= probe.cut].clip(-1e9, 1e9)
    return np.asarray(np.abs(changes.mean(axis=0)) > ABOVE_NOISE * changes.std(axis=0))


def _log_changes(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A row for each origin. A forecast that is undefined on one side only has changed without bound."""
    with np.errstate(divide="ignore", invalid="ignore"):
        changes = np.nan_to_num(np.log(other / one), nan=np.inf, posinf=np.inf, neginf=-np.inf)
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(same, 0.0, changes).reshape(len(one), -1)


def _tolerance(history: History, cut: int) -> float:
    return TOLERANCE * typical_return(history, cut) + 1e-12
