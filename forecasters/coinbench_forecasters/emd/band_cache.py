"""The bands of a trailing window at each origin, decomposed once for all trials, seeds, cells, workers and runs."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from random import SystemRandom

import numpy as np

from coinbench import cache_folder
from coinbench_forecasters.emd import bands

BLOCK = 32
CHECKSUM_BYTES = 16


def trailing_bands(series: np.ndarray, span: int, ends: range) -> Iterator[tuple[int, np.ndarray]]:
    """Each end, in any order, with the bands of the `span` values before it.

    Whole blocks of ends are kept on disk. Their key is the prices themselves, so other prices never get these bands.
    """
    firsts = [first for first in ends if first % BLOCK == 0 and first + BLOCK <= ends.stop]
    # Workers that need the same blocks at the same time then split them. The order changes no result.
    SystemRandom().shuffle(firsts)
    left = set(ends)
    for first in firsts:
        block = range(first, first + BLOCK)
        prices = series[max(0, first - span) : block[-1]]
        yield from zip(block, _block(prices, span), strict=True)
        left.difference_update(block)
    yield from ((end, bands.frequency_bands(series[max(0, end - span) : end])) for end in left)


def _block(prices: np.ndarray, span: int) -> list[np.ndarray]:
    """The bands at each of the last `BLOCK` ends, from the cache if they are there and undamaged."""
    windows = [prices[max(0, end - span) : end] for end in range(len(prices) - BLOCK + 1, len(prices) + 1)]
    path = cache_folder() / "bands" / _recipe() / _checksum(b"%d:" % span + prices.tobytes()).hex()
    with suppress(OSError):
        content = path.read_bytes()
        if _checksum(content[CHECKSUM_BYTES:]) == content[:CHECKSUM_BYTES]:
            joined = np.frombuffer(content[CHECKSUM_BYTES:]).reshape(bands.BANDS, -1)
            return np.split(joined, np.cumsum(list(map(len, windows)))[:-1], axis=1)
    decomposed = list(map(bands.frequency_bands, windows))
    content = np.hstack(decomposed).tobytes()
    # A worker with no cache to write to decomposes for itself. A half-written file fails its checksum.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_checksum(content) + content)
    return decomposed


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:CHECKSUM_BYTES]


@cache
def _recipe() -> str:
    versions = [version(library) for library in ("EMD-signal", "numpy", "scipy")]
    return _checksum(repr([inspect.getsource(bands), BLOCK, versions]).encode()).hex()
