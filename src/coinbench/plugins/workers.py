"""Starts worker processes that keep to one thread, have the local plugins, and stay out of the results."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import loky
import psutil
from loky.backend.context import LokyContext

from coinbench.plugins import local_code

# The cores go to tasks, and rounding does not depend on how many run at once.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
# loky would take the growth from importing torch for a leak, and restart the worker.
_STAY_WARM = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# glibc would hand each training step's arrays back to the system, and fault them in again at the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
ENVIRONMENT = ONE_THREAD | _STAY_WARM | _KEEP_MEMORY


def available_cores() -> int:
    return int(loky.cpu_count())


def worker_pool(size: int, sources: local_code.Sources | None = None) -> loky.ProcessPoolExecutor:
    """Its workers can import these local plugins, or by default the ones that are loaded here."""
    arguments = os.getpid(), local_code.current() if sources is None else sources
    # Named, since joblib registers its own copy of loky as the default.
    return loky.ProcessPoolExecutor(
        size, context=LokyContext(), initializer=_prepare, initargs=arguments, env=ENVIRONMENT
    )


def end_group(worker: int) -> None:
    """Each worker leads a process group, so whatever a plugin has started can be ended with it."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)


def _prepare(parent: int, sources: local_code.Sources) -> None:
    local_code.install(sources)
    # Ctrl-C is the parent's to handle, and a plugin's prints must not end up among the results.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    if sys.platform != "win32":
        os.setsid()
    # If memory runs out, Linux should end a worker and not the parent.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while psutil.pid_exists(parent) and (os.name == "nt" or os.getppid() == parent):
        time.sleep(0.5)
    end_group(os.getpid())
    os._exit(1)
