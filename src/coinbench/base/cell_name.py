"""A cell's name on its board, and the ways in which it is written."""

from collections.abc import Collection, Container
from typing import Any, NamedTuple

BASELINE = "naive"
NO_SENTIMENT = "none"


class CellName(NamedTuple):
    forecaster: str
    """Its label in the suite."""
    sentiment: str = NO_SENTIMENT

    @classmethod
    def of(cls, row: Any) -> "CellName":
        """The name of a result, a record, or a row of the leaderboard."""
        return cls(row.forecaster, row.sentiment)

    @classmethod
    def parse(cls, text: str, default: str = NO_SENTIMENT, labels: Container[str] = ()) -> "CellName":
        """From `NAME:SENTIMENT`, or from `NAME` and the default. One of `labels` may itself hold a colon."""
        forecaster, colon, sentiment = text.rpartition(":")
        return cls(forecaster, sentiment) if colon and text not in labels else cls(text, default)

    def __str__(self) -> str:
        return f"{self.forecaster}:{self.sentiment}"

    def in_words(self) -> str:
        return self.forecaster if self.sentiment == NO_SENTIMENT else f"{self.forecaster} with {self.sentiment}"

    def answers_to(self, text: str) -> bool:
        return text in (self.forecaster, str(self))


NAIVE = CellName(BASELINE)


def find_row(text: str, names: Collection[CellName]) -> CellName | None:
    """`NAME:SENTIMENT`, or `NAME` for its row without sentiment, or else for its only row."""
    own = [name for name in names if name.forecaster == text]
    matches = [name for name in names if str(name) == text or name == CellName(text)]
    return next(iter(matches or (own if len(own) == 1 else [])), None)
