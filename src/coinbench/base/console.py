"""Progress and notices, which go to standard error so that standard output holds only results."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def notice(message: str, style: str | None = None) -> None:
    stderr.print(message, style=style, soft_wrap=True)


def progress_bar(*counts: str | ProgressColumn) -> Progress:
    """Shown only on a terminal, and gone once it ends."""
    return Progress(BarColumn(), *counts, console=stderr, transient=True, disable=not stderr.is_terminal)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def quietly() -> Iterator[None]:
    """For libraries that give advice at every call, which would bury the progress."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
