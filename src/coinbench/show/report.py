"""One self-contained HTML page of a run's results."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from coinbench.atomic import write_whole
from coinbench.cell_name import CellName
from coinbench.export import to_csv
from coinbench.show import tables
from coinbench.show.figures import Plot, board_plots
from coinbench.show.findings import findings
from coinbench.show.wording import feed_columns, test_period
from coinbench.store.boards import StoredBoard
from coinbench.store.folder import StoredRun

# These keep the page small and quick. A folder of figures has every board and every point.
MAX_ILLUSTRATED_BOARDS = 12
MAX_POINTS = 1000


def write_report(
    run: StoredRun, stored: Sequence[StoredBoard], leaderboard: pd.DataFrame, output: Path, figures: Path | None
) -> None:
    record, boards = run.record, dict(list(leaderboard.groupby(["dataset", "horizon"], sort=False)))
    sources = {(board.dataset, board.step): board for board in stored}
    ends = [board for step in dict.fromkeys([1, record.settings["horizon"]]) for board in boards if board[1] == step]
    illustrated = ends[:MAX_ILLUSTRATED_BOARDS]
    sections = [
        {
            "tables": {
                name: tables.board_table(record, board[0], board[1], rows, name)
                for name in ("verdicts", "errors", "trading")
            },
            "feeds": _feeds(sources[board]),
            "plots": [_embedded(board, plot) for plot in _plots(sources[board], rows, MAX_POINTS)]
            if board in illustrated
            else None,
        }
        for board, rows in boards.items()
    ]
    environment = Environment(loader=PackageLoader("coinbench.show", "."), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        record=record,
        findings=findings(run, leaderboard),
        caveats=list(run.caveats()),
        overall=list(tables.text_tables(record, leaderboard, "overall")) if len(record.datasets) > 1 else [],
        sections=sections,
        legends={name: tables.legend(leaderboard, name) for name in ("verdicts", "errors", "trading", "overall")},
        word_columns=tables.WORD_COLUMNS,
        test_periods={dataset: test_period(record, dataset) for dataset in record.datasets},
        results=[
            (board.dataset, *name, row.result().params)
            for board in stored
            if board.step == 1
            for name, row in board.rows.items()
        ],
    )
    write_whole(output, page.encode(), "the report")
    for board, rows in boards.items() if figures else ():
        for plot in _plots(sources[board], rows, None):
            contents = {"svg": plot.image("svg"), "pdf": plot.image("pdf"), "csv": to_csv(plot.data).encode()}
            for suffix, content in contents.items():
                write_whole(Path(figures or "") / f"{_file_name(board, plot)}.{suffix}", content, "the figures' folder")


def _plots(board: StoredBoard, rows: pd.DataFrame, max_points: int | None) -> list[Plot]:
    return list(board_plots(rows, lambda *name: board.rows[CellName(*name)].result(), max_points))


def _feeds(board: StoredBoard) -> dict[str, str]:
    feeds = {
        name.sentiment: row.run.record.datasets[row.cell.dataset].feeds.get(name.sentiment)
        for name, row in board.rows.items()
        if not row.stale
    }
    return {name: feed_columns(feed.columns, feed.left_out) for name, feed in feeds.items() if feed}


def _embedded(board: tuple[str, int], plot: Plot) -> dict[str, object]:
    svg, csv = (base64.b64encode(content).decode() for content in (plot.image("svg"), to_csv(plot.data).encode()))
    return {"title": plot.title, "caption": plot.caption, "file": _file_name(board, plot), "svg": svg, "csv": csv}


def _file_name(board: tuple[str, int], plot: Plot) -> str:
    return re.sub(r"[^\w.-]", "_", f"{board[0]}-h{board[1]}-{plot.name}")
