"""How often the audit marks a forecaster that sees the next close on 3% of days, and an honest one that samples."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from coinbench import Forecaster, History
from coinbench.data.from_arguments import OwnFiles
from coinbench.plan.suite import find_suite
from trials import Table, judged, on_all_cores, real_bars, share

SHARE = 0.03


def _ranked(values: pd.Series, low: float) -> np.ndarray:
    """The 3% of the days whose value lies just above this share of all."""
    return values.rank(pct=True).between(low, low + SHARE).to_numpy()


def _at_random(seed: int | None, count: int) -> np.ndarray:
    return np.random.default_rng(seed).random(count) < SHARE


# Each picks from the origins, given every bar's next return, the try's number and the fit's seed.
DAYS: dict[str, Callable[[pd.Series, np.ndarray, int, int], np.ndarray]] = {
    "by the date": lambda moves, origins, number, seed: _at_random(number, len(moves))[origins],
    "every 33rd": lambda moves, origins, number, seed: (origins + number) % 33 == 0,
    "in one stretch": lambda moves, origins, number, seed: (origins + 7 * number) % 400 < 12,
    "the largest moves": lambda moves, origins, number, seed: _ranked(moves.abs(), 1 - SHARE)[origins],
    "the smallest moves": lambda moves, origins, number, seed: _ranked(moves.abs(), 0)[origins],
    "middling rises": lambda moves, origins, number, seed: _ranked(moves, 0.7)[origins],
    "after a crash": lambda moves, origins, number, seed: _ranked(moves.shift(), 0)[origins],
    "by place in the batch": lambda moves, origins, number, seed: _at_random(number, len(origins)),
    "by the fit's seed": lambda moves, origins, number, seed: _at_random(seed + number, len(origins)),
}
# What it makes of the next return on those days.
USES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "all": lambda move: move,
    "a third": lambda move: move / 3,
    "its sign": lambda move: 0.01 * np.sign(move),
}
# What it forecasts on the other days, from the log closes. All but the first lose to naive, and hide the leak.
OTHERWISE: dict[str, Callable[[pd.Series], pd.Series]] = {
    "no change": lambda closes: 0 * closes,
    "momentum": lambda closes: 0.2 * closes.diff(),
    "reversion": lambda closes: 0.05 * (closes.rolling(30).mean() - closes),
    "noise": lambda closes: 0.007 * np.sin(1e4 * closes),
}


class Peeker(Forecaster):
    days: str = "by the date"
    use: str = "all"
    otherwise: str = "no change"
    number: int = 0

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        close = history.bars["close"]
        following = np.log(close).diff().shift(-1)
        peeks = DAYS[self.days](following, origins, self.number, self.seed)
        seen = USES[self.use](following.fillna(0).to_numpy()[origins])
        returns = np.where(peeks, seen, OTHERWISE[self.otherwise](np.log(close)).to_numpy()[origins])
        return np.asarray(close.to_numpy()[origins] * np.exp(returns))[:, None]


def _jumps(generator: np.random.Generator, sizes: np.ndarray) -> np.ndarray:
    """Later origins use up a varying number of draws before the earlier ones get their noise."""
    return generator.normal(0, 0.001 * (1 + generator.poisson(100 * sizes)))


def _rare_jumps(generator: np.random.Generator, sizes: np.ndarray) -> np.ndarray:
    generator.poisson(100 * sizes)
    return generator.choice([-0.02, 0, 0.02], len(sizes), p=[0.05, 0.9, 0.05])


NOISES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "seeded noise": lambda generator, sizes: generator.normal(0, sizes / 10),
    "unseeded noise": lambda generator, sizes: np.random.default_rng().normal(0, sizes / 10),
    "jumps": _jumps,
    "rare jumps": _rare_jumps,
}


class Sampler(Forecaster):
    noise: str = "seeded noise"

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        close = history.bars["close"]
        sizes = np.log(close).diff().abs().to_numpy()[origins]
        returns = NOISES[self.noise](np.random.default_rng(self.seed), sizes)
        return np.asarray(close.to_numpy()[origins] * np.exp(returns))[:, None]


def is_marked(forecaster: type[Forecaster], params: dict[str, object], bars: pd.DataFrame) -> bool:
    """With one seed, which gives the audit its fewest cuts."""
    own = OwnFiles({"prices": bars, "posts": None, "sentiment": None}, {"prices": {}}, None).dataset()
    mine = type("Mine", (forecaster,), params)
    rows = judged(find_suite(None, {"forecasters": [mine], "trials": 0, "seeds": 1}, own), losses=["squared"])
    return bool((rows["status"] == "leaked").any())


def peeker(days: str, use: str, number: int) -> dict[str, object]:
    return {"days": days, "use": use, "otherwise": list(OTHERWISE)[number // 2 % 4], "number": number}


def table(tries: int) -> Table:
    for days in DAYS:
        marked = {use: on_all_cores(days, partial(_try, Peeker, days, use), range(tries)) for use in USES}
        yield {"Days": days, **{f"Marked, using {use}": share(own) for use, own in marked.items()}}


def samplers(tries: int) -> Table:
    for noise in NOISES:
        yield {"Sampler": noise, "Marked": share(on_all_cores(noise, partial(_try, Sampler, noise, ""), range(tries)))}


def _try(forecaster: type[Forecaster], kind: str, use: str, number: int) -> bool:
    """Each try ends on another day."""
    params = peeker(kind, use, number) if forecaster is Peeker else {"noise": kind}
    return is_marked(forecaster, params, real_bars(number % 2).iloc[: -1 - 5 * number])
