"""Scores one batch of texts. This is all that a scoring worker imports."""

import math
import re
import traceback
from pathlib import Path

from coinbench.base.errors import InputError
from coinbench.plugins.scorer import Scorer

# VADER's time grows with the square of the words and emoji.
MAX_TOKENS = 500
MAX_CHARACTERS = 5_000

_WITHIN_LIMIT = re.compile(rf"(?:\s*+(?:\w++|\S)){{0,{MAX_TOKENS}}}")


def score_batch(scorer: Scorer, texts: list[str]) -> list[tuple[float, int, bool]]:
    """Each text's score (NaN if the scorer drops it), its side, and whether the text was cut."""
    return [_score(scorer, text) for text in texts]


def _score(scorer: Scorer, text: str) -> tuple[float, int, bool]:
    kept = text
    if len(text) > MAX_TOKENS and (match := _WITHIN_LIMIT.match(text[:MAX_CHARACTERS])):
        kept = match[0]
    try:
        answer = scorer.score(kept)
        score = math.nan if answer is None else float(answer)
    except Exception as error:
        # The error's own message may quote the post.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = str(error) if isinstance(error, ImportError | NotImplementedError) else type(error).__name__
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise InputError(f"the scorer {type(scorer).__name__} failed on a post: {cause} ({place})") from None
    if not math.isfinite(score):
        return math.nan, 0, False
    return score, scorer.side(score), len(kept) < len(text)
