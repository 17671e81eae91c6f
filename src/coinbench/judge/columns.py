"""The leaderboard's columns, and the table across datasets."""

import pandas as pd

SUSPECT = "suspect"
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
    **{"in_run": "bool", "comparisons": "int64", "missing": "int64", "unfinished": "bool"},
    **{"checked": "bool", "doubt": "str", "predates_audit": "bool"},
}
LEADERBOARD = list(TYPES)


def is_suspect(rows: pd.DataFrame) -> pd.Series:
    return (rows["verdict"] == SUSPECT) | (rows["sentiment_verdict"] == SUSPECT)


def overall(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """For each step and cell, over the datasets on which it is ranked. A win is a first rank that is not suspect."""
    ranked = leaderboard.dropna(subset="rank")
    ranked = ranked.assign(**{verdict: ranked["verdict"] == verdict for verdict in ("better", "worse")})
    ranked = ranked.assign(suspect=is_suspect(ranked), first=(ranked["rank"] == 1) & ~is_suspect(ranked))
    table = ranked.groupby(["horizon", "forecaster", "sentiment"], sort=False).agg(
        datasets=("rank", "size"),
        mean_skill=("skill", "mean"),
        mean_rank=("rank", "mean"),
        wins=("first", "sum"),
        better=("better", "sum"),
        worse=("worse", "sum"),
        suspect=("suspect", "sum"),
        simulated=("simulated", "any"),
        unfinished=("unfinished", "any"),
    )
    # Means over different datasets are not comparable, so cells that are ranked on them all come first.
    order = {"horizon": True, "datasets": False, "mean_rank": True, "mean_skill": False}
    return table.reset_index().sort_values(list(order), ascending=list(order.values()), ignore_index=True)
