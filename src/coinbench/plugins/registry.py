"""Forecasters and scorers by name, from entry points (the built-in ones too) and from the working folder."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from coinbench.base.console import notice
from coinbench.base.errors import InputError
from coinbench.plugins import local_code
from coinbench.plugins.forecaster import Forecaster
from coinbench.plugins.scorer import Scorer

BUILT_IN = "built in"
GROUPS = ("coinbench.forecasters", "coinbench.scorers")
_OWN_PACKAGES = ("coinbench", "coinbench_forecasters")

PluginT = TypeVar("PluginT", bound=type[Forecaster] | type[Scorer])


@dataclass
class _Registry:
    plugins: dict[tuple[str, str], Any] = field(default_factory=dict)
    """By kind and name."""
    distributions: dict[str, str] = field(default_factory=dict)
    """By the top-level module of each entry point."""
    broken: dict[str, str] = field(default_factory=dict)
    """The fault, by each name that a plugin would have registered had it loaded."""
    local: local_code.Sources | None = None


_registry = _Registry()


def register(name: str) -> Callable[[PluginT], PluginT]:
    """A class decorator that makes a forecaster, or a scorer, known to suites and commands.

    Args:
        name: What they call it, such as "my-model". No other class may have it.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError('@register needs a name, as in @register("my-model")')

    def add(plugin: PluginT) -> PluginT:
        validate(plugin)
        # A saved model's copy of a plugin must not take the place of the one that is here.
        if local_code.is_borrowed():
            return plugin
        if origin(plugin) != BUILT_IN:
            # So that a script cannot take a built-in name by being first.
            _load_built_ins()
        key = "scorers" if issubclass(plugin, Scorer) else "forecasters", name
        holder = _registry.plugins.get(key, plugin)
        # The same class may be defined again, as when a notebook cell is rerun.
        if not is_same(holder, plugin):
            raise InputError(f"the name {name!r} is taken by {holder.__qualname__} ({origin(holder)}); choose another")
        _registry.plugins[key] = plugin
        return plugin

    return add


def validate(plugin: type) -> None:
    if not (isinstance(plugin, type) and issubclass(plugin, Forecaster | Scorer)):
        raise InputError(f"{getattr(plugin, '__name__', plugin)!r} is not a subclass of Forecaster or Scorer")
    try:
        plugin.check_declarations()
    except (ValueError, NameError) as error:
        raise InputError(f"{plugin.__qualname__}: {error}") from None


def forecasters() -> dict[str, type[Forecaster]]:
    return _of_kind("forecasters")


def scorers() -> dict[str, type[Scorer]]:
    return _of_kind("scorers")


def broken() -> dict[str, str]:
    return dict(_registry.broken)


def name_of(plugin: type) -> str:
    """Its registered name, or else one made from its class's."""
    names = (name for (_, name), known in _registry.plugins.items() if is_same(known, plugin))
    return next(names, re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", plugin.__name__).lower())


def is_same(one: type, other: type) -> bool:
    return _identity(one) == _identity(other)


def origin(plugin: type) -> str:
    package = plugin.__module__.partition(".")[0]
    if package in _OWN_PACKAGES:
        return BUILT_IN
    if file := local_code.current().get(plugin.__module__):
        return _shown(file.path)
    return _registry.distributions.get(package, plugin.__module__)


def _of_kind(kind: str) -> dict[str, Any]:
    if _registry.local is None:
        _registry.local = {}
        _load_built_ins()
        for entry_point in (entry for entry in _entry_points() if not _is_built_in(entry)):
            _load(partial(_load_entry_point, entry_point), entry_point.module, [entry_point.name])
    if (sources := local_code.read_folder()) != _registry.local:
        _load_folder(sources)
    return {name: plugin for (own_kind, name), plugin in sorted(_registry.plugins.items()) if own_kind == kind}


@cache
def _entry_points() -> list[EntryPoint]:
    return [entry_point for group in GROUPS for entry_point in entry_points(group=group)]


def _is_built_in(entry_point: EntryPoint) -> bool:
    return entry_point.module.partition(".")[0] in _OWN_PACKAGES


def _load_built_ins() -> None:
    for entry_point in filter(_is_built_in, _entry_points()):
        entry_point.load()


def _load_entry_point(entry_point: EntryPoint) -> None:
    """It names a module that registers its plugins, or a class, which then takes the entry point's name."""
    if entry_point.dist:
        _registry.distributions[entry_point.module.partition(".")[0]] = entry_point.dist.name
    loaded = entry_point.load()
    if isinstance(loaded, type) and loaded not in _registry.plugins.values():
        register(entry_point.name)(loaded)


def _load_folder(sources: local_code.Sources) -> None:
    earlier, _registry.local = _registry.local or {}, sources
    _registry.plugins = {key: plugin for key, plugin in _registry.plugins.items() if plugin.__module__ not in earlier}
    paths = tuple(_shown(file.path) for file in earlier.values())
    _registry.broken = {name: fault for name, fault in _registry.broken.items() if not fault.startswith(paths)}
    local_code.install(sources)
    for module, file in sources.items():
        if "." not in module and not Path(file.path).name.startswith(("test_", "conftest")):
            names = re.findall(r"""@(?:\w+\.)?register\(\s*["'](.+?)["']""", file.source.decode(errors="replace"))
            _load(partial(import_module, module), file.path, names)


def _load(load: Callable[[], object], place: str, names: list[str]) -> None:
    """A plugin that cannot load is reported and left out, and the others still run."""
    try:
        with redirect_stdout(sys.stderr):
            load()
    except (Exception, SystemExit) as error:
        fault = _fault(error, place)
        notice(f"A plugin is left out: {fault}", "yellow")
        _registry.broken |= dict.fromkeys(names, fault)
        # What its file had registered before the fault goes with it.
        lost = [key for key, plugin in _registry.plugins.items() if plugin.__module__ not in sys.modules]
        for key in lost:
            del _registry.plugins[key]


def _fault(error: BaseException, place: str) -> str:
    """The plugin's file, the line in it, and the cause."""
    module_path = place.replace(".", "/")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == place or module_path in Path(frame.filename).as_posix()]
    lines = [(frame.filename, frame.lineno) for frame in own]
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and not lines:
        lines, cause = [(error.filename or place, error.lineno)], f"SyntaxError: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        has_moved = str(error.name).partition(".")[0] in _OWN_PACKAGES
        cause += "; the changelog says what has moved" if has_moved else "; install it where coinbench is installed"
    return f"{_shown(lines[-1][0])}, line {lines[-1][1]}: {cause}" if lines else f"{_shown(place)}: {cause}"


def _shown(path: str) -> str:
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path


def _identity(plugin: type) -> tuple[str, str]:
    """By file, since a script may also import a local plugin under another module name."""
    try:
        return str(Path(inspect.getfile(plugin)).resolve()), plugin.__qualname__
    except (OSError, TypeError):
        return plugin.__module__, plugin.__qualname__
