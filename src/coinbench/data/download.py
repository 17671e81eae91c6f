"""Fetches files into the cache, checked against their checksums."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import pooch
import requests
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from coinbench import settings
from coinbench.console import notice, plural, stderr
from coinbench.errors import DataUnavailableError, InputError

TIMEOUT_SECONDS = (10, 60)
RETRY_PAUSES = (0.5, 2.0)
PARALLEL_DOWNLOADS = 6
_PASSING_FAULTS = {408, 429, 500, 502, 503, 504}

Item = TypeVar("Item")
Done = TypeVar("Done")

pooch.get_logger().setLevel("WARNING")


class NoSuchFileError(DataUnavailableError):
    """The host answered, and does not have the file."""


class ChecksumError(InputError):
    pass


def fetch_pinned(checksums: Mapping[str, str]) -> list[Path]:
    """The paths in the cache of the files at some addresses, downloaded first if missing or damaged."""
    paths = {url: settings.cache_folder() / "downloads" / sha256[:16] / _name(url) for url, sha256 in checksums.items()}
    missing = [url for url, path in paths.items() if not path.is_file() or pooch.file_hash(path) != checksums[url]]
    if missing and (not settings.offline() or isinstance(mirrored(missing[0]), Path)):
        others = f" and {plural(len(missing) - 1, 'more file')}" if missing[1:] else ""
        notice(f"Fetching {_shown(mirrored(missing[0]))}{others}")
    in_parallel(lambda url: download(url, paths[url], checksums[url]), missing)
    return list(paths.values())


def in_parallel(fetch: Callable[[Item], Done], items: Iterable[Item]) -> list[Done]:
    """Fetches side by side, with a progress bar. The first failure stops the rest."""
    items, pool = list(items), ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("files")
    try:
        with Progress(*columns, console=stderr, transient=True, disable=not (items and stderr.is_terminal)) as progress:
            return list(progress.track(pool.map(fetch, items), total=len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def download(url: str, path: Path, sha256: str | None) -> None:
    """Puts all of a file at `path`, or nothing. Faults that may pass are tried again."""
    origin = mirrored(url)
    if isinstance(origin, str) and settings.offline():
        raise DataUnavailableError(f"{_name(url)} is not in the cache, and COINBENCH_OFFLINE forbids downloading it")

    def copy_checked(_url: str, target: str, _pooch: object) -> None:
        _copy(origin, Path(target))
        if sha256 is not None and (found := pooch.file_hash(target)) != sha256:
            raise ChecksumError(f"{_shown(origin)}: wrong checksum, so it was not used: SHA-256 {found}, not {sha256}")

    for pause in (*(RETRY_PAUSES if isinstance(origin, str) else ()), None):
        try:
            with _cache_faults(path):
                path.unlink(missing_ok=True)
                pooch.retrieve(url, sha256 and f"sha256:{sha256}", path.name, path.parent, downloader=copy_checked)
            return
        except (ChecksumError, _PassingError):
            if pause is None:
                raise
            time.sleep(pause)


def mirrored(url: str) -> str | Path:
    """A mirror stands in for the scheme and the host."""
    mirror, path = settings.mirror(), urlsplit(url).path
    if mirror is None:
        return url
    if mirror.startswith(("http://", "https://")):
        return mirror.rstrip("/") + path
    return Path(mirror).expanduser() / unquote(path).lstrip("/")


class _PassingError(DataUnavailableError):
    pass


@contextmanager
def _cache_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write to the cache ({error}); COINBENCH_CACHE moves it") from None


def _name(url: str) -> str:
    return Path(unquote(urlsplit(url).path)).name or "download"


def _shown(origin: str | Path) -> str:
    return str(origin) if isinstance(origin, Path) else settings.without_credentials(origin)


def _copy(origin: str | Path, target: Path) -> None:
    if isinstance(origin, Path):
        if not origin.is_file():
            raise NoSuchFileError(f"{origin}: no such file in the mirror that COINBENCH_MIRROR names")
        shutil.copyfile(origin, target)
        return
    try:
        with requests.get(origin, stream=True, timeout=TIMEOUT_SECONDS) as response, target.open("wb") as file:
            if not response.ok:
                status = response.status_code
                kind = {404: NoSuchFileError, **dict.fromkeys(_PASSING_FAULTS, _PassingError)}
                raise kind.get(status, DataUnavailableError)(
                    f"{_shown(origin)}: the download failed with HTTP {status}"
                )
            file.writelines(response.iter_content(2**16))
    except requests.RequestException as error:
        raise _PassingError(f"{_shown(origin)}: the download failed ({type(error).__name__})") from None
