"""The verdicts on one board: each row's accuracy, its signal, and what its feed adds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coinbench.base.cell_name import NAIVE, NO_SENTIMENT, CellName
from coinbench.judge import bootstrap, power
from coinbench.judge.columns import LEVEL
from coinbench.judge.evidence import Evidence
from coinbench.judge.periods import Period, chances
from coinbench.judge.significance import (
    Difference,
    corrected,
    diebold_mariano,
    is_testable,
    placebo_p_value,
    signal_p_value,
)
from coinbench.plugins.losses import SQUARED, Loss

# A one-sided test has no unused tail to absorb its error, so it allows for this many more rows than there are.
ONE_SIDED_MARGIN = 2

Rivals = Mapping[CellName, CellName]
"""For each cell, the one that it is compared with."""
Pairs = dict[CellName, tuple[np.ndarray, np.ndarray]]
"""For each cell, its losses and those that they are compared with, by seed and moment."""
Figures = Iterator[tuple[CellName, str, object]]
"""A cell, a column of the leaderboard, and the value there."""


@dataclass(frozen=True, eq=False)
class Board:
    step: int
    loss: Loss
    against: CellName | None
    cells: Mapping[CellName, Evidence]
    """Only those that are `ok`: any other gets no verdict."""
    twins: Rivals
    planned: frozenset[CellName]
    """Every row that counts as a comparison, so that a row that fails or never runs makes no win easier."""
    with_own_quantiles: frozenset[CellName]
    has_stand_ins: bool
    period: Period | None = None
    yardstick: np.ndarray | None = None
    """The losses of a volatility model, by which a gain is beyond belief."""

    def verdicts(self) -> Mapping[CellName, dict[str, Any]]:
        rows = defaultdict[CellName, dict[str, Any]](dict)
        for name, column, value in self._figures() if NAIVE in self.cells else ():
            rows[name][column] = value
        self._agree_on_the_confidence_set(rows)
        return rows

    @cached_property
    def _targets(self) -> int:
        return int(self.cells[NAIVE].losses[SQUARED].shape[1])

    @cached_property
    def _losses(self) -> dict[CellName, np.ndarray]:
        return {name: cell.losses[self.loss] for name, cell in self.cells.items() if self.loss in cell.losses}

    @cached_property
    def _pairs(self) -> dict[str, Pairs]:
        """By the column that holds the gain."""
        losses, naive = self._losses, self.cells[NAIVE].losses[SQUARED]
        placebos = {name: cell.placebo_losses.get(self.loss) for name, cell in self.cells.items()}
        reference = None if self.against is None else losses.get(self.against)
        others: dict[str, Mapping[CellName, np.ndarray | None]] = {
            "gain": dict.fromkeys(losses, reference),
            "sentiment_gain": {name: losses.get(twin) for name, twin in self.twins.items()},
            "placebo_gain": placebos,
            "gain_over_volatility": dict.fromkeys(losses, self.yardstick),
        }
        return {"skill": {name: (cell.losses[SQUARED], naive) for name, cell in self.cells.items()}} | {
            column: {name: (losses[name], other) for name, other in own.items() if name in losses and other is not None}
            for column, own in others.items()
        }

    def _loss_of(self, column: str) -> Loss:
        return SQUARED if column == "skill" else self.loss

    def _figures(self) -> Figures:
        for column, pairs in self._pairs.items():
            for name, (own, other) in pairs.items():
                yield name, column, self._loss_of(column).gain(own.mean(axis=1), other.mean(axis=1))
        if is_testable(self._targets, self.step) and self.cells[NAIVE].losses[SQUARED].any():
            yield from self._accuracy()
            yield from self._signals()
            yield from self._feeds()
            yield from self._resampled()

    def _accuracy(self) -> Figures:
        comparisons = chances(self.period) * (len(self.planned) - 1)
        found = {name: self._test(pair) for name, pair in self._pairs["gain"].items() if name != self.against}
        agreements = self._agreements() if self.against == NAIVE else {}
        for name, plain in self._corrected({name: own.p_value for name, own in found.items()}, comparisons).items():
            p_value = max(plain, agreements.get(name, 0)) if found[name].mean < 0 else plain
            verdict = "tie" if p_value >= LEVEL else "better" if found[name].mean < 0 else "worse"
            yield from ((name, "p_value", p_value), (name, "verdict", verdict))
            if verdict == "tie":
                yield name, "detectable_gain", power.ACCURACY.detectable_gain(self._targets, self.step, comparisons)

    def _agreements(self) -> dict[CellName, float]:
        """A point forecast can beat naive only by agreeing with the move, and that has the more exact test.

        Diebold-Mariano alone takes a range-bound stretch for skill in a forecaster that reverts to an average.
        """
        exempt = {NAIVE, *(self.with_own_quantiles if self.loss.needs_quantiles else ())}
        found = {name: signal_p_value(cell.agreement[:1]) for name, cell in self.cells.items() if name not in exempt}
        return self._corrected(found, self._one_sided(len(self.planned) - 1))

    def _corrected(self, p_values: Mapping[CellName, float], comparisons: int) -> dict[CellName, float]:
        return corrected(p_values, comparisons, self.has_stand_ins)

    def _one_sided(self, rows: int) -> int:
        return chances(self.period) * (rows + ONE_SIDED_MARGIN)

    def _signals(self) -> Figures:
        comparisons = self._one_sided(len(self.planned) - 1)
        found = {name: signal_p_value(cell.agreement) for name, cell in self.cells.items() if name != NAIVE}
        for name, p_value in self._corrected(found, comparisons).items():
            yield from ((name, "signal_p_value", p_value), (name, "signal", p_value < LEVEL))
            if p_value >= LEVEL:
                detectable = power.SIGNAL.detectable_gain(self._targets, self.step, comparisons)
                yield name, "signal_detectable_gain", detectable

    def _feeds(self) -> Figures:
        """A model and its twin differ by luck in training too. Only the placebos differ by the feed alone."""
        with_feed = sum(name.sentiment != NO_SENTIMENT for name in self.planned)
        comparisons = self._one_sided(with_feed)
        weighted = {name: self.cells[name].placebo_test[self.loss] for name in self._pairs["placebo_gain"]}
        placebos = {
            name: placebo_p_value(own[0], own[1], own[2:], self.step, self.period is None)
            for name, own in weighted.items()
        }
        twins = {name: self._test(pair) for name, pair in self._pairs["sentiment_gain"].items() if name in placebos}
        beats_placebos = self._corrected(placebos, comparisons)
        loses_to_twin = self._corrected({name: own.p_value for name, own in twins.items()}, comparisons)
        yield from ((name, "placebo_p_value", p_value) for name, p_value in beats_placebos.items())
        for name, difference in twins.items():
            p_value, side = (beats_placebos[name], "helps") if difference.mean < 0 else (loses_to_twin[name], "hurts")
            yield name, "sentiment_p_value", p_value
            yield name, "sentiment_verdict", side if p_value < LEVEL else "tie"
            if p_value >= LEVEL:
                detectable = power.PLACEBO.detectable_gain(self._targets, self.step, comparisons)
                yield name, "sentiment_detectable_gain", detectable

    def _test(self, pair: tuple[np.ndarray, np.ndarray]) -> Difference:
        return diebold_mariano(pair[0].mean(axis=0), pair[1].mean(axis=0), self.step)

    def _resampled(self) -> Figures:
        """The intervals and the confidence set. All rows are resampled on the same targets."""
        series = [own for pairs in self._pairs.values() for pair in pairs.values() for own in pair]
        distinct = {id(own): own for own in [*series, *self._losses.values()]}
        stacked = bootstrap.resampled_means(np.concatenate(list(distinct.values())).T, self.step)
        seeds = np.cumsum(list(map(len, distinct.values())))
        means = dict(zip(distinct, np.split(stacked, seeds[:-1], axis=1), strict=True))
        for column, pairs in self._pairs.items():
            for name, (own, other) in pairs.items():
                gains = self._loss_of(column).gain(means[id(own)], means[id(other)])
                # A resample in which the price never moves has no skill to measure.
                gains = gains[np.isfinite(gains)]
                low, high = np.quantile(gains, [0.025, 0.975]) if len(gains) else (np.nan, np.nan)
                yield from ((name, f"{column}_low", low), (name, f"{column}_high", high))
        if 0 < len(self._losses) <= bootstrap.MAX_CELLS_FOR_CONFIDENCE_SET:
            observed = np.array([own.mean() for own in self._losses.values()])
            resampled = np.column_stack([means[id(own)].mean(axis=1) for own in self._losses.values()])
            for name, is_in in zip(self._losses, bootstrap.confidence_set(observed, resampled), strict=True):
                yield name, "confidence_set", bool(is_in)

    def _agree_on_the_confidence_set(self, rows: Mapping[CellName, dict[str, Any]]) -> None:
        """It allows for every pair of rows, so it could keep one that a verdict has shown to be beaten."""
        is_reference_beaten = any(row.get("verdict") == "better" for row in rows.values())
        for name, row in rows.items():
            if row.get("confidence_set") and (
                is_reference_beaten if name == self.against else row.get("verdict") == "worse"
            ):
                row["confidence_set"] = False
