"""A digest of a plugin's code and of the code that it builds on, so that stored work is never stale."""

import ast
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path

from coinbench import local_code
from coinbench.digest import digest

_INSTALLED = tuple(Path(sysconfig.get_path(name)) for name in ("purelib", "platlib"))
# These are reached through the package's public names, but only start runs and show results.
_PRESENTATION = {f"coinbench.{name}" for name in ("api", "results", "inspection", "contract", "outlook")}
_STARTED = time.time()


def code_digest(plugin: type, with_versions: bool = True) -> str | None:
    """Covers the files of a class and its bases, the project files that those import, and libraries' versions.

    None where files do not tell the whole story, and then nothing may be reused: for a class from a script, a
    notebook or a function, which may depend on any variable, and for one whose file has changed since it was run.
    """
    bases = plugin.__mro__[:-1]
    if any(base.__module__ == "__main__" or not _is_top_level(base) for base in bases):
        return None
    code = modules_digest([base.__module__ for base in bases], with_versions)
    return code and digest(plugin.__qualname__, code)


def modules_digest(roots: Iterable[str], with_versions: bool = True) -> str | None:
    modules = set(roots)
    own_packages, required = {module.partition(".")[0] for module in modules}, frozenset(modules)
    parts: dict[str, str] = {}
    while modules:
        module = modules.pop()
        package = module.partition(".")[0]
        if module in parts or module in _PRESENTATION or package in sys.stdlib_module_names:
            continue
        if local := local_code.current().get(module):
            parts[module] = digest(local.source)
            modules.update(_imported_names(local.source, module if local.is_package else module.rpartition(".")[0]))
            if b"import_module" in local.source or b"__import__" in local.source:
                modules.update(local_code.current())
        elif package in local_code.current():
            continue
        elif package not in own_packages and _is_installed(package):
            if with_versions:
                parts[package] = _library_version(package)
        elif path := _source_path(module):
            if module in sys.modules and path.stat().st_mtime > _STARTED:
                return None
            source = path.read_bytes()
            parts[module] = digest(source)
            modules.update(_imported_names(source, module if path.stem == "__init__" else module.rpartition(".")[0]))
        elif module in required:
            return None
    return digest(sorted(parts.items()))


def _source_path(module: str) -> Path | None:
    origin = getattr(_spec(module), "origin", None)
    return Path(origin) if origin and origin.endswith(".py") and Path(origin).is_file() else None


def _spec(module: str) -> ModuleSpec | None:
    """Finds a module without importing anything."""
    parent, _, name = module.rpartition(".")
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    if not parent:
        return find_spec(module)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None


@cache
def _imported_names(source: bytes, package: str) -> tuple[str, ...]:
    """All that may be a module among the source's imports, wherever in it they stand."""
    try:
        return tuple(name for node in ast.walk(ast.parse(source)) for name in _imported(node, package))
    except SyntaxError:
        return ()


def _is_top_level(plugin: type) -> bool:
    return getattr(sys.modules.get(plugin.__module__), plugin.__qualname__, None) is plugin


def _is_installed(package: str) -> bool:
    spec = _spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return not places or any(Path(place).is_relative_to(folder) for place in places for folder in _INSTALLED)


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def _library_version(package: str) -> str:
    try:
        # A CPU and a CUDA build of torch are the same release.
        return version(package).partition("+")[0]
    except PackageNotFoundError:
        return ",".join(version(name) for name in sorted(set(_distributions().get(package, ()))))


_distributions = cache(packages_distributions)
