"""Tables laid out as JSON: an array, one record a line, or the pages of an API's answer."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pandas as pd

from coinbench.errors import InputError
from coinbench.read import names
from coinbench.read.table import CHUNK_ROWS, Table

BLOCK_CHARACTERS = 2**20
MAX_VALUE_CHARACTERS = 2**28
PAGE_KEYS = ("data", "results", "items", "posts", "tweets", "statuses", "articles", "messages", "children")

_BETWEEN_VALUES = re.compile(r"[\s,]*")


def json_tables(name: str, text: IO[str]) -> Iterator[Table]:
    records = enumerate((record for value in _values(name, text) for record in _records(value)), start=1)
    while chunk := dict(islice(records, CHUNK_ROWS)):
        if all(isinstance(record, list) for record in chunk.values()):
            cells = pd.DataFrame(list(chunk.values()), list(chunk), dtype=object)
            yield Table(name, cells.rename(columns=lambda at: f"column {at + 1}"), "record", has_header=False)
            continue
        for number, record in chunk.items():
            if not isinstance(record, dict):
                raise InputError(f"{name}, record {number}: a JSON {type(record).__name__}, not an object")
        yield Table(
            name,
            pd.DataFrame([_flat(record) for record in chunk.values()], list(chunk), dtype=object),
            "record",
        )


def _values(name: str, text: IO[str]) -> Iterator[Any]:
    """The file's top-level values, or the items of its one array, read a block at a time."""
    decode = json.JSONDecoder().raw_decode
    buffer, lines_before = text.read(BLOCK_CHARACTERS), 0
    opening = re.match(r"\s*\[(?=\s*[\[{\]])", buffer)
    in_array, position = bool(opening), opening.end() if opening else 0
    while True:
        position = _BETWEEN_VALUES.match(buffer, position).end()  # type: ignore[union-attr]
        if in_array and buffer.startswith("]", position):
            in_array, position = False, position + 1
            continue
        try:
            value, position = decode(buffer, position)
        except json.JSONDecodeError as error:
            # A value that is merely cut off by the block's end fails on the block's last line.
            more = "" if "\n" in buffer[error.pos :] else text.read(max(BLOCK_CHARACTERS, len(buffer) - position))
            place = f"{name}, line {lines_before + error.lineno}"
            if not more and position == len(buffer) and not in_array:
                return
            if not more:
                raise InputError(f"{place}: not valid JSON ({error.msg})") from None
            if len(buffer) - position > MAX_VALUE_CHARACTERS:
                raise InputError(f"{place}: one JSON value of over 256 MB; save it as JSON Lines") from None
            lines_before += buffer.count("\n", 0, position)
            buffer, position = buffer[position:] + more, 0
        except (RecursionError, ValueError):
            line = lines_before + buffer.count("\n", 0, position) + 1
            raise InputError(f"{name}, line {line}: JSON nested too deeply, or a number too long") from None
        else:
            yield value


def _records(value: Any) -> list[Any]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return value
    if not isinstance(value, dict):
        return [value]
    for key in PAGE_KEYS:
        if key in value and isinstance(value[key], list | dict) and not _has_time(value):
            return value[key] if isinstance(value[key], list) else _records(value[key])
    if value.keys() <= {"meta", "errors", "__twarc"}:
        return []
    if all(isinstance(column, dict | list) for column in value.values()) and _has_time(value):
        return list(pd.DataFrame({key: pd.Series(column) for key, column in value.items()}).to_dict("records"))
    return [value]


def _has_time(record: dict[str, Any]) -> bool:
    return any(key not in PAGE_KEYS and names.plain(key) in names.TIME for key in record)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A record's plain fields. Twitter's API keeps a post's counts one level down."""
    if isinstance(counts := record.get("public_metrics"), dict):
        record = record | counts
    return {key: _encodable(value) for key, value in record.items() if not isinstance(value, dict | list)}


def _encodable(value: Any) -> Any:
    # A post that was cut in the middle of an emoji holds half a surrogate pair, which JSON allows and UTF-8 does not.
    return value.encode(errors="ignore").decode() if isinstance(value, str) and not value.isascii() else value
