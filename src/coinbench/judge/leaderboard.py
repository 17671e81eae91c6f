"""Builds the leaderboard from the cells' stored forecasts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.metrics import score
from coinbench.base.cell_name import NAIVE, CellName
from coinbench.base.errors import InputError, unknown
from coinbench.base.intervals import length, parse_interval
from coinbench.judge import suspicion, trading
from coinbench.judge.columns import LEADERBOARD, TYPES
from coinbench.judge.returns import Returns, returns_by_step
from coinbench.judge.verdicts import Board
from coinbench.plugins.losses import Loss
from coinbench.store.boards import Row, StoredBoard
from coinbench.store.folder import StoredRun
from coinbench.store.records import RunRecord

_STATUS_ORDER = {"ok": 0, "leaked": 1, "failed": 2, "stale": 3, "skipped": 4}


def build_leaderboard(run: StoredRun, boards: Sequence[StoredBoard], against: str, loss: Loss) -> pd.DataFrame:
    """One row for each cell and step, best first within each board. The boards come by dataset and then by step."""
    if not any(_reference(against, board.planned) for board in boards):
        known = {str(name) for board in boards for name in board.planned}
        raise InputError(f"--against: {unknown('row', against, sorted(known))}")
    datasets = (list(steps) for _, steps in groupby(boards, lambda board: board.dataset))
    tables = [table for steps in datasets for table in _dataset_tables(run.record, steps, against, loss)]
    rows = pd.concat(tables, ignore_index=True).assign(unfinished=not run.is_finished())
    return rows.reindex(columns=LEADERBOARD).astype(TYPES)


def _reference(against: str, names: Iterable[CellName]) -> CellName | None:
    """`NAME:SENTIMENT`, or `NAME` for its row without sentiment, or else for its only row."""
    own = [name for name in names if name.forecaster == against]
    matches = [name for name in names if str(name) == against or name == CellName(against)]
    return next(iter(matches or (own if len(own) == 1 else [])), None)


def _dataset_tables(record: RunRecord, boards: list[StoredBoard], against: str, loss: Loss) -> Iterator[pd.DataFrame]:
    dataset, steps = boards[0].dataset, [board.step for board in boards]
    returns: dict[str, dict[int, Returns]] = {}
    figures: dict[str, dict[int, dict[str, Any]]] = {}
    for key, row in {row.cell.key: row for board in boards for row in board.rows.values()}.items():
        result = row.result()
        returns[key] = {step: own for step, own in returns_by_step(result).items() if step in steps}
        figures[key] = _own_rows(result, returns[key], steps)
    naive = boards[0].rows.get(NAIVE)
    moves = returns[naive.cell.key].get(1) if naive else None

    first_step: dict[CellName, dict[str, Any]] = {}
    for board in (board for board in boards if board.rows):
        step, reference = board.step, _reference(against, board.planned)
        rows = {name: figures[row.cell.key][step] | _marks(row) for name, row in board.rows.items()}
        scored = {name: returns[row.cell.key].get(step) for name, row in board.rows.items()}
        ranked = {name: own for name, own in scored.items() if own and rows[name]["status"] == "ok"}
        twins = _twins(rows)
        for name in [name for name, twin in twins.items() if not board.rows[twin].is_twin_of(board.rows[name])]:
            rows[name]["reason"] = "no verdict on its feed, as its twin was since run on other terms; run both again"
            del twins[name]
        judged = Board(step, loss, ranked, twins, board.planned, moves)
        for name, verdicts in judged.verdicts(reference).items():
            rows[name] |= verdicts
        for name, trades in _trading(record, dataset, ranked, moves).items() if moves else ():
            rows[name] |= trades
        first_step = first_step or rows
        doubts = {name: board.rows[name].doubt for name in ranked if not board.rows[name].checked}
        suspicion.mark(rows, first_step, doubts, reference)

        table = pd.DataFrame(rows.values()).assign(
            dataset=dataset,
            horizon=step,
            simulated=record.datasets[dataset].simulated,
            loss=loss.name,
            against=reference and str(reference),
            comparisons=len(board.planned) - 1,
            missing=len(board.planned) - len(board.rows),
        )
        yield _ranked(table, loss)


def _marks(row: Row) -> dict[str, bool]:
    marks = {"in_run": row.in_run, "leak_expected": row.cell.leak_expected, "checked": row.checked}
    return marks | {"predates_audit": row.run.record.predates_audit}


def _twins(rows: Mapping[CellName, dict[str, Any]]) -> dict[CellName, CellName]:
    twins = {name: CellName(row["twin"]) for name, row in rows.items() if row["twin"] and row["status"] == "ok"}
    return {name: twin for name, twin in twins.items() if twin in rows}


def _own_rows(result: CellResult, returns: Mapping[int, Returns], steps: Sequence[int]) -> dict[int, dict[str, Any]]:
    """What can be said of a cell without looking at any other."""
    identity = {key: getattr(result, key) for key in ("forecaster", "sentiment", "status", "reason", "twin")}
    test, validation = (None if (t := result.period(p)) is None else score(t) for p in ("test", "validation"))
    rows = {step: dict(identity) for step in steps}
    for step, own in returns.items():
        rows[step] |= {} if test is None else test.loc[step].to_dict()
        rows[step] |= {
            "validation_skill": None if validation is None else validation["skill"].get(step),
            "pinball": None if own.pinball is None else own.pinball.mean(),
            "coverage": own.coverage,
            "direction": own.direction_accuracy() if np.isfinite(own.forecast).all() else None,
        }
    return rows


def _trading(record: RunRecord, dataset: str, cells: Mapping[CellName, Returns], moves: Returns) -> dict[CellName, Any]:
    fee, bar = record.settings["fee"], length(parse_interval(record.datasets[dataset].interval))
    hold = trading.trade(np.ones((1, len(moves.actual)), dtype=bool), moves, fee, bar)
    trades = {name: trading.trade(trading.positions(own, moves, fee), moves, fee, bar) for name, own in cells.items()}
    return {name: _prefixed("hold_", hold) | _prefixed("trade_", own) for name, own in trades.items()}


def _prefixed(prefix: str, figures: Mapping[str, float]) -> dict[str, float]:
    return {prefix + name: value for name, value in figures.items()}


def _ranked(rows: pd.DataFrame, loss: Loss) -> pd.DataFrame:
    errors = rows.get("pinball" if loss.needs_quantiles else "log_rmse", pd.Series(np.nan, rows.index)).astype(float)
    # Rounded, so that forecasts that are the same but for rounding share a rank.
    rank = errors.round(13).where(rows["status"] == "ok").rank(method="min")
    return rows.assign(rank=rank, order=rows["status"].map(_STATUS_ORDER)).sort_values(["order", "rank"])
