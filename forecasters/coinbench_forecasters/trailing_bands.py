"""The bands of a trailing window at each origin, decomposed once for all trials, seeds, cells, workers and runs."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from random import SystemRandom

import numpy as np

from coinbench import cache_folder
from coinbench_forecasters import bands

BLOCK = 32


def trailing_bands(series: np.ndarray, span: int, ends: range) -> Iterator[tuple[int, np.ndarray]]:
    """Each end, in any order, with the bands of the `span` values before it.

    Whole blocks of ends are kept on disk under their very prices, so no altered history can recall the true one.
    """
    firsts = [first for first in ends if first % BLOCK == 0 and first + BLOCK <= ends.stop]
    # Workers that need the same blocks at the same time then split them. The order changes no result.
    SystemRandom().shuffle(firsts)
    left = set(ends)
    for first in firsts:
        block = range(first, first + BLOCK)
        prices = series[max(0, first - span) : block[-1]]
        yield from zip(block, _kept_in(cache_folder())(prices, span), strict=True)
        left.difference_update(block)
    yield from ((end, bands.frequency_bands(series[max(0, end - span) : end])) for end in left)


def _last_block(prices: np.ndarray, span: int) -> list[np.ndarray]:
    ends = range(len(prices) - BLOCK + 1, len(prices) + 1)
    return [bands.frequency_bands(prices[max(0, end - span) : end]) for end in ends]


@cache
def _kept_in(folder: Path) -> Callable[[np.ndarray, int], list[np.ndarray]]:
    from joblib import Memory

    recipe = inspect.getsource(bands) + repr([BLOCK, *map(version, ["EMD-signal", "numpy", "scipy"])])
    decompose = _last_block
    # A worker with no cache to write to decomposes for itself.
    with suppress(OSError):
        memory = Memory(folder / "bands" / hashlib.sha256(recipe.encode()).hexdigest()[:16], verbose=0)
        decompose = memory.cache(_last_block)
    return decompose
