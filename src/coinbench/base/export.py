"""Tables as CSV and JSON."""

import io
import json

import pandas as pd
import pyarrow as pa
from pyarrow import csv


def to_csv(table: pd.DataFrame) -> str:
    # Through Arrow, since pandas' writer formats one number at a time.
    header, table = table[:0].to_csv(index=False, lineterminator="\n"), _iso_times(table)
    needs_quotes, columns = False, []
    for _, column in table.items():
        if column.dtype.kind not in "fiu":
            # A spreadsheet would run a cell that starts like a formula; the apostrophe keeps it text.
            is_text = column.dtype == "str"
            column = column.str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) if is_text else column.astype("str")
            needs_quotes |= column.str.contains('[",\r\n]').any()
        columns.append(pa.array(column, from_pandas=True))
    rows, quoting = io.BytesIO(), "needed" if needs_quotes else "none"
    options = csv.WriteOptions(include_header=False, quoting_style=quoting)
    csv.write_csv(pa.table(columns, names=list(map(str, table))), rows, options)
    return str(header) + rows.getvalue().decode()


def to_json(table: pd.DataFrame) -> str:
    # Not pandas' own writer, which rounds to fixed decimals and would zero a cheap coin's errors.
    rows = _iso_times(table).astype(object).where(table.notna(), None).to_dict("records")
    return json.dumps(rows, indent=2, allow_nan=False) + "\n"


def _iso_times(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for column in table.select_dtypes("datetimetz"):
        spelt = pa.array(table[column].dt.tz_convert(None).dt.floor("s")).cast(pa.timestamp("s")).cast(pa.string())
        table[column] = pd.Series(spelt, table.index, "str").str.replace(" ", "T") + "Z"
    return table
