"""Writes all of a file or none of it."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from coinbench.base.errors import InputError


def write_whole(path: Path, content: bytes, purpose: str) -> None:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write to {purpose}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
