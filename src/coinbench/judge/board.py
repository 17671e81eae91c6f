"""The verdicts on one board: each cell against a reference, and against its twin without sentiment."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from coinbench.cell_name import NAIVE, NO_SENTIMENT, CellName
from coinbench.judge import significance
from coinbench.judge.outcomes import NO_CHANGE, Returns
from coinbench.judge.suspicion import volatility_yardstick

# No cell can have this name, as it has no sentiment source.
_YARDSTICK = CellName("volatility", "")


@dataclass(frozen=True, eq=False)
class Board:
    step: int
    cells: Mapping[CellName, Returns]
    """Only those that are `ok`: any other gets no verdict."""
    twins: Mapping[CellName, CellName]
    planned: frozenset[CellName]
    """Every row that counts as a comparison, so that a row that fails or never runs makes no win easier."""
    moves: Returns | None
    """The returns over one bar."""

    def verdicts(self, against: CellName | None, loss: str) -> dict[str, dict[CellName, object]]:
        """Columns of the leaderboard, each by cell."""
        columns: dict[str, dict[CellName, object]] = {}
        if NAIVE not in self.cells:
            return columns
        actual = self.cells[NAIVE].actual
        testable = significance.is_testable(len(actual), self.step) and actual.any()
        losses = self._losses(loss)
        versus = {name: against for name in losses if against is not None and against in losses}
        pairs = {name: twin for name, twin in self.twins.items() if name in losses and twin in losses}

        with_feed = sum(name.sentiment != NO_SENTIMENT for name in self.planned)
        for prefix, references, words, comparisons in (
            ("", versus, ("better", "worse"), len(self.planned) - 1),
            ("sentiment_", pairs, ("helps", "hurts"), with_feed),
        ):
            gains = {
                name: _gain(losses[name].mean(axis=1), losses[other].mean(axis=1), loss)
                for name, other in references.items()
            }
            columns[f"{prefix}gain"] = dict(gains)
            if testable:
                tests = self._tests({n: o for n, o in references.items() if n != o}, losses, loss, words, comparisons)
                columns |= {prefix + column: values for column, values in tests.items()}
        if testable:
            columns |= self._intervals(versus, pairs, loss)
            columns["direction_p_value"] = self._direction_p_values()
        if testable and 0 < len(losses) <= significance.MAX_CELLS_FOR_CONFIDENCE_SET:
            means = np.column_stack([own.mean(axis=0) for own in losses.values()])
            columns["confidence_set"] = dict(zip(losses, significance.confidence_set(means, self.step), strict=True))
        return columns

    def _losses(self, loss: str) -> dict[CellName, np.ndarray]:
        return {name: own for name, cell in self.cells.items() if (own := cell.losses(loss)) is not None}

    def _tests(
        self,
        references: Mapping[CellName, CellName],
        losses: Mapping[CellName, np.ndarray],
        loss: str,
        words: tuple[str, str],
        comparisons: int,
    ) -> dict[str, dict[CellName, object]]:
        by_target = {name: own.mean(axis=0) for name, own in losses.items()}
        differences = {
            name: significance.diebold_mariano(by_target[name], by_target[other], self.step)
            for name, other in references.items()
        }
        raw = np.array([difference.p_value for difference in differences.values()])
        p_values = significance.holm(raw, comparisons - int(np.isfinite(raw).sum()))
        columns: dict[str, dict[CellName, object]] = {"p_value": {}, "verdict": {}, "detectable_gain": {}}
        for (name, difference), p_value in zip(differences.items(), p_values, strict=True):
            columns["p_value"][name] = p_value
            columns["verdict"][name] = words[difference.mean > 0] if p_value < significance.LEVEL else "tie"
            # Between equal forecasts there is no gain that a test could have missed.
            if columns["verdict"][name] == "tie" and difference.standard_error != 0:
                reference = by_target[references[name]].mean(keepdims=True)
                least = np.maximum(reference - difference.detectable(comparisons), 0)
                columns["detectable_gain"][name] = _gain(least, reference, loss)
        return columns

    def _intervals(
        self, versus: Mapping[CellName, CellName], pairs: Mapping[CellName, CellName], loss: str
    ) -> dict[str, dict[CellName, object]]:
        resampled = {kind: self._resampled(kind) for kind in {"squared", loss}}
        wanted = (
            ("skill", dict.fromkeys(self.cells, NAIVE), "squared"),
            ("gain", versus, loss),
            ("sentiment_gain", pairs, loss),
            (
                "gain_over_volatility",
                dict.fromkeys(resampled[loss] if _YARDSTICK in resampled[loss] else (), _YARDSTICK),
                loss,
            ),
        )
        columns: dict[str, dict[CellName, object]] = {}
        for column, references, kind in wanted:
            for name, other in references.items():
                gains = _gain(resampled[kind][name], resampled[kind][other], kind)
                # A resample in which the price never moves has no skill to measure.
                bounds = np.nanquantile(gains, [0.025, 0.975]) if np.isfinite(gains).any() else (np.nan, np.nan)
                for end, bound in zip(("low", "high"), bounds, strict=True):
                    columns.setdefault(f"{column}_{end}", {})[name] = bound
        return columns

    def _resampled(self, loss: str) -> dict[CellName, np.ndarray]:
        """Mean losses by resample and seed. All cells are resampled on the same targets."""
        losses = self._losses(loss)
        if not losses:
            return {}
        if loss == "pinball" and self.moves:
            losses[_YARDSTICK] = volatility_yardstick(self.cells[NAIVE], self.moves)[None]
        means = significance.resampled_means(np.concatenate(list(losses.values())).T, self.step)
        seeds = np.cumsum(list(map(len, losses.values())))
        return dict(zip(losses, np.split(means, seeds[:-1], axis=1), strict=True))

    def _direction_p_values(self) -> dict[CellName, object]:
        p_values = []
        for cell in self.cells.values():
            forecast = cell.forecast.mean(axis=0)
            called = (np.abs(forecast) > NO_CHANGE) & (cell.actual != 0)
            p_values.append(significance.direction_p_value(cell.actual[called], forecast[called], self.step))
        return dict(
            zip(self.cells, significance.holm(np.array(p_values), len(self.planned) - len(self.cells)), strict=True)
        )


def _gain(mean_losses: np.ndarray, reference: np.ndarray, loss: str) -> np.ndarray:
    """1 - RMSE / the reference's RMSE, or the same of pinball losses. The last axis is the seeds'."""
    own, other = (
        np.mean(np.sqrt(means) if loss == "squared" else means, axis=-1) for means in (mean_losses, reference)
    )
    return np.asarray(1 - own / np.where(other > NO_CHANGE, other, np.nan))[()]
