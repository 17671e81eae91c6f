"""Reads numbers as people and spreadsheets write them: 1,234.5, 1.234,5, $1 234, 79.9K, (3) or 5%."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from coinbench.errors import InputError
from coinbench.read.options import UndecidedError
from coinbench.read.table import Table, as_text

_DECORATIONS = [
    "us$",
    "r$",
    "c$",
    "a$",
    *"$€£¥₹₩₿ '\u2019",
    "usdt",
    "usdc",
    "usd",
    "eur",
    "gbp",
    "jpy",
    "chf",
    "btc",
    "eth",
]
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12, "%": 0.01}


def _spelt_with(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?[kmbt%]?"


def read_numbers(table: Table, columns: Sequence[str], decimal: str | None) -> pd.DataFrame:
    """The columns as floats, NaN where a cell is empty. One decimal mark holds for them all."""
    numbers = pd.DataFrame({column: _plain_numbers(table.cells[column]) for column in columns})
    # Only a file with semicolons, or with some number that is not plain, can mean thousands by a point.
    if decimal == "," or table.separator == ";" or numbers.isna().all().any():
        texts = {
            column: _undecorated(table.cells[column])
            for column in columns
            if not pd.api.types.is_numeric_dtype(table.cells[column])
        }
        decimal = decimal or _decimal_mark(table, texts)
        for column, text in texts.items():
            numbers[column] = _parse(table, text, decimal)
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


def _plain_numbers(cells: pd.Series) -> pd.Series:
    """The quick reading; all NaN unless every cell is empty or a plain number."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float)
    text = cells.astype("str")
    try:
        return _floats(text)
    except ValueError:
        return pd.Series(np.nan, cells.index)


def _floats(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text.mask(text == "")).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)


def _undecorated(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").fillna("")
    if text.str.fullmatch(r"([-+]?\d[\d.,]*)?").all():
        return text
    # Plain replacements, and only of what is there: patterns take seconds on a million rows.
    text = as_text(text).str.lower()
    present = set(text.str.cat())
    spellings = {character: unicodedata.normalize("NFKC", character) for character in sorted(present)}
    for old, new in [*spellings.items(), ("\u2212", "-"), ("\u2013", "-"), *((mark, "") for mark in _DECORATIONS)]:
        if old != new and set(old) <= present:
            text, present = text.str.replace(old, new), present | set(new)
    bracketed, trailing = text.str.fullmatch(r"\(.+\)"), text.str.fullmatch(r".*\d-")
    return as_text(text.mask(bracketed | trailing, "-" + text.str.strip("()").str.rstrip("-")))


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
        if not (proofs or doubt) and (either := point & comma & text.str.contains("[.,]")).any():
            doubt = f"{table.place(either.idxmax(), column)}: in {text[either].iloc[0]!r}"
    if len(proofs) > 1:
        raise InputError(f"{table.name}: a decimal point in {proofs['.']}, but a decimal comma in {proofs[',']}")
    if not proofs and doubt:
        raise UndecidedError(f"{doubt} the mark could set off decimals or thousands", "decimal", ".")
    return next(iter(proofs), ".")


def _parse(table: Table, text: pd.Series, decimal: str) -> pd.Series:
    if (bad := ~text.str.fullmatch(f"({_spelt_with(decimal)})?")).any():
        written = str(table.cells.loc[bad.idxmax(), text.name])[:40]
        raise InputError(f"{table.place(bad.idxmax(), text.name)}: {written!r} is not a number")
    digits = text.str.rstrip("".join(_MULTIPLIERS))
    numbers = _floats(digits.str.replace("." if decimal == "," else ",", "").str.replace(",", "."))
    scaled = digits != text
    numbers[scaled] *= text[scaled].str[-1].map(_MULTIPLIERS).astype(float)
    return numbers
