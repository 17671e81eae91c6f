"""Tables as CSV and JSON."""

import json

import pandas as pd

ISO_UTC = "%Y-%m-%dT%H:%M:%SZ"


def to_csv(table: pd.DataFrame) -> str:
    table = _iso_times(table)
    for column in table.select_dtypes("str"):
        # A spreadsheet would run a cell that starts like a formula; the apostrophe keeps it text.
        table[column] = table[column].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return str(table.to_csv(index=False, lineterminator="\n"))


def to_json(table: pd.DataFrame) -> str:
    # Not pandas' own writer, which rounds to fixed decimals and would zero a cheap coin's errors.
    rows = _iso_times(table).astype(object).where(table.notna(), None).to_dict("records")
    return json.dumps(rows, indent=2, allow_nan=False) + "\n"


def _iso_times(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    for column in table.select_dtypes("datetimetz"):
        table[column] = table[column].astype("timestamp[s, tz=UTC][pyarrow]").dt.strftime(ISO_UTC).astype("str")
    return table
