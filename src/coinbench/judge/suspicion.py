"""Turns a win that the data makes doubtful into `suspect`, with the cause and what to check."""

from typing import Any

import numpy as np
import pandas as pd

from coinbench.base.cell_name import NO_SENTIMENT
from coinbench.judge.columns import SUSPECT
from coinbench.judge.returns import Returns
from coinbench.plugins.losses import QUANTILE_LEVELS, pinball_loss

# More than real markets give: of naive's RMSE, and of a volatility model's pinball loss.
MAX_SKILL, MAX_GAIN_OVER_VOLATILITY = 0.02, 0.05
HALF_LIVES = (8, 32, 1e6)
_WINS = {"verdict": "better", "sentiment_verdict": "helps"}


def marked(row: dict[str, Any], first_step: dict[str, Any], doubt: str | None) -> dict[str, Any]:
    """The row's changes. A gain beyond belief one bar ahead casts doubt on the later steps too."""
    wins = [column for column, win in _WINS.items() if row.get(column) == win]
    if not wins or not (cause := doubt or _beyond_belief(row) or _beyond_belief(first_step)):
        return {}
    return dict.fromkeys(wins, SUSPECT) | {"reason": f"{cause}. If the data is right, set checked = true or --checked"}


def volatility_yardstick(step: Returns, moves: Returns) -> np.ndarray:
    """By target, the pinball loss of quantiles that follow the recent size of the one-bar `moves`.

    Its shape and its memory are chosen with hindsight. That makes it strong, and it is never ranked.
    """
    sizes = pd.Series(np.append(np.abs(moves.actual).mean(), np.abs(moves.actual)))
    closed, candidates = moves.origins.searchsorted(step.origins), []
    for half_life in HALF_LIVES:
        scale = sizes.ewm(halflife=half_life, adjust=False).mean().to_numpy()[closed] + 1e-12
        quantiles = scale[:, None] * np.quantile(step.actual / scale, QUANTILE_LEVELS)
        candidates.append(pinball_loss(quantiles, step.actual))
    return min(candidates, key=np.sum)


def _beyond_belief(row: dict[str, Any]) -> str | None:
    if not (row.get("skill_low", 0) > MAX_SKILL or row.get("gain_over_volatility_low", 0) > MAX_GAIN_OVER_VOLATILITY):
        return None
    if row["sentiment"] == NO_SENTIMENT:
        advice = "that the columns of each bar belong to it, and that the forecaster reads no other file"
    else:
        advice = f"that {row['sentiment']} is not stamped early, nor the prices at their close or in another zone"
    return f"its gain is more than real markets give; check {advice}"
