"""A cell's name on its board."""

from typing import NamedTuple

BASELINE = "naive"
NO_SENTIMENT = "none"


class CellName(NamedTuple):
    forecaster: str
    """Its label in the suite."""
    sentiment: str = NO_SENTIMENT

    def __str__(self) -> str:
        return f"{self.forecaster}:{self.sentiment}"


NAIVE = CellName(BASELINE)
