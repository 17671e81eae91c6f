"""The leaderboard's columns, and the table across datasets."""

import pandas as pd

LOSSES = ("squared", "pinball")
CELL = ["dataset", "forecaster", "sentiment"]
FIGURES = [
    *["skill", "skill_low", "skill_high", "skill_sd", "rmse", "mae", "mse", "mape", "validation_skill"],
    *["pinball", "coverage", "direction", "direction_p_value"],
    *["gain", "gain_low", "gain_high", "p_value", "detectable_gain"],
    *["sentiment_gain", "sentiment_gain_low", "sentiment_gain_high", "sentiment_p_value", "sentiment_detectable_gain"],
    *(f"{who}_{figure}" for who in ("trade", "hold") for figure in ("return", "sharpe", "drawdown", "turnover")),
]
TYPES = {
    **dict.fromkeys(CELL, "str"),
    **{"horizon": "int64", "status": "str", "rank": "Int64", "targets": "Int64"},
    **{"verdict": "str", "sentiment_verdict": "str", "confidence_set": "boolean"},
    **dict.fromkeys(FIGURES, "float64"),
    **{"against": "str", "loss": "str", "twin": "str", "simulated": "bool", "reason": "str", "leak_expected": "bool"},
}
LEADERBOARD = list(TYPES)


def overall(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """For each step and cell, over the datasets on which it is ranked. A win is a first rank."""
    ranked = leaderboard.dropna(subset="rank")
    ranked = ranked.assign(first=ranked["rank"] == 1, **{v: ranked["verdict"] == v for v in ("better", "worse")})
    table = ranked.groupby(["horizon", "forecaster", "sentiment"], sort=False).agg(
        datasets=("rank", "size"),
        mean_skill=("skill", "mean"),
        mean_rank=("rank", "mean"),
        wins=("first", "sum"),
        better=("better", "sum"),
        worse=("worse", "sum"),
        simulated=("simulated", "any"),
    )
    # Means over different datasets are not comparable, so cells that are ranked on them all come first.
    order = {"horizon": True, "datasets": False, "mean_rank": True, "mean_skill": False}
    return table.reset_index().sort_values(list(order), ascending=list(order.values()), ignore_index=True)
