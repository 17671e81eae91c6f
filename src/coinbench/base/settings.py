"""Where things are: the store, the cache, the mirror, and the suites and datasets known by name."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path

from coinbench.base.errors import InputError, unknown

PathLike = str | os.PathLike[str]


def store_folder(chosen: PathLike | None = None) -> Path:
    return Path(chosen or os.environ.get("COINBENCH_STORE") or "mlflow").expanduser().resolve()


def cache_folder() -> Path:
    """Where downloads and other things that are safe to delete are kept. `COINBENCH_CACHE` sets it."""
    return Path(os.environ.get("COINBENCH_CACHE") or user_cache_path("coinbench")).expanduser().resolve()


def mirror() -> str | None:
    return os.environ.get("COINBENCH_MIRROR") or None


def offline() -> bool:
    """Whether `COINBENCH_OFFLINE` forbids downloads. A plugin that downloads should ask."""
    return os.environ.get("COINBENCH_OFFLINE", "").lower() not in ("", "0", "false", "no")


def without_credentials(address: str) -> str:
    """An address, or a message that holds some, that is safe to print: no user, password or query."""
    return re.sub(r"\?\S+", "", re.sub(r"([A-Za-z][\w+.-]*://)?[^\s'\"]\S*@", _scheme_only, address))


def _scheme_only(match: re.Match[str]) -> str:
    return match[1] or ""


def bundled(folder: str) -> Path:
    """A folder that ships with coinbench: inside the package in a wheel, beside `src` in a checkout."""
    package = Path(__file__).parents[1]
    root = package / "bundled" if (package / "bundled").is_dir() else package.parents[1]
    return root / folder


def named_files(folder: str) -> dict[str, Path]:
    """The TOML files of a bundled folder, and of its namesake in the working folder, which wins."""
    return {path.stem: path for root in (bundled(folder), Path(folder)) for path in sorted(root.glob("*.toml"))}


def is_path(reference: str) -> bool:
    return reference.lower().endswith(".toml") or "/" in reference or os.sep in reference


def locate(kind: str, folder: str, reference: str, base: Path) -> Path:
    """The file behind a name, or behind a path relative to `base`."""
    if is_path(reference):
        path = base / Path(reference).expanduser()
        if not path.is_file():
            raise InputError(f"no {kind} file at {path}")
        return path
    files = named_files(folder)
    if reference not in files:
        raise InputError(unknown(kind, reference, files))
    return files[reference]
