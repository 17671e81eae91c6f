"""A digest of a plugin's code and of the code that it builds on, so that stored work is never stale."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path

_INSTALLED = tuple(Path(sysconfig.get_path(name)) for name in ("purelib", "platlib"))
# These only show results, so editing them changes none.
_PRESENTATION = ("coinbench.api", "coinbench.results", "coinbench.inspection")


def code_digest(plugin: type) -> str | None:
    """Covers the files of a class and its bases, the project files that those import, and libraries' versions.

    None if some of the code has no file, as in a notebook: then nothing may be reused.
    """
    modules = {base.__module__ for base in plugin.__mro__} - {"builtins"}
    own_packages = {module.partition(".")[0] for module in modules}
    parts: dict[str, str] = {}
    while modules:
        module = modules.pop()
        package = module.partition(".")[0]
        if module in parts or module in _PRESENTATION or package in sys.stdlib_module_names - own_packages:
            continue
        path = _source_path(module)
        is_library = package not in own_packages and _is_installed(package)
        if path is None and module in (base.__module__ for base in plugin.__mro__):
            return None
        if is_library:
            parts[package] = _library_version(package)
        elif path is not None:
            source = path.read_bytes()
            parts[module] = hashlib.sha256(source).hexdigest()
            modules.update(_imports(source, module if path.stem == "__init__" else module.rpartition(".")[0]))
    return hashlib.sha256(repr((plugin.__qualname__, sorted(parts.items()))).encode()).hexdigest()[:24]


def _source_path(module: str) -> Path | None:
    """Finds a module's file without importing anything."""
    origin = getattr(sys.modules.get(module), "__file__", None)
    if module not in sys.modules:
        parent = module.rpartition(".")[0]
        if not parent:
            origin = getattr(find_spec(module), "origin", None)
        elif (above := _source_path(parent)) and above.stem == "__init__":
            origin = getattr(PathFinder.find_spec(module, [str(above.parent)]), "origin", None)
    return Path(origin) if origin and origin.endswith(".py") and Path(origin).is_file() else None


def _is_installed(package: str) -> bool:
    path = _source_path(package)
    return path is None or any(path.is_relative_to(folder) for folder in _INSTALLED)


@cache
def _imports(source: bytes, package: str) -> tuple[str, ...]:
    return tuple(name for node in ast.walk(ast.parse(source)) for name in _imported(node, package))


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def _library_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return ",".join(version(name) for name in sorted(set(_distributions().get(package, ()))))


_distributions = cache(packages_distributions)
