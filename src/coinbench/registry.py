"""Forecasters and scorers by name. The built-in ones arrive through entry points, as any plugin does."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

from coinbench.errors import InputError
from coinbench.forecaster import Forecaster
from coinbench.scorer import Scorer

BASELINE = "naive"

PluginT = TypeVar("PluginT", bound=type[Forecaster] | type[Scorer])

_registered: dict[str, dict[str, Any]] = {"forecasters": {}, "scorers": {}}


def register(name: str) -> Callable[[PluginT], PluginT]:
    """A class decorator that makes a forecaster, or a scorer, known by a name."""

    def add(plugin: PluginT) -> PluginT:
        if not issubclass(plugin, Forecaster | Scorer):
            raise InputError(f"{_full_name(plugin)}: only a subclass of Forecaster or Scorer can be registered")
        named = _registered["scorers" if issubclass(plugin, Scorer) else "forecasters"]
        holder = named.get(name, plugin)
        # The same class may be defined again, as when a notebook cell is rerun.
        if _full_name(holder) != _full_name(plugin):
            raise InputError(f"{_full_name(plugin)}: the name {name!r} is taken by {_full_name(holder)}")
        try:
            plugin.check_declarations()
        except ValueError as error:
            raise InputError(f"{_full_name(plugin)}: {error}") from None
        named[name] = plugin
        return plugin

    return add


def forecasters() -> dict[str, type[Forecaster]]:
    _load_entry_points("forecasters")
    return dict(sorted(_registered["forecasters"].items()))


def scorers() -> dict[str, type[Scorer]]:
    _load_entry_points("scorers")
    return dict(sorted(_registered["scorers"].items()))


@cache
def _load_entry_points(kind: str) -> None:
    for entry_point in entry_points(group=f"coinbench.{kind}"):
        entry_point.load()


def _full_name(plugin: type) -> str:
    return f"{plugin.__module__}.{plugin.__qualname__}"
