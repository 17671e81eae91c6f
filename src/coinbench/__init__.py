"""coinbench: does this model forecast a coin better than "tomorrow equals today", and does sentiment help it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coinbench.api import run
    from coinbench.errors import InputError
    from coinbench.features import Features, future_returns
    from coinbench.forecaster import Forecaster
    from coinbench.history import History
    from coinbench.network import NetworkForecaster
    from coinbench.registry import register
    from coinbench.results import Results, load

__all__ = [
    "Features",
    "Forecaster",
    "History",
    "InputError",
    "NetworkForecaster",
    "Results",
    "future_returns",
    "load",
    "register",
    "run",
]

# Imported on first use, so that `--help` and the workers pay only for what they need.
_MODULES = {
    "Features": "features",
    "Forecaster": "forecaster",
    "History": "history",
    "InputError": "errors",
    "NetworkForecaster": "network",
    "Results": "results",
    "future_returns": "features",
    "load": "results",
    "register": "registry",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'coinbench' has no attribute {name!r}")
    return getattr(import_module(f"coinbench.{_MODULES[name]}"), name)
