"""Forecasters by name. The built-in ones arrive through entry points, as any plugin does."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar

from coinbench.errors import InputError, unknown
from coinbench.forecaster import Forecaster, checked_params

BASELINE = "naive"
SENTIMENT_USES = ("never", "optional", "required")

ForecasterT = TypeVar("ForecasterT", bound=type[Forecaster])

_registered: dict[str, type[Forecaster]] = {}


def register(name: str) -> Callable[[ForecasterT], ForecasterT]:
    """A class decorator that puts a forecaster in the registry."""

    def add(forecaster: ForecasterT) -> ForecasterT:
        holder = _registered.get(name, forecaster)
        # The same class may be defined again, as when a notebook cell is rerun.
        if _full_name(holder) != _full_name(forecaster):
            raise InputError(f"{_full_name(forecaster)}: the name {name!r} is taken by {_full_name(holder)}")
        if forecaster.uses_sentiment not in SENTIMENT_USES:
            cause = unknown("value", str(forecaster.uses_sentiment), SENTIMENT_USES)
            raise InputError(f"{_full_name(forecaster)}.uses_sentiment: {cause}")
        parameters = checked_params(forecaster, {})
        for tuned in forecaster.search_space:
            if tuned not in parameters:
                cause = unknown("parameter", tuned, parameters)
                raise InputError(f"{_full_name(forecaster)}.search_space: {cause} (a parameter needs a type)")
        _registered[name] = forecaster
        return forecaster

    return add


def forecasters() -> dict[str, type[Forecaster]]:
    _load_entry_points()
    return dict(sorted(_registered.items()))


@cache
def _load_entry_points() -> None:
    for entry_point in entry_points(group="coinbench.forecasters"):
        entry_point.load()


def _full_name(forecaster: type) -> str:
    return f"{forecaster.__module__}.{forecaster.__qualname__}"
