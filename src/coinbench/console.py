"""Progress and notices, which go to standard error so that standard output holds only results."""

from rich.console import Console

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def notice(message: str, style: str | None = None) -> None:
    stderr.print(message, style=style, soft_wrap=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
