"""One self-contained HTML page of a run's results."""

import base64
import re
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from coinbench.atomic import write_whole
from coinbench.export import to_csv
from coinbench.show import tables
from coinbench.show.figures import Plot, board_plots
from coinbench.show.findings import findings
from coinbench.show.wording import test_period
from coinbench.store.folder import StoredRun

# These keep the page small and quick. A folder of figures has every board and every point.
MAX_ILLUSTRATED_BOARDS = 12
MAX_POINTS = 1000


def write_report(run: StoredRun, leaderboard: pd.DataFrame, output: Path, figures: Path | None) -> None:
    record, boards = run.record, dict(list(leaderboard.groupby(["dataset", "horizon"], sort=False)))
    ends = [board for step in dict.fromkeys([1, record.settings["horizon"]]) for board in boards if board[1] == step]
    illustrated = ends[:MAX_ILLUSTRATED_BOARDS]
    sections = [
        {
            "tables": {
                name: tables.board_table(record, board[0], board[1], rows, name)
                for name in ("verdicts", "errors", "trading")
            },
            "plots": [_embedded(board, plot) for plot in _plots(run, rows, MAX_POINTS)]
            if board in illustrated
            else None,
        }
        for board, rows in boards.items()
    ]
    environment = Environment(loader=PackageLoader("coinbench.show", "."), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        record=record,
        unfinished=len(record.cells) - len(run.finished()),
        findings=findings(leaderboard),
        overall=list(tables.text_tables(record, leaderboard, "overall")) if len(record.datasets) > 1 else [],
        sections=sections,
        legends={name: tables.legend(leaderboard, name) for name in ("verdicts", "errors", "trading", "overall")},
        word_columns=tables.WORD_COLUMNS,
        test_periods={dataset: test_period(record, dataset) for dataset in record.datasets},
        results=[(result.dataset, result.forecaster, result.sentiment, result.params) for result in run.results()],
    )
    write_whole(output, page.encode(), "the report")
    for board, rows in boards.items() if figures else ():
        for plot in _plots(run, rows, None):
            contents = {"svg": plot.image("svg"), "pdf": plot.image("pdf"), "csv": to_csv(plot.data).encode()}
            for suffix, content in contents.items():
                write_whole(Path(figures or "") / f"{_file_name(board, plot)}.{suffix}", content, "the figures' folder")


def _plots(run: StoredRun, rows: pd.DataFrame, max_points: int | None) -> list[Plot]:
    dataset = rows["dataset"].iloc[0]
    cells = {(cell.forecaster, cell.sentiment): cell for cell in run.record.cells if cell.dataset == dataset}
    return list(board_plots(rows, lambda *name: run.result(cells[name]), max_points))


def _embedded(board: tuple[str, int], plot: Plot) -> dict[str, object]:
    svg, csv = (base64.b64encode(content).decode() for content in (plot.image("svg"), to_csv(plot.data).encode()))
    return {"title": plot.title, "caption": plot.caption, "file": _file_name(board, plot), "svg": svg, "csv": csv}


def _file_name(board: tuple[str, int], plot: Plot) -> str:
    return re.sub(r"[^\w.-]", "_", f"{board[0]}-h{board[1]}-{plot.name}")
