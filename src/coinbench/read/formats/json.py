"""Tables laid out as JSON: an array, one record a line, or the pages of an API's answer."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import pandas as pd

from coinbench.base.errors import InputError
from coinbench.read import names
from coinbench.read.table import CHUNK_ROWS, Table

BLOCK_CHARACTERS = 2**20
MAX_VALUE_CHARACTERS = 2**28
PAGE_KEYS = ("data", "results", "items", "posts", "tweets", "statuses", "articles", "messages", "children", "tweet")
# Twitter's API keeps a post's counts, and the whole of a long text, one level down.
NESTED_KEYS = ("public_metrics", "extended_tweet", "note_tweet")

_BETWEEN_VALUES = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class _BrokenLine:
    message: str


def json_tables(name: str, text: IO[str]) -> Iterator[Table]:
    records = enumerate((record for value in _values(name, text) for record in _records(value)), start=1)
    while chunk := dict(islice(records, CHUNK_ROWS)):
        has_header = any(isinstance(record, dict) for record in chunk.values())
        rows, broken = {}, []
        for number, record in chunk.items():
            if isinstance(record, dict):
                rows[number] = _flat(record)
            elif isinstance(record, list) and not has_header:
                rows[number] = {f"column {at + 1}": value for at, value in enumerate(record)}
            elif isinstance(record, _BrokenLine):
                broken.append(record.message)
            else:
                broken.append(f"{name}, record {number}: not a JSON object")
        cells = pd.DataFrame(list(rows.values()), pd.Index(list(rows), int), dtype=object)
        yield Table(name, cells, "record", has_header, broken=broken)


def _values(name: str, text: IO[str]) -> Iterator[Any]:
    """The file's top-level values, or the items of its one array, read a block at a time."""
    decode = json.JSONDecoder().raw_decode
    buffer, lines_before = text.read(BLOCK_CHARACTERS), 0
    opening = re.match(r"\s*\[(?=\s*[\[{\]])", buffer)
    in_array, position = bool(opening), opening.end() if opening else 0
    is_lines = False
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
            next_line = buffer.find("\n", position) + 1 or len(buffer)
            if not more and not in_array and (is_lines or buffer.startswith("{", next_line)):
                line = lines_before + buffer.count("\n", 0, position) + 1
                yield _BrokenLine(f"{name}, line {line}: not valid JSON ({error.msg})")
                position = next_line
                continue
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
            is_lines = not in_array
            yield value


def _records(value: Any) -> list[Any]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [record for item in value for record in _records(item)]
    if not isinstance(value, dict):
        return [value]
    if (saved := _saved_by_pandas(value)) is not None:
        return saved
    for key in PAGE_KEYS:
        if isinstance(inner := value.get(key), list | dict) and not _has_time(value):
            return [record for item in (inner if isinstance(inner, list) else [inner]) for record in _records(item)]
    if isinstance(prices := value.get("prices"), list):
        # CoinGecko's pairs of a time and the price at that moment, which is a close.
        return [
            dict(zip(("snapped_at", "price"), row, strict=False)) if isinstance(row, list) else row for row in prices
        ]
    return [] if value.keys() <= {"meta", "errors", "__twarc"} else [value]


def _saved_by_pandas(value: dict[str, Any]) -> list[Any] | None:
    """The rows of a table that is saved by column, by row label, or split into names and values."""
    if value.keys() >= {"columns", "data"} and all(isinstance(part, list) for part in value.values()):
        rows = [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"] if type(row) is list]
        return list(map(_labelled, value.get("index", range(len(rows))), rows))
    if _are_labels(value):
        return [_labelled(label, row if isinstance(row, dict) else {"value": row}) for label, row in value.items()]
    by_column = all(isinstance(column, dict | list) for column in value.values())
    if by_column and (_has_time(value) or all(map(_are_labels, value.values()))):
        table = pd.DataFrame({key: pd.Series(column, dtype=object) for key, column in value.items()})
        return list(map(_labelled, table.index, table.to_dict("records")))
    return None


def _are_labels(keys: Any) -> bool:
    return isinstance(keys, dict) and bool(keys) and all(key[:1].isdigit() for key in keys)


def _labelled(label: Any, row: dict[str, Any]) -> dict[str, Any]:
    """A row with its label, if that is its time and not just its number."""
    return row if len(str(label)) < len("2024-01") or _has_time(row) else {"datetime": label} | row


def _has_time(record: dict[str, Any]) -> bool:
    return any(key not in PAGE_KEYS and names.plain(key) in names.TIME for key in record)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A record's plain fields."""
    for key in NESTED_KEYS:
        if isinstance(nested := record.get(key), dict):
            record = record | nested
    if isinstance(parts := record.get("text"), list):
        # Telegram splits a text at each link or change of style.
        record = record | {"text": "".join(str(p.get("text", "") if isinstance(p, dict) else p) for p in parts)}
    return {key: _encodable(value) for key, value in record.items() if not isinstance(value, dict | list)}


def _encodable(value: Any) -> Any:
    # A post that was cut in the middle of an emoji holds half a surrogate pair, which JSON allows and UTF-8 does not.
    return value.encode(errors="ignore").decode() if isinstance(value, str) and not value.isascii() else value
