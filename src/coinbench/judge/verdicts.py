"""The verdicts on one board: each cell against a reference, and against its twin without sentiment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coinbench.base.cell_name import NAIVE, NO_SENTIMENT, CellName
from coinbench.judge import significance
from coinbench.judge.returns import Returns
from coinbench.judge.suspicion import volatility_yardstick
from coinbench.plugins.losses import NO_CHANGE, SQUARED, Loss

# No cell can have this name, as it has no sentiment source.
_YARDSTICK = CellName("volatility", "")

Rivals = Mapping[CellName, CellName]
"""For each cell, the one that it is compared with."""
Figures = Iterator[tuple[CellName, str, object]]
"""A cell, a column of the leaderboard, and the value there."""


@dataclass(frozen=True, eq=False)
class Board:
    step: int
    loss: Loss
    cells: Mapping[CellName, Returns]
    """Only those that are `ok`: any other gets no verdict."""
    twins: Rivals
    planned: frozenset[CellName]
    """Every row that counts as a comparison, so that a row that fails or never runs makes no win easier."""
    moves: Returns | None
    """The returns over one bar."""

    def verdicts(self, against: CellName | None) -> Mapping[CellName, dict[str, object]]:
        rows = defaultdict[CellName, dict[str, object]](dict)
        for name, column, value in self._figures(against) if NAIVE in self.cells else ():
            rows[name][column] = value
        return rows

    @cached_property
    def _losses(self) -> dict[CellName, np.ndarray]:
        """By seed and target."""
        return {name: own for name, cell in self.cells.items() if (own := cell.losses(self.loss)) is not None}

    def _figures(self, against: CellName | None) -> Figures:
        losses, actual = self._losses, self.cells[NAIVE].actual
        versus = {name: against for name in losses if against is not None and against in losses}
        pairs = {name: twin for name, twin in self.twins.items() if name in losses and twin in losses}
        for column, rivals in (("gain", versus), ("sentiment_gain", pairs)):
            for name, rival in rivals.items():
                yield name, column, self.loss.gain(losses[name].mean(axis=1), losses[rival].mean(axis=1))
        if not (significance.is_testable(len(actual), self.step) and actual.any()):
            return
        with_feed = sum(name.sentiment != NO_SENTIMENT for name in self.planned)
        yield from self._tests("", versus, len(self.planned) - 1, win="better", defeat="worse")
        yield from self._tests("sentiment_", pairs, with_feed, win="helps", defeat="hurts")
        yield from self._intervals(versus, pairs)
        yield from self._directions()
        if 0 < len(losses) <= significance.MAX_CELLS_FOR_CONFIDENCE_SET:
            means = np.column_stack([own.mean(axis=0) for own in losses.values()])
            for name, is_in in zip(losses, significance.confidence_set(means, self.step), strict=True):
                yield name, "confidence_set", is_in

    def _tests(self, prefix: str, rivals: Rivals, comparisons: int, win: str, defeat: str) -> Figures:
        by_target = {name: own.mean(axis=0) for name, own in self._losses.items()}
        differences = {
            name: significance.diebold_mariano(by_target[name], by_target[rival], self.step)
            for name, rival in rivals.items()
            if name != rival
        }
        raw = np.array([difference.p_value for difference in differences.values()])
        p_values = significance.holm(raw, comparisons - int(np.isfinite(raw).sum()))
        for (name, difference), p_value in zip(differences.items(), p_values, strict=True):
            yield name, f"{prefix}p_value", p_value
            if p_value < significance.LEVEL:
                yield name, f"{prefix}verdict", win if difference.mean < 0 else defeat
                continue
            yield name, f"{prefix}verdict", "tie"
            # Between equal forecasts there is no gain that a test could have missed.
            if difference.standard_error != 0:
                reference = by_target[rivals[name]].mean(keepdims=True)
                least = np.maximum(reference - difference.detectable(comparisons), 0)
                yield name, f"{prefix}detectable_gain", self.loss.gain(least, reference)

    def _intervals(self, versus: Rivals, pairs: Rivals) -> Figures:
        resampled = {loss: self._resampled(loss) for loss in {SQUARED, self.loss}}
        wanted = [("skill", dict.fromkeys(self.cells, NAIVE), SQUARED)]
        wanted += [("gain", dict(versus), self.loss), ("sentiment_gain", dict(pairs), self.loss)]
        if _YARDSTICK in resampled[self.loss]:
            wanted.append(("gain_over_volatility", dict.fromkeys(self._losses, _YARDSTICK), self.loss))
        for column, rivals, loss in wanted:
            for name, rival in rivals.items():
                gains = loss.gain(resampled[loss][name], resampled[loss][rival])
                # A resample in which the price never moves has no skill to measure.
                low, high = np.nanquantile(gains, [0.025, 0.975]) if np.isfinite(gains).any() else (np.nan, np.nan)
                yield from ((name, f"{column}_low", low), (name, f"{column}_high", high))

    def _resampled(self, loss: Loss) -> dict[CellName, np.ndarray]:
        """Mean losses by resample and seed. All cells are resampled on the same targets."""
        losses = {name: own for name, cell in self.cells.items() if (own := cell.losses(loss)) is not None}
        if not losses:
            return {}
        if loss.needs_quantiles and self.moves:
            losses[_YARDSTICK] = volatility_yardstick(self.cells[NAIVE], self.moves)[None]
        means = significance.resampled_means(np.concatenate(list(losses.values())).T, self.step)
        seeds = np.cumsum(list(map(len, losses.values())))
        return dict(zip(losses, np.split(means, seeds[:-1], axis=1), strict=True))

    def _directions(self) -> Figures:
        p_values = []
        for cell in self.cells.values():
            forecast = cell.forecast.mean(axis=0)
            called = (np.abs(forecast) > NO_CHANGE) & (cell.actual != 0)
            p_values.append(significance.direction_p_value(cell.actual[called], forecast[called], self.step))
        corrected = significance.holm(np.array(p_values), len(self.planned) - len(self.cells))
        return ((name, "direction_p_value", p_value) for name, p_value in zip(self.cells, corrected, strict=True))
