"""Tables in the cache folder. Each carries a checksum, so a damaged one is computed again and never believed."""

import hashlib
import io
from contextlib import suppress

import pandas as pd

from coinbench.base import settings
from coinbench.base.atomic import write_whole
from coinbench.base.errors import InputError

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached_table(name: str) -> pd.DataFrame | None:
    with suppress(OSError):
        content = (settings.cache_folder() / name).read_bytes()
        if hashlib.sha256(content[_CHECKSUM_BYTES:]).digest() == content[:_CHECKSUM_BYTES]:
            return pd.read_parquet(io.BytesIO(content[_CHECKSUM_BYTES:]))
    return None


def cache_table(name: str, table: pd.DataFrame) -> None:
    """A cache that cannot be written only costs time."""
    content = table.to_parquet()
    with suppress(InputError):
        write_whole(settings.cache_folder() / name, hashlib.sha256(content).digest() + content, "the cache")
