"""The figures beside the verdicts: errors, direction, the coverage of each tail, and trading."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from coinbench.base.cell_name import CellName
from coinbench.judge import trading
from coinbench.judge.periods import chances
from coinbench.judge.returns import Returns
from coinbench.judge.scored_board import ScoredBoard
from coinbench.judge.significance import breach_p_value, corrected, direction_p_value, is_testable
from coinbench.plugins.losses import NO_CHANGE, PINBALL, QUANTILE_LEVELS

TAILS = ("lower_tail", "upper_tail")


def diagnostics(board: ScoredBoard, fee: float, bar: pd.Timedelta) -> dict[CellName, dict[str, Any]]:
    rows = {name: _own_figures(own) for name, own in board.returns.items()}
    for name, column, value in [*_tests(board), *_trades(board, fee, bar)]:
        rows[name][column] = value
    return rows


def _own_figures(own: Returns) -> dict[str, Any]:
    figures = {**own.errors(), "targets": len(own.actual), "direction": own.direction_accuracy()}
    if own.breaches is not None:
        shares = own.breaches.mean(axis=1)
        figures |= dict(zip(TAILS, shares, strict=True))
        figures |= {"coverage": 1 - shares.sum(), "pinball": own.losses[PINBALL].mean()}
    return figures


def _tests(board: ScoredBoard) -> Iterator[tuple[CellName, str, float]]:
    step, comparisons = board.step, len(board.planned) * chances(board.period)
    cells = {name: own for name, own in board.ranked.items() if is_testable(len(own.actual), step) and own.actual.any()}
    directions = {name: _direction_p_value(own, step) for name, own in cells.items()}
    for name, p_value in corrected(directions, comparisons, board.has_stand_ins).items():
        yield name, "direction_p_value", p_value
    # A tail's test checks one row's promise, and claims no win, so it is not corrected for the other rows.
    for name, own in cells.items():
        for tail, breaches in zip(TAILS, () if own.breaches is None else own.breaches, strict=False):
            yield name, f"{tail}_p_value", breach_p_value(breaches, QUANTILE_LEVELS[0], step)


def _direction_p_value(own: Returns, step: int) -> float:
    forecast = own.forecast.mean(axis=0)
    called = (np.abs(forecast) > NO_CHANGE) & (own.actual != 0)
    return direction_p_value(own.actual[called], forecast[called], step)


def _trades(board: ScoredBoard, fee: float, bar: pd.Timedelta) -> Iterator[tuple[CellName, str, float]]:
    if (moves := board.moves) is None:
        return
    moves = moves[board.period.holds(moves.targets)] if board.period else moves
    hold = trading.trade(np.ones((1, len(moves.actual)), dtype=bool), moves, fee, bar)
    for name, own in board.ranked.items():
        rule = trading.trade(trading.positions(own, moves, fee), moves, fee, bar)
        for who, figures in {"hold": hold, "trade": rule}.items():
            yield from ((name, f"{who}_{figure}", value) for figure, value in figures.items())
