"""Fetches pinned files into the cache."""

import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pooch
import requests
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from coinbench import settings
from coinbench.console import notice, stderr
from coinbench.errors import DataUnavailableError, InputError

TIMEOUT_SECONDS = (10, 60)

pooch.get_logger().setLevel("WARNING")


def fetch(url: str, sha256: str) -> Path:
    """The file's path in the cache, downloaded first if it is missing or damaged."""
    name = Path(unquote(urlsplit(url).path)).name or "download"
    origin = _mirrored(url)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()

    def download(_url: str, target: str, _pooch: object) -> None:
        if isinstance(origin, str) and settings.offline():
            raise DataUnavailableError(f"{name} is not in the cache, and COINBENCH_OFFLINE forbids downloading it")
        notice(f"Fetching {_shown(origin)}")
        with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            bar = progress.add_task(name, total=None)
            _copy(origin, Path(target), lambda done, total: progress.update(bar, completed=done, total=total))
        if (found := pooch.file_hash(target)) != sha256:
            raise InputError(f"{_shown(origin)}: wrong checksum, so it was not used: SHA-256 {found}, not {sha256}")

    folder = settings.cache_folder() / "downloads" / sha256[:16]
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder, downloader=download))
    except OSError as error:
        raise InputError(f"{folder}: cannot write to the cache ({error}); COINBENCH_CACHE moves it") from None


def _mirrored(url: str) -> str | Path:
    """A mirror stands in for the scheme and the host."""
    mirror, path = settings.mirror(), urlsplit(url).path
    if mirror is None:
        return url
    if mirror.startswith(("http://", "https://")):
        return mirror.rstrip("/") + path
    return Path(mirror).expanduser() / unquote(path).lstrip("/")


def _shown(origin: str | Path) -> str:
    return str(origin) if isinstance(origin, Path) else settings.without_credentials(origin)


def _copy(origin: str | Path, target: Path, on_progress: Callable[[int, int | None], None]) -> None:
    if isinstance(origin, Path):
        if not origin.is_file():
            raise DataUnavailableError(f"{origin}: no such file in the mirror that COINBENCH_MIRROR names")
        shutil.copyfile(origin, target)
        return
    try:
        with (
            requests.get(origin, stream=True, timeout=TIMEOUT_SECONDS) as response,
            target.open("wb") as file,
        ):
            if not response.ok:
                raise DataUnavailableError(f"{_shown(origin)}: the download failed with HTTP {response.status_code}")
            for block in response.iter_content(2**16):
                file.write(block)
                on_progress(response.raw.tell(), int(response.headers.get("content-length", 0)) or None)
    except requests.RequestException as error:
        raise DataUnavailableError(f"{_shown(origin)}: the download failed ({type(error).__name__})") from None
