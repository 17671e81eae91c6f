"""Rows from any kind of file, each of which remembers where it came from."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

CHUNK_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    """Text or typed columns, indexed by the number of the line, row or record."""
    unit: str = "line"
    has_header: bool = True
    separator: str | None = None

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def place(self, number: Hashable, column: Hashable | None = None) -> str:
        return f"{self.name}, {self.unit} {number}" + ("" if column is None else f", column {column!r}")


def unique_names(names: list[str]) -> list[str]:
    """Numbers the nameless columns and the repeats, in a way that still matches the plain name."""
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(names)]
    counts = pd.Series(names).value_counts()
    return [name if counts[name] == 1 else f"{name} ({position + 1})" for position, name in enumerate(names)]


def as_text(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text, with "" where a value is missing."""
    text = cells.astype("str").fillna("").str.strip()
    return text.mask(text.str.fullmatch(r"(?i)[-–—.?]*|#?n/?a|na[nt]|null|none|<na>"), "")  # noqa: RUF001
