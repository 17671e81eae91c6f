"""The leaderboard as tables of text, which the terminal, Markdown, LaTeX and the report all lay out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from coinbench.base.cell_name import BASELINE, NAIVE, CellName
from coinbench.base.console import plural
from coinbench.judge.columns import SUSPECT, is_suspect, overall
from coinbench.plugins.losses import LOSSES, SQUARED
from coinbench.show.wording import (
    board_title,
    interval,
    p_value,
    percent,
    price_format,
    reference,
    shown,
    test_period,
)
from coinbench.store.records import RunRecord

Columns = dict[str, Callable[[Any], str]]
WORD_COLUMNS = {"forecaster", "sentiment", "verdict", "feed"}
NARROW = ["#", "forecaster", "sentiment", "rmse", "pinball", "skill", "gain", "95% interval", "verdict", "feed"]


@dataclass(frozen=True, eq=False)
class TextTable:
    title: str
    caption: str
    cells: pd.DataFrame
    kinds: list[str]
    """For each row: baseline, better, worse, suspect, unranked or plain."""
    notes: list[str]


def text_tables(record: RunRecord, leaderboard: pd.DataFrame, table: str) -> Iterator[TextTable]:
    if table == "overall":
        yield from _overall(record, leaderboard)
        return
    for _, rows in leaderboard.groupby(["dataset", "horizon"], sort=False):
        yield board_table(record, rows, table)


def board_table(record: RunRecord, rows: pd.DataFrame, table: str) -> TextTable:
    dataset, step = rows[["dataset", "horizon"]].iloc[0]
    caption = f"{plural(rows['targets'].fillna(0).max(), 'target')} in the test period {test_period(record, dataset)}"
    notes = _notes(rows if table == "verdicts" else rows[rows["doubt"].notna() | is_suspect(rows)])
    if missing := rows["missing"].iloc[0]:
        notes.append(f"unfinished: the verdicts allow for {plural(missing, 'planned row')} without a result")
    caption, is_mixed = caption + _caveat(record, rows), not rows["in_run"].all()
    if table != "verdicts":
        rows = rows[rows["status"] == "ok"]
    if table == "trading" and len(rows):
        hold = {f"trade_{figure}": rows[f"hold_{figure}"] for figure in ("return", "sharpe", "drawdown", "turnover")}
        holding = rows.assign(
            **hold, forecaster="buy and hold", sentiment="", rank=pd.NA, direction=float("nan"), in_run=False
        )
        rows = pd.concat([holding.assign(direction_p_value=float("nan"), verdict=None)[:1], rows])
        caption += f"; a fee of {record.settings['fee']:.2%} a trade"
    columns: Columns = {
        "#": lambda row: shown(row.rank, "{}"),
        "forecaster": lambda row: row.forecaster,
        "sentiment": lambda row: row.sentiment,
        **{"verdicts": _verdicts, "errors": _errors, "trading": _trading}[table](rows),
    }
    cells = _cells(rows, columns)
    if is_mixed:
        cells["#"] = [f">{rank}" if own else rank for rank, own in zip(cells["#"], rows["in_run"], strict=True)]
        notes.append(">: of this run. The other rows are the latest from other runs on this board.")
    return TextTable(board_title(record, dataset, step), caption, cells, _kinds(rows), notes)


def _notes(rows: pd.DataFrame) -> list[str]:
    """Each distinct reason once. A doubt is shown even where there is no win, as it also flatters other figures."""
    is_doubted = rows["doubt"].notna() & ~is_suspect(rows)
    kinds = rows["status"].replace("ok", "note").where(~is_doubted, "doubtful data").where(~is_suspect(rows), SUSPECT)
    reasons = rows["reason"].where(~is_doubted, rows["doubt"])
    return [
        f"{kind} ({', '.join(str(CellName.of(row)) for row in own.itertuples())}): {reason}"
        for (kind, reason), own in rows.groupby([kinds, reasons], sort=False)
    ]


def _caveat(record: RunRecord, rows: pd.DataFrame) -> str:
    caveats = {"is unfinished": rows["unfinished"].any(), "predates the present audit": record.predates_audit}
    return "".join(f"; this run {caveat}" for caveat, holds in caveats.items() if holds)


def legend(leaderboard: pd.DataFrame, table: str) -> str:
    if table == "verdicts":
        measure = LOSSES[leaderboard["loss"].iloc[0]].measure
        return (
            f"{_gain_heading(leaderboard)}: how much lower the {measure} on log returns is than that of "
            f"{reference(leaderboard)}. verdict: the test of that. feed: the same test against the twin without "
            "sentiment. *: in the 90% model confidence set."
        )
    return {
        "errors": "s.d.: of the skill. validation skill: the best trial's. coverage: of the targets.",
        "trading": "The rule is long while the forecast gain is above the fee. direction: the share called "
        "rightly, with its p. trades: a year.",
        "overall": "wins: first ranks. better, worse: verdicts.",
    }[table]


def _gain_heading(rows: pd.DataFrame) -> str:
    is_default = rows["loss"].iloc[0] == SQUARED.name and (rows["against"] == str(NAIVE)).all()
    return "skill" if is_default else "gain"


def _verdicts(rows: pd.DataFrame) -> Columns:
    errors = price_format(rows["rmse"].min())
    loss: Columns = {"rmse": lambda row: shown(row.rmse, errors)}
    if LOSSES[rows["loss"].iloc[0]].needs_quantiles:
        loss = {"pinball": lambda row: shown(row.pinball, "{:.6f}")}
    is_skill = _gain_heading(rows) == "skill"
    return {
        "#": lambda row: ("*" if row.confidence_set is True else "") + shown(row.rank, "{}"),
        **loss,
        _gain_heading(rows): lambda row: percent(row.skill if is_skill else row.gain),
        "95% interval": lambda row: interval(row.gain_low, row.gain_high),
        "p": lambda row: p_value(row.p_value),
        "verdict": lambda row: shown(row.verdict, "{}") if row.status == "ok" else row.status,
        "could miss": lambda row: shown(row.detectable_gain, "{:.1%}"),
        "feed": lambda row: shown(row.sentiment_verdict, "{}"),
        "feed gain": lambda row: percent(row.sentiment_gain),
    }


def _errors(rows: pd.DataFrame) -> Columns:
    errors = price_format(rows["mae"].min())
    return {
        "mae": lambda row: shown(row.mae, errors),
        "mape": lambda row: shown(row.mape, "{:.2f}%"),
        "s.d. over seeds": lambda row: shown(row.skill_sd, "{:.2%}"),
        "validation skill": lambda row: percent(row.validation_skill),
        "pinball": lambda row: shown(row.pinball, "{:.6f}"),
        "90% coverage": lambda row: shown(row.coverage, "{:.0%}"),
    }


def _trading(_rows: pd.DataFrame) -> Columns:
    return {
        "direction %": lambda row: shown(100 * row.direction, "{:.1f}"),
        "p": lambda row: p_value(row.direction_p_value),
        "return": lambda row: shown(row.trade_return, "{:+z,.0%}"),
        "sharpe": lambda row: shown(row.trade_sharpe, "{:.2f}"),
        "drawdown": lambda row: shown(row.trade_drawdown, "{:.0%}"),
        "trades": lambda row: shown(row.trade_turnover, "{:,.0f}"),
    }


def _overall(record: RunRecord, leaderboard: pd.DataFrame) -> Iterator[TextTable]:
    counts = ["wins", "better", "worse", *([SUSPECT] if is_suspect(leaderboard).any() else [])]
    caption = ", ".join(leaderboard["dataset"].unique()) + _caveat(record, leaderboard)
    columns: Columns = {
        "forecaster": lambda row: row.forecaster,
        "sentiment": lambda row: row.sentiment,
        "sets": lambda row: str(row.datasets),
        "mean skill": lambda row: percent(row.mean_skill),
        "mean rank": lambda row: f"{row.mean_rank:.1f}",
        **{name: lambda row, name=name: str(getattr(row, name)) for name in counts},
    }
    for step, rows in overall(leaderboard).groupby("horizon"):
        simulated = " (with simulated data)" if rows["simulated"].any() else ""
        title = f"Across datasets{simulated}, {plural(step, 'bar')} ahead"
        kinds = ["baseline" if name == BASELINE else "plain" for name in rows["forecaster"]]
        yield TextTable(title, caption, _cells(rows, columns), kinds, [])


def _cells(rows: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    records = list(rows.astype({"confidence_set": object} if "confidence_set" in rows else {}).itertuples())
    return pd.DataFrame({heading: list(map(text, records)) for heading, text in columns.items()}, dtype="str")


def _kinds(rows: pd.DataFrame) -> list[str]:
    def kind(row: Any) -> str:
        if row.status != "ok":
            return "unranked"
        if str(CellName.of(row)) == row.against or not row.sentiment:
            return "baseline"
        return str(row.verdict) if row.verdict in ("better", "worse", SUSPECT) else "plain"

    return list(map(kind, rows.itertuples()))
