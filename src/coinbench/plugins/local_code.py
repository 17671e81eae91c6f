"""The Python files in `forecasters/` of the working folder, held as source so that they can travel to any worker."""

import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType

from coinbench.base.digest import digest
from coinbench.base.errors import InputError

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


_importer, _borrowing = _Importer(), threading.RLock()
_is_borrowed = ContextVar("is_borrowed", default=False)


def current() -> Sources:
    return _importer.sources


def install(sources: Sources) -> None:
    """Makes these the local modules, and forgets the earlier ones if they differ."""
    if sources != _importer.sources:
        _unload(_importer.sources)
        _importer.sources = dict(sources)
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)


def read_folder() -> Sources:
    folder, sources = Path(FOLDER).resolve(), dict[str, LocalFile]()
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        is_package = (entry / "__init__.py").is_file()
        if entry.name.startswith((".", "__")) or entry.name == BUILT_INS or not (is_package or entry.suffix == ".py"):
            continue
        name = entry.stem.replace(".", "_")
        # So that a file never hides an installed library.
        name = f"local_{name}" if _is_taken(name, folder) else name
        sources |= _read_module(entry, name)
    if sum(len(file.source) for file in sources.values()) > MAX_BYTES:
        raise InputError(f"{folder}: over {MAX_BYTES:,} bytes of Python, which is the limit; install it as a package")
    return sources


def built_ins() -> Sources:
    """The built-in forecasters' files. Their paths are made up from their content, so no file on disk stands in."""
    files = _read_module(Path(str(import_module(BUILT_INS).__file__)).parent, BUILT_INS)
    return {name: replace(file, path=f"{digest(file.source)}/{name}.py") for name, file in files.items()}


def _read_module(entry: Path, name: str) -> dict[str, LocalFile]:
    """A file, or all of a package."""
    sources = {}
    for path in sorted(entry.rglob("*.py")) if entry.is_dir() else [entry]:
        module = ".".join([name, *path.with_suffix("").relative_to(entry.parent).parts[1:]]).removesuffix(".__init__")
        sources[module] = LocalFile(str(path), _read(path), path.stem == "__init__")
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


@dataclass(frozen=True, eq=False)
class BorrowedCode:
    """A saved model's modules, which stand in for any of the same names only while it is in use."""

    sources: Sources
    _loaded: dict[str, ModuleType] = field(default_factory=dict)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with _borrowing:
            own, borrowed = current(), _is_borrowed.set(True)
            hidden = [name for name in list(sys.modules) if name in own or name.partition(".")[0] in self.sources]
            set_aside = _unload(hidden)
            install(self.sources)
            sys.modules.update(self._loaded)
            try:
                yield
            finally:
                self._loaded.update(_unload(self.sources))
                install(own)
                sys.modules.update(set_aside)
                _is_borrowed.reset(borrowed)


def is_borrowed() -> bool:
    return _is_borrowed.get()


def _unload(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}
