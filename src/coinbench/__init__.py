"""coinbench: does this model forecast a coin better than "tomorrow equals today", and does sentiment help it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coinbench.api import run
    from coinbench.errors import InputError
    from coinbench.features import Features, future_returns
    from coinbench.forecaster import Forecaster
    from coinbench.history import History
    from coinbench.inspection import read_prices, score_posts
    from coinbench.network import NetworkForecaster
    from coinbench.registry import register
    from coinbench.results import Results, load
    from coinbench.scorer import Scorer

__all__ = [
    "Features",
    "Forecaster",
    "History",
    "InputError",
    "NetworkForecaster",
    "Results",
    "Scorer",
    "future_returns",
    "load",
    "read_prices",
    "register",
    "run",
    "score_posts",
]

# Imported on first use, so that `--help` and the workers pay only for what they need.
_MODULES = {
    "Features": "features",
    "Forecaster": "forecaster",
    "History": "history",
    "InputError": "errors",
    "NetworkForecaster": "network",
    "Results": "results",
    "Scorer": "scorer",
    "future_returns": "features",
    "load": "results",
    "read_prices": "inspection",
    "register": "registry",
    "run": "api",
    "score_posts": "inspection",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'coinbench' has no attribute {name!r}")
    return getattr(import_module(f"coinbench.{_MODULES[name]}"), name)
