"""The base class of every sentiment scorer."""

from typing import Annotated

from pydantic import Field

from coinbench.plugins.parameters import Configurable


class Scorer(Configurable):
    """The base class of every sentiment scorer. Write `score`.

    A class attribute with a type and a default is an option that a dataset file can set.

    Args:
        threshold: How far from zero a score must be to count as positive or negative.
    """

    threshold: Annotated[float, Field(ge=0)] = 0.0

    def score(self, text: str) -> float | None:
        """The sentiment of one post's `text`, usually from -1 to 1, or None to drop the post."""
        raise NotImplementedError(f"{type(self).__name__} must define score")

    def side(self, score: float) -> int:
        """1 if a `score` counts as positive, -1 if as negative, and otherwise 0."""
        return 0 if score == 0 or abs(score) < self.threshold else 1 if score > 0 else -1
