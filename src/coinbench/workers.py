"""Starts worker processes that keep to one thread, and out of the parent's output."""

import os
import signal

import loky

# The cores go to tasks, and rounding does not depend on how many run at once.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)


def available_cores() -> int:
    return int(loky.cpu_count())


def worker_pool(size: int) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(size, initializer=_prepare, env=ONE_THREAD)


def _prepare() -> None:
    # Ctrl-C is the parent's to handle, and a plugin's prints must not end up among the results.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
