"""The Python files in `forecasters/` of the working folder, held as source so that they can travel to any worker."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType

from coinbench.errors import InputError

FOLDER = "forecasters"
BUILT_INS = "coinbench_forecasters"
MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class LocalFile:
    path: str
    source: bytes
    is_package: bool = False


Sources = Mapping[str, LocalFile]
"""By module name."""


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports from the held sources, so that an edit during a run changes nothing in it."""

    def __init__(self) -> None:
        self.sources: Sources = {}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self.sources:
            return None
        spec = spec_from_loader(fullname, self)
        if spec and spec.submodule_search_locations:
            # Its submodules come from here too, not from the disk.
            spec.submodule_search_locations = []
        return spec

    def is_package(self, fullname: str) -> bool:
        return self.sources[fullname].is_package

    def get_filename(self, fullname: str | None = None) -> str:
        return self.sources[str(fullname)].path

    def get_data(self, path: str) -> bytes:
        return next(file.source for file in self.sources.values() if file.path == path)


_importer = _Importer()


def current() -> Sources:
    return _importer.sources


def install(sources: Sources) -> None:
    """Makes these the local modules, and forgets the earlier ones if they differ."""
    if sources != _importer.sources:
        for name in _importer.sources:
            sys.modules.pop(name, None)
        _importer.sources = dict(sources)
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)


def read_folder() -> Sources:
    folder, sources = Path(FOLDER).resolve(), {}
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        is_package = (entry / "__init__.py").is_file()
        if entry.name.startswith((".", "__")) or entry.name == BUILT_INS or not (is_package or entry.suffix == ".py"):
            continue
        name = entry.stem.replace(".", "_")
        # So that a file never hides an installed library.
        name = f"local_{name}" if _is_taken(name, folder) else name
        for path in sorted(entry.rglob("*.py")) if is_package else [entry]:
            parts = path.with_suffix("").relative_to(folder).parts[1:]
            module = ".".join([name, *parts]).removesuffix(".__init__")
            sources[module] = LocalFile(str(path), _read(path), path.stem == "__init__")
    if sum(len(file.source) for file in sources.values()) > MAX_BYTES:
        raise InputError(f"{folder}: over {MAX_BYTES:,} bytes of Python, which is the limit; install it as a package")
    return sources


def _is_taken(name: str, folder: Path) -> bool:
    is_imported = name in sys.modules and name not in _importer.sources
    # In a checkout the folder itself is on the path, for the built-in forecasters.
    elsewhere = [place for place in sys.path if Path(place).resolve() != folder]
    return is_imported or name in sys.stdlib_module_names or PathFinder.find_spec(name, elsewhere) is not None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


@contextmanager
def borrowed(sources: Sources) -> Iterator[None]:
    """Other local modules for a while, as a saved model needs, and then the present ones again."""
    own, modules = current(), {name: sys.modules[name] for name in current() if name in sys.modules}
    install(sources)
    try:
        yield
    finally:
        install(own)
        sys.modules.update(modules)
