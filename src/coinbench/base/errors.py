"""The errors that a user can fix, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the file, the place and the cause."""


class DataUnavailableError(InputError):
    """A file could not be downloaded."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that a name is unknown, with the nearest match or else all the choices."""
    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {choices[nearest[0]]!r}?"
    if not choices:
        return f"unknown {kind} {name!r}; there are none"
    return f"unknown {kind} {name!r}; choose from {', '.join(choices.values())}"
