"""Reads numbers as people and spreadsheets write them: 1,234.5, 1.234,5, $1 234, 79.9K, (3) or 5%."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from coinbench.errors import InputError
from coinbench.read.options import UndecidedError
from coinbench.read.table import Table, as_text

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_DECORATION = "(?i)(us|r|c|a)?[$€£¥₹₩₿]|usd[tc]?|eur|gbp|jpy|chf|btc|eth|[\\s'\u2019]"
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12, "%": 0.01}


def _spelt_with(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"(?i)[-+]?({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?[kmbt%]?"


def read_numbers(table: Table, columns: Sequence[str], decimal: str | None) -> pd.DataFrame:
    """The columns as floats, NaN where a cell is empty. One decimal mark holds for them all."""
    texts = {
        column: _undecorated(table.cells[column])
        for column in columns
        if not pd.api.types.is_numeric_dtype(table.cells[column])
    }
    decimal = decimal or _decimal_mark(table, texts)
    numbers = pd.DataFrame(
        {
            column: _parse(table, texts[column], decimal) if column in texts else table.cells[column].astype(float)
            for column in columns
        }
    )
    for column in columns:
        if (infinite := np.isinf(numbers[column])).any():
            raise InputError(f"{table.place(infinite.idxmax(), column)}: the number is infinite")
    return numbers


def is_numeric(cells: pd.Series) -> bool:
    """Whether most of a column's values are numbers."""
    if pd.api.types.is_numeric_dtype(cells):
        return bool(cells.notna().any())
    text = _undecorated(cells)
    return bool(text.str.fullmatch(r"(?i)[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?[kmbt%]?").sum() > (text != "").sum() / 2)


def _undecorated(cells: pd.Series) -> pd.Series:
    text = as_text(cells)
    if _is_plain(text):
        return text
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")
    text = text.str.replace(_DECORATION, "", regex=True).str.replace("[\u2212\u2013]", "-", regex=True)
    return as_text(text.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^(.*\d)-$", r"-\1", regex=True))


def _is_plain(text: pd.Series) -> bool:
    return bool(text.str.fullmatch(f"({_PLAIN})?").all())


def _decimal_mark(table: Table, texts: dict[str, pd.Series]) -> str:
    if table.separator != ";" and not any(text.str.contains(",", regex=False).any() for text in texts.values()):
        return "."
    proofs: dict[str, str] = {}
    doubt = None
    for column, text in texts.items():
        point, comma = (text.str.fullmatch(_spelt_with(mark)) for mark in ".,")
        for mark, proven in ((".", point & ~comma), (",", comma & ~point)):
            if proven.any():
                proofs.setdefault(mark, f"{text[proven].iloc[0]!r} ({table.unit} {proven.idxmax()}, {column!r})")
        if doubt is None and (either := point & comma & text.str.contains("[.,]")).any():
            doubt = f"{table.place(either.idxmax(), column)}: in {text[either].iloc[0]!r}"
    if len(proofs) > 1:
        raise InputError(f"{table.name}: a decimal point in {proofs['.']}, but a decimal comma in {proofs[',']}")
    if not proofs and doubt:
        raise UndecidedError(f"{doubt} the mark could set off decimals or thousands", "decimal", ".")
    return next(iter(proofs), ".")


def _parse(table: Table, text: pd.Series, decimal: str) -> pd.Series:
    multiplier = 1.0
    if decimal != "." or not _is_plain(text):
        if (bad := ~text.str.fullmatch(f"({_spelt_with(decimal)})?")).any():
            number = bad.idxmax()
            written = str(table.cells.loc[number, text.name])[:40]
            raise InputError(f"{table.place(number, text.name)}: {written!r} is not a number")
        multiplier = text.str[-1:].str.lower().map(_MULTIPLIERS).astype(float).fillna(1.0)
        text = text.str.replace("(?i)[kmbt%]$|" + (r"\." if decimal == "," else ","), "", regex=True)
        text = text.str.replace(",", ".")
    return text.mask(text == "").astype("float64[pyarrow]").astype(float) * multiplier
