import csv
import io
import json
import re
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from coinbench.base import export
from coinbench.cli import app
from helpers import market, stored, write_coin, write_suite

HOSTILE = r'=A1|<b>"*x*"</b> & 5% $y_1$ \z{#}'


@pytest.fixture(autouse=True)
def results():
    params = {HOSTILE: {"forecaster": "ridge"}, "transfer-transformer": {"epochs": 1}}
    return stored(
        write_suite([write_coin("coin", *market(days=300, correlation=0.8))], params, forecasters=list(params))
    )


def printed(*arguments):
    finished = CliRunner().invoke(app, ["leaderboard", *arguments], catch_exceptions=False)
    assert finished.exit_code == 0
    return finished.stdout


@given(
    rows=st.lists(
        st.tuples(
            st.text('ab ,"\n\r;é', min_size=1),
            st.floats(allow_infinity=False),
            st.none() | st.booleans(),
            st.none() | st.datetimes(datetime(1970, 1, 1), datetime(2200, 1, 1)),
        ),
        max_size=5,
    )
)
def test_csv_reads_back_as_pandas_own_would(rows):
    types = {"text": "str", "number": "float64", "flag": "boolean", "time": "datetime64[us]"}
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    table = table.assign(text="x" + table["text"], time=table["time"].dt.tz_localize("UTC"))
    plain = table.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%SZ", quoting=csv.QUOTE_ALL)
    ours, theirs = (pd.read_csv(io.StringIO(text), dtype={"number": float}) for text in (export.to_csv(table), plain))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_json_and_csv_hold_every_column_with_null_where_undefined(results):
    rows, table = json.loads(printed("--format", "json")), pd.read_csv(io.StringIO(printed("--format", "csv")))
    required = (
        "dataset forecaster sentiment horizon status rank targets rmse mae mse mape skill pinball p_value verdict"
    )
    assert set(rows[0]) == set(table) >= {*required.split(), "sentiment_verdict"}
    assert (rows[0]["forecaster"], table["forecaster"][0]) == (HOSTILE, "'" + HOSTILE)
    assert (rows[0]["verdict"], rows[0]["skill"]) == ("better", results.leaderboard["skill"][0])
    assert (rows[-1]["status"], rows[-1]["rank"], rows[-1]["p_value"]) == ("skipped", None, None)


def test_markdown_renders_a_name_as_text():
    tokens = MarkdownIt("commonmark").enable("table").parse(printed("--format", "markdown"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert HOSTILE in ["".join(child.content for child in children) for children in inline]


def test_latex_escapes_a_name_and_keeps_its_columns():
    text = printed("--format", "latex")
    assert r"=A1\textbar{}\textless{}b\textgreater{}''{*}x{*}''\textless{}/b\textgreater{} \& 5\% \$y\_1\$" in text
    assert r"\textbackslash{}z\{\#\}" in text
    columns = len(re.search(r"begin\{tabular\}\{(\w+)\}", text)[1])
    assert {line.count(" & ") + 1 for line in text.splitlines() if line.endswith(r"\\")} == {columns}


@pytest.mark.slow
@pytest.mark.parametrize("show", ["verdicts", "errors", "trading", "overall"])
@pytest.mark.parametrize("options", [[], ["--loss", "pinball", "--against", HOSTILE]])
def test_every_table_fits_80_columns_without_cutting_a_figure(show, options):
    lines = [line for line in printed("--show", show, *options).splitlines() if not line.startswith("skipped (")]
    assert max(map(len, lines)) <= 80
    assert "…" not in "".join(lines)
    assert any(" naive " in f" {line}" for line in lines[:12])
