"""coinbench: does this model forecast a coin better than "tomorrow equals today", and does sentiment help it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coinbench.api import run as run
    from coinbench.contract import ContractError as ContractError
    from coinbench.contract import check as check
    from coinbench.darts_adapter import DartsForecaster as DartsForecaster
    from coinbench.errors import InputError as InputError
    from coinbench.features import Features as Features
    from coinbench.features import future_returns as future_returns
    from coinbench.forecaster import Forecaster as Forecaster
    from coinbench.history import History as History
    from coinbench.inspection import read_prices as read_prices
    from coinbench.inspection import score_posts as score_posts
    from coinbench.network import NetworkForecaster as NetworkForecaster
    from coinbench.outlook import forecast as forecast
    from coinbench.registry import register as register
    from coinbench.results import Results as Results
    from coinbench.results import load as load
    from coinbench.scorer import Scorer as Scorer
    from coinbench.settings import cache_folder as cache_folder
    from coinbench.settings import offline as offline
    from coinbench.sklearn_adapter import SklearnForecaster as SklearnForecaster

# Imported on first use, so that `--help` and the workers pay only for what they need.
_NAMES = {
    "darts_adapter": ["DartsForecaster"],
    "sklearn_adapter": ["SklearnForecaster"],
    "api": ["run"],
    "contract": ["ContractError", "check"],
    "errors": ["InputError"],
    "features": ["Features", "future_returns"],
    "forecaster": ["Forecaster"],
    "history": ["History"],
    "inspection": ["read_prices", "score_posts"],
    "network": ["NetworkForecaster"],
    "outlook": ["forecast"],
    "registry": ["register"],
    "results": ["Results", "load"],
    "scorer": ["Scorer"],
    "settings": ["cache_folder", "offline"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'coinbench' has no attribute {name!r}")
    return getattr(import_module(f"coinbench.{_MODULES[name]}"), name)
